import os

import pytest

from tests.support.faults import Forker
from tests.support.model import ScriptedModel
from tests.support.world import World, capable_model


@pytest.fixture(scope="session")
def forker():
    if not hasattr(os, "fork"):
        pytest.skip("the drills fork")
    with Forker() as started:
        yield started


@pytest.fixture(autouse=True)
def no_git_in_the_background(home):
    """Maintenance would write into a repository while it is being copied."""
    with (home / ".gitconfig").open("a", encoding="utf-8") as config:
        config.write("[maintenance]\nauto = false\n[gc]\nauto = 0\n[receive]\nautogc = false\n")


@pytest.fixture
def model(monkeypatch):
    with ScriptedModel(capable_model) as scripted:
        for name, value in scripted.env.items():
            monkeypatch.setenv(name, value)
        yield scripted


@pytest.fixture
def world(forker, clone, model):
    return World(forker, clone)
