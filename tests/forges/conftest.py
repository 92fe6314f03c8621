from contextlib import closing

import pytest

from review_memory.forges.connect import connect
from tests.support.forges import forge, github, gitlab  # noqa: F401


@pytest.fixture
def client(forge, store):  # noqa: F811
    with closing(connect(store.repo)) as connected:
        yield connected
