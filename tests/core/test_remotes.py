"""One project, however its remote is spelled."""

import pytest

from review_memory.core.git import Repository
from review_memory.core.store.store import Store
from review_memory.forges.site import locate
from review_memory.memory.intake import collect

SHOP = "github.com/acme/shop"
SHORTHANDS = {
    "https://github.com/": ["gh:", "g:", "hub://"],
    "git@github.com:acme/": ["work:", "acme.test:"],
    "https://mirror.test/": ["https://github.com/", "git@github.com:"],
}


@pytest.mark.parametrize(
    "remote",
    [
        "https://me:pw@www.github.com/Acme/Shop.git/",
        "git@github.com:acme/shop",
        "ssh://git@ssh.github.com:443/acme/shop.git",
        "git+ssh://git@github.com/acme/shop",
        "https://github.com/acme/shop",
        *("gh:acme/shop", "g:acme/shop", "hub://acme/shop", "work:shop", "acme.test:shop.git"),
    ],
)
def test_the_store_and_the_forge_agree_on_the_project(clone, store, remote):
    for base, shorthands in SHORTHANDS.items():
        for shorthand in shorthands:
            clone.git("config", "--add", f"url.{base}.insteadOf", shorthand)
    clone.git("remote", "add", "origin", remote)
    clone.git("config", "--add", "remote.origin.url", "https://backup.test/acme/copy")

    assert (store.repo.project, locate(store.repo).project) == (SHOP, SHOP)


@pytest.mark.parametrize(
    ("remote", "former"),
    [
        ("ssh://git@ssh.github.com:443/acme/shop", "ssh.github.com/acme/shop"),
        ("gh:acme/shop", "gh/acme/shop"),
        ("git+ssh://git@github.com/acme/shop", "local"),
    ],
)
def test_items_stored_under_the_name_as_written_keep_their_identity(clone, monkeypatch, remote, former):
    clone.git("config", "url.https://github.com/.insteadOf", "gh:")
    clone.git("remote", "add", "origin", remote)
    with monkeypatch.context() as earlier, Store.open(clone.root) as store:
        earlier.setattr(Repository, "project", former)
        assert collect(store, [], text="Never log request bodies.").new == 1

    with Store.open(clone.root) as store:
        assert collect(store, [], text="Never log request bodies.").new == 0
        assert (store.repo.project, locate(store.repo).project) == (former, SHOP)
