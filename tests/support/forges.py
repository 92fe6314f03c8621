"""Fixtures that make a loopback forge the origin of `clone`. A test module imports those that it needs."""

from contextlib import contextmanager

import pytest
import stamina

from tests.support.fake_github import FakeGitHub
from tests.support.fake_gitlab import FakeGitLab
from tests.support.gitea import PROGRAM, Gitea

_NEEDS_GITEA = [pytest.mark.slow, pytest.mark.skipif(not PROGRAM, reason="REVIEW_MEMORY_GITEA is not set")]
_GITEA = pytest.param(Gitea, id="gitea", marks=_NEEDS_GITEA)
_FAKES = [pytest.param(FakeGitHub, id="github"), pytest.param(FakeGitLab, id="gitlab")]

# For a test of `forge` that asks nothing of it that a real server cannot do.
on_every_forge = pytest.mark.parametrize("forge", [*_FAKES, _GITEA], indirect=True)
on_gitea = pytest.mark.parametrize("forge", [_GITEA], indirect=True)


@contextmanager
def _attached(kind, clone, monkeypatch):
    # Retries happen without the waiting, except that a real server needs its time.
    with kind() as fake, stamina.set_testing(kind is not Gitea, attempts=10, cap=True):
        yield fake.attach(clone, monkeypatch)


@pytest.fixture(params=_FAKES)
def forge(request, clone, monkeypatch):
    with _attached(request.param, clone, monkeypatch) as fake:
        yield fake


@pytest.fixture
def github(clone, monkeypatch):
    with _attached(FakeGitHub, clone, monkeypatch) as fake:
        yield fake


@pytest.fixture
def gitlab(clone, monkeypatch):
    with _attached(FakeGitLab, clone, monkeypatch) as fake:
        yield fake
