import pytest

from review_memory.core.text import split_sentences


@pytest.mark.parametrize(
    ("text", "openers", "expected"),
    [
        ("Use tabs. `make` checks it!  Why? no idea", "", ["Use tabs.", "`make` checks it!", "Why? no idea"]),
        ("Use a type, e.g. `Path`, i.e. Not text.", "", ["Use a type, e.g. `Path`, i.e. Not text."]),
        ("One\ntwo", "", ["One", "two"]),
        ("短く。なぜ\uff1f理由", "", ["短く。", "なぜ\uff1f", "理由"]),
        ("Do it. *Now.* Or. (Later.)", "*", ["Do it.", "*Now.* Or. (Later.)"]),
    ],
)
def test_prose_is_cut_where_a_sentence_ends(text, openers, expected):
    assert split_sentences(text, openers=openers) == expected
