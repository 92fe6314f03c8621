import pytest

from review_memory.core.git import GitError
from review_memory.core.tree import LINK, ListedTree


def test_a_listed_commit_has_its_files_links_and_submodules(clone, store):
    clone.commit({"a b/é.md": "Text.\n"})
    (clone.root / "link.md").symlink_to("a b/é.md")
    clone.git("add", "link.md")
    clone.git("update-index", "--add", "--cacheinfo", f"160000,{'1' * 40},module")
    clone.git("commit", "-qm", "Link")
    tree = ListedTree(store.repo, store.repo.commit("HEAD"))
    assert {"a b/é.md", "link.md", "module"} <= set(tree.paths)
    assert (tree.entries()["link.md"].mode, tree.entries()["module"].type) == (LINK, "commit")
    assert (tree.text("link.md"), tree.content("module")) == ("Text.\n", None)


def test_a_commit_that_cannot_be_listed_is_an_error_and_not_an_empty_tree(clone, store):
    clone.commit({"lost/a.py": "pass\n"})
    folder = store.repo.run("rev-parse", "HEAD:lost")
    (store.repo.git_dir / "objects" / folder[:2] / folder[2:]).unlink()
    with pytest.raises(GitError):
        ListedTree(store.repo, store.repo.commit("HEAD"))
