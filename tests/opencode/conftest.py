import pytest

from review_memory.clients.setup.init import install
from review_memory.core.store.store import Store
from tests.support.cast import Cast, Tools
from tests.support.model import ScriptedModel
from tests.support.opencode import OpenCode


@pytest.fixture
def cast():
    return Cast()


@pytest.fixture
def model(cast):
    with ScriptedModel(cast) as running:
        yield running


@pytest.fixture
def tools(generation):
    return Tools(generation)


@pytest.fixture
def opencode(generation, home, model):
    return OpenCode.create(generation, home, model.openai_url)


@pytest.fixture
def project(opencode, clone):
    """A repository in which `review-memory init` was run and committed."""
    with Store.open(clone.root) as store:
        install(store, ["opencode"])
    clone.commit({}, "Set up review-memory")
    return clone
