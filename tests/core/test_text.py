import pytest
from hypothesis import given
from hypothesis import strategies as st

from review_memory.core.text import HIDDEN, strip_hidden


@pytest.mark.parametrize("hidden", ["\u200b", "\u202e", "\U000e0041", "\x1b", "\u200d", "\ufe0f\ufe01", "\ud800"])
def test_hidden_characters_are_removed(hidden):
    assert strip_hidden(f"use{hidden} tabs") == "use tabs"


@pytest.mark.parametrize(
    "text", ["👩\u200d💻", "❤\ufe0f\u200d🔥", "1\ufe0f\u20e3", "いや、そっちじゃなくて", "می\u200cخواهم", "a\tb\r\n"]
)
def test_emoji_and_other_scripts_pass(text):
    assert strip_hidden(text) == text


@given(st.text(alphabet="a👩\u200b\u200c\u200d\ufe0f\u20e3\U000e0100\n"))
def test_nothing_hidden_is_left(text):
    assert not HIDDEN.search(strip_hidden(text))
