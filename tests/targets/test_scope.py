import pytest

from review_memory.domain.errors import ReviewMemoryError
from review_memory.targets.scope import applies, check_scope, common_folder, explicit_globs


@pytest.mark.parametrize(
    ("glob", "path", "expected"),
    [
        ("src/**/*.py", "src/a.py", True),
        ("src/**/*.py", "src\\deep\\.a.py", True),
        ("src/*.py", "src/deep/a.py", False),
        ("src/**", "other/src/a.py", False),
        ("*.py", "./deep/a.py", True),
        ("/setup.py", "deep/setup.py", False),
        ("src/api", "src/api/a.py", True),
        ("src/api", "src/apiary.py", False),
        ("**/*.{ts,tsx}", "a.tsx", True),
    ],
)
def test_globs_read_as_in_gitignore(glob, path, expected):
    assert applies((glob,), path) is expected
    assert applies(explicit_globs((glob,)), path) is expected


def test_a_scope_is_stored_in_one_spelling():
    assert check_scope([".\\src\\*.py", "src/*.py"]) == ("src/*.py",)
    assert check_scope(["src/**", "**"]) == check_scope([]) == check_scope("repository") == "repository"


@pytest.mark.parametrize("glob", ["../x", "a`b", "a\nb", "a\u200b", "", "!src", "C:/x", "{1..9999}"])
def test_a_glob_that_is_not_plain_text_inside_the_repository_is_refused(glob):
    with pytest.raises(ReviewMemoryError, match="glob"):
        check_scope([glob])


def test_the_common_folder_ends_at_a_whole_name():
    assert common_folder(("src/api/**", "src/app/*.py")) == "src/"
    assert common_folder(("src/**", "*.py")) == ""
