"""Inputs that coverage-guided fuzzing of our parsers turned up."""

import pytest

from review_memory.core import jsonc
from review_memory.core.redaction.redactor import Redactor
from review_memory.rules.files.rule_lines import rule_lines
from tests.support.payloads import only_item, take


def test_half_a_surrogate_pair_in_an_id_is_dropped_and_a_whole_pair_is_kept(store):
    said = "Please use pathlib here \U0001f642"
    take(store, {"a.go": [{"id": "c\ud800", "message": said, "updated": "2026-01-01 10:01:00.000000000", "line": 5}]})
    assert only_item(store).comments[0].text == said


@pytest.mark.parametrize("comment", ["// ", "//\x1e", "// note\xa0"])
def test_blanks_that_end_a_line_comment_stay_in_it(comment):
    before = f"{{{comment}\n}}"
    after = jsonc.insert(before, ["ours"], 1)
    assert (jsonc.loads(after), jsonc.comments(after)) == ({"ours": 1}, [comment])
    assert jsonc.remove(after, ["ours"]) == before


def test_a_line_inside_a_lower_case_declaration_is_no_rule():
    assert rule_lines("<!doctype\n\n- Use tabs. <!-- rule:a1 -->\n") == []


def test_redacting_again_never_cuts_a_marker_in_two():
    cleaned = Redactor().clean("ftp://[redacted:email]hunter2hunter2@files.internal")
    assert cleaned.startswith("ftp://[redacted:email][redacted:") and "hunter2" not in cleaned
