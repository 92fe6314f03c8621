import pytest
import stamina

from tests.support.labelling import labeller
from tests.support.model import ScriptedModel


@pytest.fixture
def model(monkeypatch):
    """A capable labeller that both API engines point at, with no waiting between retries."""
    with ScriptedModel(labeller) as scripted, stamina.set_testing(True, attempts=100, cap=True):
        for name, value in scripted.env.items():
            monkeypatch.setenv(name, value)
        yield scripted
