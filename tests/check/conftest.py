from tests.support.checking import check, model, rule  # noqa: F401
