import pytest

from review_memory.approve.decide import Answer, answer, ask
from review_memory.approve.remember import remember
from review_memory.core.errors import ReviewMemoryError
from review_memory.deliver.plan import plan
from tests.support.rules import admit


def decide(store, proposal, decision):
    question = ask(store, proposal.key, "terminal")
    question = answer(store, question.request, Answer(decision="retarget", delivery="working-tree")).next
    answer(store, question.request, Answer(decision=decision))


def test_remembering_only_proposes_and_twice_is_once(clone, store):
    first = remember(store, "Use pnpm, not npm.")
    assert remember(store, "Use  pnpm, not npm.") == first
    assert (first.status, len(first.evidence_refs)) == ("pending", 1)
    assert clone.git("status", "--porcelain") == ""


def test_the_opposite_of_a_rule_replaces_it(clone, store):
    old = remember(store, "Use pnpm, not npm.")
    decide(store, old, "accept")
    new = remember(store, "Use npm, not pnpm.")
    assert (new.kind, new.rule_id) == ("replace", old.key)
    decide(store, new, "accept")
    assert "Use npm, not pnpm." in clone.read("AGENTS.md")
    assert "Use pnpm" not in clone.read("AGENTS.md")


def test_a_seeming_opposite_replaces_nothing_and_the_card_shows_it(clone, store):
    admit(store, "Use pnpm, not npm.")
    clone.commit({})
    new = remember(store, "Use npm.")
    assert (new.kind, new.rule_id, new.conflicts) == ("add", None, ())
    assert 'This may contradict AGENTS.md, which keeps "Use pnpm, not npm."' in plan(store, new).warnings


def test_an_active_rule_is_not_proposed_again(store):
    decide(store, remember(store, "Use pnpm, not npm."), "accept")
    with pytest.raises(ReviewMemoryError, match="says that already"):
        remember(store, "Use pnpm, not npm.")


def test_a_person_may_bring_back_what_they_rejected(store):
    rejected = remember(store, "Use pnpm, not npm.")
    decide(store, rejected, "reject")
    assert remember(store, "Use pnpm, not npm.").status == "pending"
    assert store.proposals.require(rejected.key).status == "rejected"


def test_a_secret_never_becomes_a_rule(store):
    with pytest.raises(ReviewMemoryError, match="credential"):
        remember(store, "Run export API_TOKEN=9f8e7d6c5b4a39281706f5e4d3c2b1a0 first.")
    assert store.index.count("items") == store.index.count("proposals") == 0


@pytest.mark.parametrize(
    ("globs", "kind"), [((), "replace"), (("go/**",), "replace"), (("web/**",), "add"), (("go/vendor/**",), "add")]
)
def test_an_opposite_rule_is_replaced_only_when_all_its_files_are_covered(store, globs, kind):
    admit(store, "Use tabs, not spaces.", scope=("go/**",))
    assert remember(store, "Use spaces, not tabs.", globs).kind == kind
