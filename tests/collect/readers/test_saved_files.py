import gzip
import json
import math
import random

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from review_memory.collect.readers import decoding, json_stream
from review_memory.collect.readers.decoding import Foreign, Unreadable
from review_memory.core.records.item import Skip, Thread
from tests.support.payloads import comment, read

COMMENTS = [comment(1, 'Café: use "pathlib" ]} here.'), comment(2, "No\ntabs.", by=None), comment(3, "Add a test.")]
ARRAY = json.dumps(COMMENTS, indent=2, ensure_ascii=False)
LINES = "".join(json.dumps(each) + "\n" for each in COMMENTS)
PAGES = [json.dumps(COMMENTS[:2]), json.dumps(COMMENTS[2:]), "[]"]
SAVED = {
    "json lines": LINES,
    "null and blank lines": "null\n\n" + LINES.replace("\n", "\nnull\n\n"),
    "pages in a row": "".join(PAGES),
    "slurped pages": f"[{','.join(PAGES)}]",
    "pretty objects in a row": "\n".join(json.dumps(each, indent=4) for each in COMMENTS),
    "http headers on each page": "".join(f"HTTP/2.0 200 OK\r\nLink: <x>; rel=next\r\n\r\n{page}\n" for page in PAGES),
    "through a data frame": json.dumps(
        [each | {"id": float(each["id"]), "in_reply_to_id": math.nan} for each in COMMENTS]
    ),
    "a title": f"Review comments, March\n\n{ARRAY}",
    "a code fence": f"```json\n{ARRAY}\n```\n",
    "wrapped": json.dumps({"count": 3, "result": {"comments": COMMENTS}}),
    "bom and crlf": ARRAY.replace("\n", "\r\n").encode("utf-8-sig"),
    "a bom on each page": b"".join(page.encode("utf-8-sig") for page in PAGES),
    "utf-16": ARRAY.encode("utf-16"),
    "utf-16 without a bom": ARRAY.encode("utf-16-be"),
    "windows-1252": ARRAY.encode("cp1252"),
    "gzip in two members": gzip.compress(PAGES[0].encode(), mtime=0) + gzip.compress(PAGES[1].encode(), mtime=0),
}


def until_it_fails(content):
    """The ids that were read, and the complaint."""
    found = []
    with pytest.raises(Unreadable) as raised:
        for entry in read(content):
            found += [entry.comments[0].id] if isinstance(entry, Thread) else []
    return found, str(raised.value)


@pytest.mark.parametrize("way", SAVED)
def test_however_a_file_was_saved_it_gives_the_same_threads(way):
    threads = list(read(SAVED[way]))
    assert threads == list(read(COMMENTS))
    assert [(each.comments[0].text, each.comments[0].author) for each in threads] == [
        ('Café: use "pathlib" ]} here.', "ana"),
        ("No\ntabs.", None),
        ("Add a test.", "ana"),
    ]


@given(st.integers(1, 40), st.sampled_from([ARRAY, LINES, SAVED["http headers on each page"].replace("\r", "")]))
def test_records_may_straddle_chunks(size, text):
    rest = (text[start : start + size] for start in range(size, len(text), size))
    assert [each for each in json_stream.JsonStream(text[:size], 0, rest) if isinstance(each, dict)] == COMMENTS


@given(st.integers(20, len(ARRAY) - 1))
def test_a_file_cut_anywhere_keeps_its_whole_records_and_says_so(length):
    found, message = until_it_fails(ARRAY[:length])
    assert found == ["1", "2", "3"][: ARRAY[:length].count("\n  }")]
    assert message.startswith("is cut short at line")


@pytest.mark.parametrize(
    ("content", "kept", "cause"),
    [
        (LINES.replace('"id": 2,', '"id": 2,,'), ["1", "3"], "is damaged at line 2"),
        (ARRAY.replace('"id": 2,', '"id": two,'), ["1", "3"], "is damaged at line 18"),
        (LINES + "gh: rate limit (HTTP 403)\n", ["1", "2", "3"], "is damaged at line 4"),
        ([comment(1, ["a list"]), comment(2)], ["2"], "has a damaged GitHub record 1"),
        (gzip.compress(LINES.encode(), mtime=0)[:-4], ["1", "2", "3"], "gzip file that is cut short"),
        (PAGES[0] + '{"message": "API rate limit exceeded", "status": "403"}', ["1", "2"], 'API error: "API rate'),
        ({"data": None, "errors": [{"message": "Could not resolve"}]}, [], 'API error: "Could not resolve"'),
        ({"error": "insufficient_scope"}, [], 'API error: "insufficient_scope"'),
        ("HTTP/2 429\n\nRetry later\n", [], 'API error: "HTTP/2 429"'),
        ("", [], "is empty"),
        ("[" * 100_000, [], "nested more than 64"),
        ('{"a":' * 100_000, [], "nested more than 64"),
        ('{"a":' * 80 + "1" + "}" * 80, [], "nested more than 64"),
        (gzip.compress(b" " * 30_000_000, mtime=0), [], "expands more than 500 times"),
    ],
    ids=lambda value: "",
)
def test_a_bad_file_keeps_its_good_records_and_names_the_cause(content, kept, cause):
    found, message = until_it_fails(content)
    assert found == kept
    assert cause in message


@pytest.mark.parametrize(
    "content",
    [
        {"name": "shop", "dependencies": {}},
        "[1, 2, 3]",
        '["a", "b"]',
        "<!DOCTYPE html><title>Sign in</title>",
        "import os\n\ndef main():\n    x = os.getcwd()\n",
        "sku,price\nA1,3\n",
        b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR",
        random.Random(1).randbytes(5000),
    ],
    ids=lambda value: "",
)
def test_a_foreign_file_is_refused(content):
    with pytest.raises(Foreign):
        list(read(content))


@pytest.mark.parametrize("content", ["[]", "[]\n[]", {"comments": [], "reviews": []}, {"values": []}, ")]}'\n{}"])
def test_an_export_without_comments_is_no_error(content):
    assert list(read(content)) == []


def test_size_limits_stop_the_reading(monkeypatch):
    monkeypatch.setattr(json_stream, "MAX_RECORD", 1000)
    assert "one JSON object of over" in until_it_fails(comment(1, "x" * 3_000_000))[1]
    monkeypatch.setattr(decoding, "MAX_BYTES", 100)
    assert "Split it" in until_it_fails(LINES)[1]


KEYS = "id body user path comments notes author action comment thread number text createdDate updated message nodes"
KEYS += " isResolved object_kind object_attributes publishedDate resource created_on content raw review_memory url"
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(KEYS.split()), inner, max_size=9),
    max_leaves=8,
)


@given(st.lists(st.dictionaries(st.sampled_from(KEYS.split()), VALUES, min_size=4), min_size=1, max_size=3))
@example([{"review_memory": 2}])
def test_a_malformed_record_never_costs_its_neighbour(records):
    found = []
    try:
        found.extend(entry for entry in read([comment(1), *records, comment(2)]) if not isinstance(entry, Skip))
    except Unreadable as error:
        assert "\n" not in str(error)
    assert all(thread in found for thread in read([comment(1), comment(2)]))
