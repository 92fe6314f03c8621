from tests.support.checking import check, model, rule  # noqa: F401
from tests.support.forges import forge, github, gitlab  # noqa: F401
