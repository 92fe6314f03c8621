import pytest

from review_memory.deliver.plan import plan
from review_memory.memory.status import status
from review_memory.rules.recall import recall
from review_memory.rules.waiting import waiting_branches
from tests.support.delivery import deliver
from tests.support.records import proposal


@pytest.mark.parametrize("squash", [False, True])
def test_rules_are_named_until_their_branch_is_merged(clone, store, squash):
    first, second = deliver(store, "Use tabs."), deliver(store, "Pin versions.")
    (waiting,) = waiting_branches(store)
    assert (waiting.rules, waiting.command) == ((first.proposal, second.proposal), f"git merge {first.location}")
    assert status(store).waiting == recall(store).waiting == (waiting,)

    clone.git("merge", *["--squash"] * squash, first.location)

    assert waiting_branches(store) == ()


def test_a_deleted_branch_is_not_offered_for_merging(clone, store):
    clone.git("branch", "-D", deliver(store).location)
    assert waiting_branches(store) == ()


def test_a_card_for_the_working_tree_warns_of_a_branch_that_changes_the_same_file(store):
    branch = deliver(store).location
    (warning,) = plan(store, proposal("Pin versions.", delivery="working-tree")).warnings
    assert warning.startswith(f"{branch} changes AGENTS.md too")
