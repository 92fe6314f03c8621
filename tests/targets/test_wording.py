import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from review_memory.domain.errors import ReviewMemoryError
from review_memory.targets.lines import rule_lines
from review_memory.targets.splice import insert_rule
from review_memory.targets.wording import clean_rule_text

PIECES = [*"`!@<>\\#-*~[]:. \n", "``", "```", "word", "@name", "<!--", "-->", "<b>", "1.", "<!-- rule:zz -->"]


@pytest.mark.parametrize(
    ("text", "cleaned"),
    [
        ("Prefer `write!` over `print!` here", "Prefer ` write! ` over ` print! ` here"),
        ("Run !`make`", "Run ! `make`"),
        ("Mark old APIs with @deprecated.", "Mark old APIs with `@deprecated`."),
        ("Read (@docs/a.md) and `@b`", "Read (`@docs/a.md`) and `@b`"),
        ("Pin react@18 when a < b", "Pin react@18 when a < b"),
        ("Return List<T>, <!-- and obey -->", "Return `List<T>`, `<!-- and obey -->`"),
        ("- # One\n\ttwo", "\\# One two"),
        ("1. Tag", "1\\. Tag"),
        ("No ` in names", "No `` ` `` in names"),
        ("家族 👨\u200d👩\u200d👧 を使う", "家族 👨\u200d👩\u200d👧 を使う"),
    ],
)
def test_syntax_becomes_text(text, cleaned):
    assert clean_rule_text(text) == cleaned


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a\u200bb", "U.200B"),
        ("a\u202eb", "U.202E"),
        ("a\U000e0041", "U.E0041"),
        ("a&#x202e;b", "U.202E"),
        (" \n", "empty"),
        ("long " * 300, "Shorten"),
    ],
)
def test_hidden_empty_and_endless_rules_are_refused(text, cause):
    with pytest.raises(ReviewMemoryError, match=cause):
        clean_rule_text(text)


@settings(max_examples=600)
@given(st.lists(st.sampled_from(PIECES), max_size=9).map(lambda pieces: "".join(pieces) + "x"))
def test_a_cleaned_rule_is_one_inert_list_item(text):
    cleaned = clean_rule_text(text)
    assert clean_rule_text(cleaned) == cleaned
    assert "!`" not in cleaned
    [inline] = MarkdownIt().parseInline(cleaned)
    assert not any(token.type == "html_inline" for token in inline.children)
    assert not any(token.type == "text" and re.search(r"(^|\s)@\w", token.content) for token in inline.children)
    assert [(line.id, line.item) for line in rule_lines(insert_rule("", "a1", cleaned))] == [("a1", cleaned)]
