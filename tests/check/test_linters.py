import pytest

from review_memory.check.formats import Lint


@pytest.mark.parametrize(
    ("message", "rule", "repeats"),
    [
        ("T201 `print` found", "Log with `logging`, never with `print(`.", True),
        ("PTH118 `os.path` should be replaced.", "Use `pathlib` instead of `os.path`.", True),
        ("F821 Undefined name `logging`", "Log with `logging`, never with `print(`.", False),
        ("F841 Local variable `request` is never used", "Never log request bodies.", False),
        ("ANN001 Missing type annotation for argument `price`", "Give every price argument a currency.", False),
    ],
)
def test_a_linter_has_said_it_only_when_it_names_the_code_that_the_rule_forbids(message, rule, repeats):
    assert Lint("a.py", 1, 1, message).is_about(rule) is repeats
