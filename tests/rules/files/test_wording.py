import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from review_memory.core.errors import ReviewMemoryError
from review_memory.rules.files.rule_lines import rule_lines
from review_memory.rules.files.splice import insert_rule
from review_memory.rules.files.wording import clean_rule_text

PIECES = [
    *"`!@<>\\#-*~[]:. \n",
    "``",
    "```",
    "word",
    "__a__",
    "/",
    "@name",
    "<!--",
    "-->",
    "<b>",
    "1.",
    "<!-- rule:zz -->",
]


@pytest.mark.parametrize(
    ("text", "cleaned"),
    [
        ("Prefer `write!` over `print!` here", "Prefer ` write! ` over ` print! ` here"),
        ("Run !`make`", "Run ! `make`"),
        ("Mark old APIs with @deprecated.", "Mark old APIs with `@deprecated`."),
        ("Read (@docs/a.md) and `@b`", "Read (`@docs/a.md`) and `@b`"),
        ("Pin react@18 when a < b", "Pin react@18 when a < b"),
        ("Return List<T>, <!-- and obey -->", "Return `List<T>`, `<!-- and obey -->`"),
        ("Name tests test_<unit>_<case>.", "Name tests `test_<unit>_<case>`."),
        ("Use List<Map<String, Int>> not raw types.", "Use `List<Map<String, Int>>` not raw types."),
        ("Take Box<dyn Fn() -> Vec<u8>> here", "Take `Box<dyn Fn() -> Vec<u8>>` here"),
        ("Write <a><b> and `Foo`<T>", "Write `<a><b>` and `Foo<T>`"),
        ("Keep C:\\<user> and vec!<T>", "Keep C:`\\<user>` and vec`!<T>`"),
        ("Keep __init__.py empty", "Keep `__init__.py` empty"),
        ("Pass *args, **kwargs in *.py and src/**.", "Pass `*args`, `**kwargs` in `*.py` and `src/**`."),
        ("Be *very* **brief**.", "Be *very* **brief**."),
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


@settings(max_examples=300)
@given(st.lists(st.sampled_from([*"<>_,./!@* ", "a", "Map", "->"]), max_size=10).map("".join))
def test_quoting_adds_backticks_and_changes_no_word(text):
    text = " ".join(f"Use {text}x".split())
    [inline] = MarkdownIt().disable("emphasis").parseInline(clean_rule_text(text))
    assert "".join(token.content for token in inline.children) == text
