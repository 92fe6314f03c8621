import json
import os
import shutil
import sys
from pathlib import Path

import pytest

from tests.released.interface import SNAPSHOT, unpack
from tests.support.faults import Forker
from tests.support.model import ScriptedModel
from tests.support.world import World, capable_model


@pytest.fixture(scope="session")
def released():
    return json.loads(SNAPSHOT.read_text(encoding="utf-8"))


@pytest.fixture
def ids(released):
    return released["ids"]


@pytest.fixture(scope="session")
def forker():
    if not hasattr(os, "fork"):
        pytest.skip("these commands are forked")
    with Forker() as started:
        yield started


@pytest.fixture
def model(monkeypatch):
    with ScriptedModel(capable_model) as scripted:
        for name, value in scripted.env.items():
            monkeypatch.setenv(name, value)
        yield scripted


@pytest.fixture
def clone(tmp_path):
    """The repository as the release left it."""
    return unpack(tmp_path)


@pytest.fixture
def world(forker, clone, model, monkeypatch):
    folders = [Path(sys.executable).parent, Path(shutil.which("git")).parent]
    monkeypatch.setenv("PATH", os.pathsep.join(map(str, folders)))  # `doctor` would start any client that it found.
    return World(forker, clone)
