import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from review_memory.core import jsonc

VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(max_size=6),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text("ab/*", max_size=3), inner, max_size=3),
)
DOCUMENTS = [
    "{}\n",
    '{"a": 1}',
    '{\n  "a": "http://x" // why\n}\n',
    '\ufeff{\r\n\t// first\r\n\t"a": [1, 2,],\r\n\t"mcp": {\r\n\t\t"other": {},\r\n\t}, /* last */\r\n}\r\n',
    "// only\n{\n  // a comment\n}",
    '{\n    "mcp": {\n        // none yet\n    }\n}',
]


@given(VALUES)
def test_plain_json_reads_as_json_does(value):
    assert jsonc.loads(json.dumps(value, indent=1)) == value


@pytest.mark.parametrize("text", DOCUMENTS)
def test_removing_an_inserted_entry_gives_back_every_byte(text):
    added = jsonc.insert(text, ["mcp", "ours"], {"command": ["a", "b"]})
    assert jsonc.loads(added)["mcp"]["ours"] == {"command": ["a", "b"]}
    assert jsonc.comments(added) == jsonc.comments(text)
    assert jsonc.remove(added, ["mcp", "ours"]) == text


@given(st.dictionaries(st.text("ab", max_size=2), VALUES, max_size=3), VALUES, st.sampled_from([None, 2, "\t"]))
def test_strict_json_stays_strict(document, value, indent):
    added = jsonc.insert(json.dumps(document, indent=indent), ["x", "y"], value, append=True)
    assert json.loads(added) == {**document, "x": {"y": [value]}}
    assert json.loads(jsonc.remove(added, ["x", "y", 0])) == document


def test_an_entry_after_a_line_comment_goes_without_taking_its_neighbour():
    assert jsonc.loads(jsonc.remove('{ // c\n "a": 1, "b": 2}', ["a"])) == {"b": 2}


@pytest.mark.parametrize("text", ["", "{", '{"a" 1}', '{"a": 1 "b": 2}', "{a: 1}", "[,]", "{} {}", "{} /*", "[" * 999])
def test_broken_text_is_refused(text):
    with pytest.raises(jsonc.JsoncError):
        jsonc.loads(text)
