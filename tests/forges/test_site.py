"""Which API a remote leads to, and whose token goes there. Nothing is requested."""

import os

import pytest

from review_memory.core.errors import ReviewMemoryError
from review_memory.core.git import Repository
from review_memory.forges.credentials import find_token, sign_in
from review_memory.forges.site import locate

HUB, LAB = "https://api.github.com", "https://gitlab.com/api/v4"
CORP_HUB, CORP_LAB = "https://git.corp.test/api/v3", "https://git.corp.test/api/v4"
ACTIONS = {"GITHUB_API_URL": HUB, "GITHUB_SERVER_URL": "https://github.com"}
CORP_ACTIONS = {"GITHUB_API_URL": CORP_HUB, "GITHUB_SERVER_URL": "https://git.corp.test"}


@pytest.fixture
def site_of(clone, monkeypatch):
    def find(remote, source=None, env=None):
        clone.git("remote", "add", "origin", remote)
        tokens = {name: name.lower() for name in ("GH_TOKEN", "GH_ENTERPRISE_TOKEN", "GITLAB_TOKEN")}
        for name, value in (tokens | (env or {})).items():
            monkeypatch.setenv(name, value)
        return locate(Repository.discover(clone.root), source)

    return find


@pytest.mark.parametrize(
    ("remote", "source", "env", "api", "token"),
    [
        ("https://me:pw@github.com/acme/shop.git/", None, {}, HUB, "GH_TOKEN"),
        ("git@github.com:acme/shop.git", "github", ACTIONS, HUB, "GH_TOKEN"),
        ("ssh://git@ssh.github.com:443/acme/shop", None, {"GH_HOST": "git.corp.test"}, HUB, "GH_TOKEN"),
        ("git@git.corp.test:acme/shop", None, {"GH_HOST": "git.corp.test"}, CORP_HUB, "GH_ENTERPRISE_TOKEN"),
        ("https://git.corp.test/acme/shop", None, CORP_ACTIONS, CORP_HUB, "GH_TOKEN"),
        ("https://a.ghe.com/acme/shop", None, {"GH_HOST": "a.ghe.com"}, "https://api.a.ghe.com", "GH_TOKEN"),
        ("git@gitlab.com:acme/shop.git", None, {}, LAB, "GITLAB_TOKEN"),
        ("git@ssh.corp.test:acme/shop", None, {"GITLAB_HOST": "git.corp.test"}, CORP_LAB, "GITLAB_TOKEN"),
        ("https://git.corp.test/acme/shop", None, {"CI_API_V4_URL": CORP_LAB}, CORP_LAB, "GITLAB_TOKEN"),
        (
            "https://c.test/gl/acme/shop",
            None,
            {"GITLAB_HOST": "c.test/gl/"},
            "https://c.test/gl/api/v4",
            "GITLAB_TOKEN",
        ),
        # A remote or a URL never makes a token another server's.
        ("https://git.corp.test/acme/shop", "github", {}, CORP_HUB, None),
        ("https://git.corp.test/acme/shop", "github", ACTIONS, CORP_HUB, None),
        ("https://git.corp.test/acme/shop", "gitlab", {}, CORP_LAB, None),
        ("https://a.ghe.com/acme/shop", None, {}, "https://api.a.ghe.com", None),
        ("https://github.com.evil.test/acme/shop", None, {}, "https://github.com.evil.test/api/v3", None),
        ("https://github.com@git.corp.test/acme/shop", "github", {}, CORP_HUB, None),
        ("http://git.corp.test/acme/shop", "github", {"GH_HOST": "git.corp.test"}, "http://git.corp.test/api/v3", None),
        ("http://127.0.0.1:9/acme/shop", "github", {}, "http://127.0.0.1:9/api/v3", None),
        ("git@github.com:a/b", "https://git.corp.test/acme/shop/pull/7", ACTIONS, CORP_HUB, None),
        ("git@git.corp.test:a/b", "https://github.com/acme/shop/pull/7", CORP_ACTIONS, HUB, None),
        ("git@gitlab.com:acme/shop", None, {"GITLAB_HOST": "git.corp.test"}, LAB, None),
    ],
)
def test_a_token_goes_only_to_its_own_api(site_of, remote, source, env, api, token):
    site = site_of(remote, source, env)

    found = find_token(site)
    assert (site.path, site.api, found and found.source) == ("acme/shop", api, token)
    assert not found or found.secret not in repr(found)


@pytest.mark.parametrize(
    ("url", "kind", "path", "pull"),
    [
        ("https://github.com/acme/shop/pull/7/files#r1", "github", "acme/shop", 7),
        ("https://github.com/acme/shop/pulls", "github", "acme/shop", None),
        ("https://git.corp.test/a/b/c/-/merge_requests/8/diffs?x=1", "gitlab", "a/b/c", 8),
    ],
)
def test_a_pasted_url_names_project_and_pull_request(site_of, url, kind, path, pull):
    site = site_of("git@github.com:other/thing", url)

    assert (site.kind, site.path, site.pull) == (kind, path, pull)


def test_a_fork_reads_its_upstream(site_of, clone):
    clone.git("remote", "add", "upstream", "https://github.com/Acme/Shop")

    assert site_of("git@github.com:me/shop").project == "github.com/acme/shop"


@pytest.mark.parametrize(
    ("env", "graphql"),
    [
        ({}, "https://api.github.com/graphql"),
        ({"GITHUB_API_URL": CORP_HUB}, "https://git.corp.test/api/graphql"),
        ({"GITHUB_API_URL": CORP_HUB, "GITHUB_GRAPHQL_URL": "https://git.corp.test/q"}, "https://git.corp.test/q"),
        ({"GITHUB_GRAPHQL_URL": "https://git.corp.test/q"}, "https://api.github.com/graphql"),
    ],
)
def test_graphql_is_on_the_same_server_as_rest(site_of, env, graphql):
    assert site_of("git@github.com:acme/shop", None, env).graphql == graphql


@pytest.mark.parametrize(
    ("remote", "source", "advice"),
    [
        ("/srv/shop.git", "github", "git remote add"),
        ("https://git.corp.test/acme/shop", None, "Set GH_HOST or GITLAB_HOST"),
        ("git@github.com:acme/shop", "gitlab", "Use `github`"),
        ("git@github.com:acme/shop", "https://github.com/acme", "does not name a GitHub project"),
        ("git@github.com:acme/shop", "https://github.com/../user", "does not name a GitHub project"),
        ("git@github.com:acme/shop", "https://[oops/a/b", "not a forge address"),
    ],
)
def test_an_unusable_address_names_the_fix(site_of, remote, source, advice):
    with pytest.raises(ReviewMemoryError, match=advice):
        site_of(remote, source)


def test_a_token_with_a_line_break_is_refused_without_being_shown(site_of):
    with pytest.raises(ReviewMemoryError, match=r"^GH_TOKEN holds characters that no token has\. Set it again\.$"):
        find_token(site_of("git@github.com:acme/shop", None, {"GH_TOKEN": "first\nsecond"}))


@pytest.mark.skipif(os.name == "nt", reason="the stand-in is a shell script")
@pytest.mark.parametrize(("source", "client"), [("github", "gh"), ("gitlab", "glab")])
def test_the_client_is_asked_about_this_host_and_sees_no_other_token(site_of, tmp_path, source, client):
    program = tmp_path / client
    program.write_text(
        '#!/bin/sh\nfor last; do :; done; echo "$last$GH_ENTERPRISE_TOKEN$GITLAB_TOKEN"', encoding="utf-8"
    )
    program.chmod(0o755)

    site = site_of("git@git.corp.test:acme/shop", source, {"PATH": f"{tmp_path}{os.pathsep}{os.environ['PATH']}"})

    assert find_token(site).secret == "git.corp.test"
    assert sign_in(Repository.discover(tmp_path / "repo"))[0].kind == source
