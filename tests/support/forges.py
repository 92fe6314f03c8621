"""Fixtures that make a loopback forge the origin of `clone`. A test module imports those that it needs."""

from contextlib import contextmanager

import pytest
import stamina

from tests.support.fake_github import FakeGitHub
from tests.support.fake_gitlab import FakeGitLab


@contextmanager
def _attached(kind, clone, monkeypatch):
    with kind() as fake, stamina.set_testing(True, attempts=10, cap=True):  # Retries happen, without the waiting.
        yield fake.attach(clone, monkeypatch)


@pytest.fixture(params=[FakeGitHub, FakeGitLab], ids=["github", "gitlab"])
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
