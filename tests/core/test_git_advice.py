import pytest

from review_memory.core.git import NoRepository, Repository


@pytest.mark.parametrize(
    ("trouble", "advice"),
    [("owner", "--add safe.directory"), ("config", "bad config"), ("inside", "bare repository"), ("none", "git init")],
)
def test_git_init_is_advised_only_where_there_is_no_repository(clone, monkeypatch, trouble, advice):
    if trouble == "owner":
        monkeypatch.setenv("GIT_TEST_ASSUME_DIFFERENT_OWNER", "1")
    if trouble == "config":
        clone.write({".git/config": "[broken"})
    folder = {"inside": clone.root / ".git", "none": clone.root.parent}.get(trouble, clone.root)
    with pytest.raises(NoRepository, match=advice) as raised:
        Repository.discover(folder)
    assert ("git init" in str(raised.value)) == (trouble == "none")
