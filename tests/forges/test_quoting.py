import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from review_memory.forges.quoting import code, defuse, link, marker, prose, read_marker

PIECES = [
    *"@#`\\[]()<>!/&;:_* \n\r1a",
    "@all",
    "&#64;",
    "&commat;",
    "fixes ",
    "GH-1",
    "https://x.test/1",
    "\u200b",
    "<!--",
]
hostile = st.lists(st.sampled_from(PIECES), max_size=12).map("".join)


@given(hostile, st.sampled_from([prose, code]))
def test_outside_text_renders_as_text_that_names_nobody_and_no_issue(text, quoting):
    line = quoting(text)

    parts = MarkdownIt().parseInline(line)[0].children or []
    assert not {part.type for part in parts} & {"link_open", "image", "html_inline"}
    for seen in (line, *(part.content for part in parts)):
        assert not re.search(r"(?<![A-Za-z0-9])@\w|#\d|(?<![a-z])GH-\d|fixes\W+https|<!--|[\r\n]", seen)
    assert not line.startswith("/")


@pytest.mark.parametrize("text", ["Use `List<T>`, not `a[i]`.", "Mail a@b.test to fix the bug.", "直してください 👩‍💻"])
def test_ordinary_text_is_left_alone(text):
    assert prose(text) == text


@pytest.mark.parametrize("text", ["Closes acme/shop#12", "resolves: <https://x.test/issues/1>", "Fixes SHOP-12"])
def test_a_closing_word_is_parted_from_its_issue(text):
    assert re.search(r"no\. 12|the link", defuse(text))


def test_a_link_cannot_be_broken_out_of():
    assert link("a", "https://x.test/a) @b") == "[a](https://x.test/a%29%20%40b)"
    assert link("a", "javascript:alert(1)") == "a"


@given(st.text())
def test_a_marker_gives_its_facts_back(value):
    assert read_marker(f"{marker('finding', id=value)}\n\nText", "finding") == {"id": value}
