import pytest

from review_memory.deliver.checkout import write_to_working_tree
from review_memory.engines.agent import next_packet
from review_memory.learn.distill import DistillStage
from review_memory.learn.existing_rules import from_files
from review_memory.memory.show import story
from review_memory.rules.revision import retire
from review_memory.rules.written import complaints, written_rules
from tests.support import records
from tests.support.distilling import distill, taught

WRITTEN = "Use `Decimal` for money. Never round before the last step."
NO_WORD_SHARED = "Avoid `float` in prices."


@pytest.fixture
def written(clone, store):
    clone.commit({"AGENTS.md": f"# Notes\n\n## Billing\n\n- {WRITTEN}\n"})
    return written_rules(store)[0].id


def asked_twice(store, lesson):
    taught(store, 1, lesson)
    taught(store, 2, lesson)


def test_the_distiller_sees_a_written_rule_whole_and_its_word_is_counted_and_shown(clone, store, written):
    asked_twice(store, NO_WORD_SHARED)
    shown = next_packet(DistillStage(store)).written_rules
    assert shown == [{"id": written, "text": WRITTEN, "path": "AGENTS.md", "heading": "Billing"}]
    distill(store, same_as=written)
    taught(store, 3, "Sort imports by name.")
    said = clone.run("learn", "--engine", "offline").stderr
    assert "AGENTS.md:5; asked for on 2 occasions" in said
    assert (complaints(store), store.proposals.ranked("pending")) == ({written: 2}, [])


def test_a_rule_in_the_words_of_one_written_sentence_is_counted(store, written):
    asked_twice(store, NO_WORD_SHARED)
    distill(store, rule_text="Never round before the last step.")
    assert (complaints(store), store.proposals.ranked("pending")) == ({written: 2}, [])


def test_a_lone_likeness_counts_only_once_a_model_agrees(store, written):
    taught(store, 1, "Round `Decimal` money in the last step alone.")
    [group] = next_packet(DistillStage(store)).groups
    assert ([rule["id"] for rule in group["nearby_rules"]], complaints(store)) == ([written], {})
    distill(store, same_as=written)
    assert complaints(store) == {written: 1}


def test_of_a_long_file_the_closest_rules_are_shown(clone, store):
    others = "".join(f"- Never call `legacy{number}` from the request handlers.\n" for number in range(200))
    clone.commit({"AGENTS.md": f"{others}- {WRITTEN}\n"})
    asked_twice(store, "Keep money in `Decimal`.")
    assert [rule["text"] for rule in next_packet(DistillStage(store)).written_rules] == [WRITTEN]


def test_a_retired_rule_is_not_proposed_again_until_somebody_writes_it_back(clone, store, written):
    asked_twice(store, NO_WORD_SHARED)
    distill(store, same_as=written)
    write_to_working_tree(store, records.decided(retire(store, written), "accept"))
    assert WRITTEN not in clone.read("AGENTS.md")
    taught(store, 3, NO_WORD_SHARED)
    distill(store, rule_text="Keep prices out of floats.")
    assert [each.kind for each in store.proposals.ranked("pending")] == ["edit"]
    assert [(rule.rule_text, rule.standing) for rule in from_files(store)] == [(WRITTEN, "declined")]
    clone.git("checkout", "AGENTS.md")
    assert [rule.standing for rule in from_files(store)] == ["written"]
    assert story(store, written).written.path == "AGENTS.md"
