import random

import pytest

from review_memory.learn import find_groups, layout
from review_memory.learn.backlog import GroupQueue
from review_memory.learn.distill import DistillStage
from review_memory.learn.lessons import Lessons
from tests.support import records
from tests.support.distilling import distill, taught


def groups(store):
    queue = GroupQueue(store, "agent")
    queue.prepare()
    return sorted(sorted(each.group.lessons) for each in queue.groups.many(queue.ids()))


@pytest.fixture
def grouped(store, monkeypatch):
    """Thirty topics of two lessons each, and ten lone ones."""
    monkeypatch.setattr(layout, "_ALWAYS_WHOLE", 10)
    for number in range(1, 71):
        taught(store, number, f"topic{chr(97 + number % 40 // 26)}{chr(97 + number % 40 % 26)}q")
    assert len(groups(store)) == 30


def topic_of(store, number):
    return store.labels.get(records.item(number).id).lesson


@pytest.mark.parametrize("seed", range(3))
def test_regrouping_reads_only_what_changed_lessons_touch_and_agrees_with_grouping_all(
    store, grouped, monkeypatch, seed
):
    chance = random.Random(seed)
    with monkeypatch.context() as patched:
        patched.delattr(Lessons, "all")
        for number in (101, 102, 103):
            taught(store, number, topic_of(store, chance.randint(1, 70)))
            taught(store, number + 10, "novelty")
            taught(store, chance.randint(1, 70), topic_of(store, chance.randint(1, 70)), label={"confidence": 0.1})
            piecemeal = groups(store)
    GroupQueue(store, "agent").reset()
    assert piecemeal == groups(store)


def test_a_proposal_lapses_when_regrouping_finds_its_evidence_gone(store, grouped):
    distill(store)
    taught(store, 1, topic_of(store, 1), label={"confidence": 0.1})
    assert (groups(store), store.proposals.count_in("superseded")) == ([], 1)


@pytest.mark.parametrize("content", [b"", b"PK\x03\x04torn", b"text"])
def test_a_damaged_layout_costs_only_time(store, grouped, content):
    (store.state_dir / "layout.npz").write_bytes(content)
    taught(store, 101, topic_of(store, 35))
    assert len(groups(store)) == 31


def test_grouping_leaves_the_lock_free_and_misses_nothing_that_arrives_meanwhile(store, grouped, monkeypatch):
    find, locked = find_groups.GroupFinder.find, []

    def interrupted(finder, **options):
        found = find(finder, **options)
        locked.append(store._lock.is_locked)
        if len(locked) == 1:
            taught(store, 102, topic_of(store, 36))
        return found

    monkeypatch.setattr(find_groups.GroupFinder, "find", interrupted)
    taught(store, 101, topic_of(store, 35))
    DistillStage(store).prepare("agent")
    assert (len(groups(store)), locked) == (32, [False, False])
