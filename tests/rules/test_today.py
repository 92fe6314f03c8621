import pytest

from review_memory.approve.decide import ask
from review_memory.rules.today import Today
from tests.support import records
from tests.support.distilling import distill, taught, waiting_groups


@pytest.fixture
def code(clone):
    clone.commit({"src/a.c": "lib_fe_verify(x);\nold_helper();\n"})
    clone.commit({"src/a.c": "LIB_FE_VERIFY(x);\n" + "n = SIZE_MAX;\n" * 18})


@pytest.mark.parametrize(
    ("text", "scope", "warning", "outdated"),
    [
        ("Call `lib_fe_verify`.", "repository", "gone from the repository. The nearest today is `LIB_FE_VERIFY`", True),
        ("Never use `SIZE_MAX`.", "repository", "`SIZE_MAX` is on 18 lines", True),
        ("Never use `SIZE_MAX` for lengths.", "repository", "`SIZE_MAX` is on 18 lines", False),
        ("Keep it small.", ("legacy/**",), "No file matches legacy/**", True),
        ("Call `never_here`.", "repository", "not found", False),
        ("Call `LIB_FE_VERIFY`, not `old_helper`.", ("src/**",), "", False),
    ],
)
def test_only_what_the_code_proves_lowers_a_rank(code, store, text, scope, warning, outdated):
    proposal = records.proposal(text, scope=scope)
    [held] = Today(store).held([proposal]) or [proposal]
    assert len(held.warnings) == bool(warning)
    assert warning in " ".join(held.warnings)
    assert held.outdated == outdated


def test_the_distiller_is_told_and_a_stale_answer_is_warned_of(code, store):
    for number in (1, 2):
        taught(store, number, "Check field elements with `lib_fe_verify`.")
    [group] = waiting_groups(store)
    assert group["code"][0] == {"name": "lib_fe_verify", "files": 0, "similar": "LIB_FE_VERIFY", "gone": True}
    distill(store)
    [proposal] = store.proposals.ranked("pending")
    assert "`lib_fe_verify` is gone" in proposal.warnings[0]


@pytest.mark.parametrize(("macros", "similar"), [(9, None), (10, "LIB_FE_VERIFY")])
def test_a_name_that_a_macro_has_all_but_replaced_is_named(clone, store, macros, similar):
    clone.commit({"a.c": "lib_fe_verify(x);\n" * 2 + "LIB_FE_VERIFY(x);\n" * macros})
    today, proposal = Today(store), records.proposal("Call `lib_fe_verify`.")
    [[entry]] = today.code_for([(proposal.repository, [{"lesson": proposal.rule_text}])])
    [held] = today.held([proposal]) or [proposal]
    assert (entry["files"], entry.get("similar"), held.outdated) == (1, similar, False)
    assert ("uses `LIB_FE_VERIFY` far more" in " ".join(held.warnings)) == bool(similar)


def test_a_card_looks_again_and_moves_its_proposal_down_and_up(code, clone, store):
    first, second = records.proposal("Call `LIB_FE_VERIFY`.", rank=2), records.proposal("Keep it small.", rank=1)
    store.proposals.put_many([first, second])
    for source, order in (("", [second.key, first.key]), ("LIB_FE_VERIFY(x);\n", [first.key, second.key])):
        clone.commit({"src/a.c": source})
        assert ("is gone" in ask(store, first.key, "terminal").card) == (not source)
        assert store.proposals.ranked_ids("pending") == order
