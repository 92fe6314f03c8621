import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from review_memory.core.similarity import KnownRules, guess, warned_against

SAME = [
    ("Use `pathlib` instead of `os.path`.", "Prefer pathlib over os.path for file paths."),
    ("Use pnpm, not npm.", "Replace npm with pnpm."),
    ("Never log request bodies.", "Do not log the request body, because it can hold card details."),
    ("Add a changelog entry for every user-facing change.", "Always add changelog entries for user-facing changes."),
    ("Use `Decimal` for money, never `float`.", "Use Decimal rather than float for money."),
    ("セミコロンを使わないでください", "セミコロンを使わないでください。"),
]
OPPOSITE = [
    ("Use pnpm, not npm.", "Use npm, not pnpm."),
    ("Use pnpm, not npm, to install packages.", "Prefer npm over pnpm."),
    ("Always use semicolons.", "Never use semicolons."),
    ("Don't use tabs; use spaces.", "Use tabs instead of spaces."),
    ("Use pnpm instead of npm.", "Use npm."),
    ("Squash commits before merging.", "Do not squash commits before merging."),
]
UNRELATED = [
    ("Use `pathlib` instead of `os.path`.", "Use `logging` instead of `print`."),
    (
        "Indent all Python source files in this project with tabs.",
        "Indent all Python source files in this project with spaces.",
    ),
    ("Keep functions under 50 lines.", "Keep functions over 50 lines."),
    ("Document internal helpers.", "Document internationalization helpers."),
    ("Keep blocking calls off the event loop.", "Run blocking calls in a thread, never on the event loop."),
    ("Indent by 2 spaces.", "Indent by 4 spaces."),
    ("Use `db_open_read`.", "Use `db_open_write`."),
    ("Assert is a statement, not a function.", "Factor this out to a function."),
    ("Put includes at the top of the file rather than inside branches.", "Do not put include guards in source files."),
    ("Mark locals const when they do not change.", "Change."),
    ("", "Use pnpm."),
]


@pytest.mark.parametrize(
    ("relation", "first", "second"),
    [
        (relation, *pair)
        for relation, pairs in {"same": SAME, "opposite": OPPOSITE, "unrelated": UNRELATED}.items()
        for pair in pairs
    ],
)
def test_two_rules_are_related_as_a_reader_would_say(relation, first, second):
    assert guess(first, second) == guess(second, first) == relation


SENTENCES = st.lists(
    st.sampled_from(["use", "not", "never", "pnpm", "npm", "tabs", ",", ";", "instead of", "for", "prefer", "over"]),
    min_size=1,
    max_size=9,
).map(" ".join)


@given(SENTENCES, SENTENCES)
def test_comparison_is_symmetric_and_a_rule_is_itself(first, second):
    assert guess(first, second) == guess(second, first)
    assert guess(first, first) == "same"


def test_known_rules_give_back_what_the_caller_attached():
    known = KnownRules([("Use pnpm, not npm.", "a"), ("Use npm, not pnpm.", "b"), ("Never log passwords.", "c")])
    assert known.saying("same", "Prefer pnpm over npm.") == ["a"]
    assert known.saying("opposite", "Prefer pnpm over npm.") == ["b"]
    assert known.saying("opposite", "Use npm.") == []
    assert [near.rule for near in known.near("Use npm.") if near.relation == "opposite"] == ["a"]
    assert known.near("Sort the imports.") == []


def test_a_like_rule_is_found_among_many_with_few_comparisons(monkeypatch):
    known = KnownRules((f"Call helper{number} before table{number}.", number) for number in range(400))
    compared = []
    monkeypatch.setattr("review_memory.core.similarity.guess", lambda *two: compared.append(two) or guess(*two))
    opposite = known.near("Never call helper399 before table399.")[0]
    same = known.near("Call helper7 before table7 in handlers.")[0]
    assert [(opposite.rule, opposite.relation), (same.rule, same.relation)] == [(399, "opposite"), (7, "same")]
    assert len(compared) < 20


def test_the_banned_name_is_told_from_the_wanted_one():
    assert warned_against("Use `new_api` instead of `old_api` in handlers.") == {"old_api"}


def test_comparing_imports_no_numerical_library():
    probe = "import sys, review_memory.core.similarity, review_memory.learn.distill; print('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", probe], capture_output=True, text=True).stdout == "False\n"
