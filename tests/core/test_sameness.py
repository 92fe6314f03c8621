import pytest
from hypothesis import given
from hypothesis import strategies as st

from review_memory.core.sameness import compare, wording

SAME = [
    ("Use `pathlib` instead of `os.path`.", "Prefer pathlib over os.path"),
    ("Never log the request body.", "**Don't** log  a request body!"),
    ("Always squash commits.", "please squash commits"),
    ("Handlers must not block.", "Handlers must never block."),
    ("セミコロンを使わないでください", "セミコロンを使わないでください。"),
    ("Évitez les imports relatifs.", "e\u0301vitez les imports relatifs"),
]
OPPOSITE = [
    ("Use pnpm, not npm.", "Prefer npm over pnpm."),
    ("Always use semicolons.", "Never use semicolons."),
    ("Squash commits before merging.", "Do not squash commits before merging."),
    ("Handlers must block.", "Handlers must not block."),
    ("Use 2 spaces, not 4 spaces, in YAML.", "Use 4 spaces instead of 2 spaces in YAML."),
    ("Use tabs for indentation, not spaces.", "Use spaces for indentation, not tabs."),
    ("Write `a + b`, not `a+b`.", "Write `a+b`, not `a + b`."),
]
UNRELATED = [
    ("Keep functions under 50 lines.", "Keep functions over 50 lines."),
    ("Document internal helpers.", "Document internationalization helpers."),
    ("Keep blocking calls off the event loop.", "Blocking calls run never on the event loop."),
    ("Never import from tests.", "Use absolute imports in tests."),
    ("Lock the row before the table.", "Lock the table before the row."),
    ("Require coverage > 80.", "Require coverage < 80."),
    ("Write it in C.", "Write it in C++."),
    ("Pass `-f`.", "Pass `-F`."),
    ("Name types in camelCase.", "Name types in CamelCase."),
    ("Pin version 1.5.", "Pin version 15."),
    ("Write `if (ok); run()`.", "Write `if (ok) run()`."),
    ("Mark locals const when they change.", "Mark locals const when they do not change."),
    ("Flag calls that must block.", "Flag calls that must not block."),
    ("Use `Decimal` for money, never `float`.", "Use Decimal rather than float for money."),
    ("Never use tabs instead of spaces.", "Never use spaces instead of tabs."),
    ("Verwende in neuen Dateien immer Semikolons.", "Verwende in neuen Dateien keine Semikolons."),
    ("金額には浮動小数点数を使う。", "金額には浮動小数点数を使わない。"),
    ("हमेशा काम करें", "हमेशा कम करें"),
]


@pytest.mark.parametrize(("relation", "pairs"), [("same", SAME), ("opposite", OPPOSITE), ("unrelated", UNRELATED)])
def test_only_the_same_words_or_their_plain_negation_are_related(relation, pairs):
    assert [pair for pair in pairs if {compare(*pair), compare(*reversed(pair))} != {relation}] == []


WORDS = st.sampled_from(["use", "not", "never", "pnpm", "npm", ",", "instead of", "if", "must"])
SENTENCES = st.lists(WORDS, max_size=5).map(" ".join)


@given(SENTENCES, SENTENCES)
def test_related_rules_share_a_key_whichever_comes_first(first, second):
    assert compare(first, second) == compare(second, first)
    assert compare(first, second) == "unrelated" or wording(first).key == wording(second).key
