import os
import sys
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings
from hypothesis.internal.conjecture import providers

from review_memory.core.store.store import Store
from tests.support.clone import Clone

settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=60, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")
# Hypothesis also draws literals from whatever modules are loaded, so examples would depend on the order of tests.
providers._get_local_constants = lambda: providers._local_constants

# Anything that could aim a test at a real account, model or agent session.
FOREIGN = (
    *("GIT_", "GH_", "GITHUB_", "GITLAB_", "GLAB_", "GITEA_", "CI_"),
    *("OPENAI_", "ANTHROPIC_", "XDG_", "REVIEW_MEMORY_"),
    *("OPENCODE", "CLAUDE", "CODEX", "CURSOR", "GEMINI", "AGENT", "AI_AGENT", "VISUAL", "EDITOR", "FORCE_COLOR"),
    *("OLLAMA_", "AZURE_", "OPENROUTER_"),
)
CORPUS = os.environ.get("REVIEW_MEMORY_CORPUS")
# The secret scanner takes seconds to compile its rules, so every test shares the real cache folder.
CACHE = os.environ.get("XDG_CACHE_HOME") or str(Path.home() / ".cache")


@pytest.fixture(autouse=True)
def home(tmp_path_factory, monkeypatch):
    """A private home folder and an environment without credentials."""
    folder = tmp_path_factory.mktemp("home")
    for name in [name for name in os.environ if name.startswith(FOREIGN)]:
        monkeypatch.delenv(name)
    (folder / ".gitconfig").write_text(
        "[user]\nname = Tester\nemail = tester@example.com\n[init]\ndefaultBranch = main\n", encoding="utf-8"
    )
    for name, value in {
        "HOME": str(folder),
        "USERPROFILE": str(folder),
        "XDG_CACHE_HOME": CACHE,
        "GIT_CONFIG_NOSYSTEM": "1",
        "GIT_ALLOW_PROTOCOL": "file",
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
    }.items():
        monkeypatch.setenv(name, value)
    return folder


@pytest.fixture
def clone(tmp_path):
    """A repository with one commit, which holds an AGENTS.md."""
    made = Clone.create(tmp_path / "repo")
    made.commit({"AGENTS.md": "# Notes for agents\n"}, "Start")
    return made


@pytest.fixture
def store(clone):
    with Store.open(clone.root) as opened:
        yield opened


@pytest.fixture(scope="session")
def corpus():
    if not CORPUS:
        pytest.skip("REVIEW_MEMORY_CORPUS is not set")
    return Path(CORPUS).resolve()


@pytest.fixture
def anyio_backend():
    return "asyncio"


def pytest_addoption(parser):
    parser.addoption("--update-schemas", action="store_true", help="Write the MCP tools' schema snapshots again.")
