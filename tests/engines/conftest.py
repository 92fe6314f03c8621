import pytest

from tests.support.labelling import labeller
from tests.support.model import engines_answered_by


@pytest.fixture
def model(monkeypatch):
    with engines_answered_by(labeller, monkeypatch) as scripted:
        yield scripted
