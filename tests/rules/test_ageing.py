from datetime import date, timedelta

import pytest

from review_memory.core.records.rule import Feedback, Match
from review_memory.rules.active import active_rules
from review_memory.rules.ageing import flags
from tests.support.records import START
from tests.support.rules import admit


def kinds(store):
    [found] = flags(store, active_rules(store)).values()
    return [flag.kind for flag in found]


def test_a_scope_that_matches_no_file_is_flagged(clone, store):
    admit(store, "Keep it small.", scope=("legacy/**",))
    clone.commit({"legacy/a.py": ""})
    assert kinds(store) == []
    (clone.root / "legacy/a.py").unlink()
    assert kinds(store) == ["scope"]


@pytest.mark.parametrize(
    "text", ["Wait with `wait_until()`.", "Put helpers in `tests/helpers.py`.", "See `helpers.py`."]
)
def test_a_name_or_path_that_was_deleted_is_flagged(clone, store, text):
    admit(store, text)
    clone.commit({"tests/helpers.py": "def wait_until(): ...\n"})
    assert kinds(store) == []
    clone.git("rm", "-q", "tests/helpers.py")
    clone.commit({})
    assert kinds(store) == ["citation"]


def test_a_forbidden_name_vanishing_or_a_name_never_here_is_no_sign(clone, store):
    admit(store, "Use `pathlib` instead of `os.path`.")
    clone.commit({"a.py": "import os.path\n"})
    clone.commit({"a.py": ""})
    assert kinds(store) == []


def test_only_evidence_newer_than_the_approval_contradicts(store):
    name = admit(store, "Use pnpm, not npm.")
    for days, expected in ((-1, []), (1, ["contradicted"])):
        said_at = START + timedelta(days=days)
        store.matches.put(Match(id="a", rule_id=name, contradicts=True, occasion="x#1", said_at=said_at))
        assert kinds(store) == expected


def test_a_passed_review_date_flags_and_never_removes(clone, store):
    name = admit(store, "Pin the compiler.", review_by=date(2020, 1, 1))
    assert "Its review date, 2020-01-01, has passed." in clone.run("rules").stdout
    assert [rule["id"] for rule in clone.json("recall")["rules"]] == [name]


def test_findings_that_people_keep_rejecting_flag_their_rule(store):
    name = admit(store, "Keep it small.")
    for number, expected in enumerate(([], [], ["findings_rejected"])):
        store.feedback.put(Feedback(id=f"f{number}", rule_id=name, outcome="rejected", at=START, occasion="x#1"))
        assert kinds(store) == expected


def test_one_glob_of_several_losing_its_files_is_flagged(clone, store):
    admit(store, "Keep it small.", scope=("api/**", "web/**"))
    clone.commit({"api/a.py": "", "web/b.py": ""})
    (clone.root / "api/a.py").unlink()
    assert kinds(store) == ["scope"]


def test_a_scope_that_was_left_to_its_file_moves_with_it(clone, store):
    admit(store, "Keep it small.", scope=("svc/**",), suggested_target="svc/AGENTS.md")
    clone.commit({"svc/a.py": ""})
    clone.git("mv", "svc", "api")
    assert [rule.scope for rule in active_rules(store)] == [("api/**",)]
    assert kinds(store) == []
