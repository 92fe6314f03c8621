"""Many processes in one store."""

import json

import pytest

from review_memory.core.store.store import Store
from tests.support.delivery import approve

pytestmark = pytest.mark.slow

RULES = ("Use tabs in Makefiles.", "Name tests by outcome.", "Keep functions short.", "Log in English.")


def test_32_mixed_writers_at_once_lose_nothing_and_pay_once(world, model):
    world.run("collect", world.reviews(1, 2))
    with Store.open(world.clone.root) as store:
        approved = [approve(store, f"Keep module {number} pure.") for number in range(2)]
        noise = store.items.keys()[0]
    cards = [world.propose(text) for text in RULES]
    jobs = [
        *(world.job("collect", world.reviews(number, number + 1)) for number in range(3, 9)),
        *(world.job("learn", "--engine", "openai:small") for _ in range(4)),
        *(world.job("remember", f"Document the option number {number % 2}.") for number in range(4)),
        *(world.job("rate", str(rating)) for rating in range(7, 11)),
        *(world.job("review", name, typed="a\n" * 9) for name in cards),  # Each accept outdates the others' cards.
        *(world.job(*line.split()) for line in ("integrate", "memory rebuild", "memory search pathlib", "report") * 2),
        world.job("export", world.folder / "team.jsonl"),
        world.job("relabel", noise, "noise"),
    ]
    assert [(ran.code, ran.code and ran.err) for ran in world.forker.run(*jobs)] == [(0, 0)] * 32

    world.run("label", "--engine", "openai:small")
    asked = [item["id"] for request in model.requests for item in request.packet.get("items", ())]
    assert len(asked) == len(set(asked))
    with Store.open(world.clone.root) as store:
        assert store.index.count("items WHERE source_type = 'review_thread'") == 9
        assert store.labels.keys() == store.items.keys() and not store.labels.get(noise).has_lesson
        assert {each.key for each in store.proposals.ranked("integrated")} == {*approved, *cards}
        assert sum(each.origin == "person" for each in store.proposals.ranked("pending")) == 2
        assert store.warnings == []
    (branch,) = world.clone.git("for-each-ref", "--format=%(refname)", "refs/heads/memory-rule").split()
    assert world.clone.git("show", f"{branch}:AGENTS.md").count("<!-- rule:") == 6
    (log,) = world.clone.root.glob(".opencode/MEMORY/RAW/2026-06-01*")
    assert [json.loads(line)["event"] for line in log.read_bytes().splitlines() if line].count("rated") == 4
    assert world.clone.git("status", "--porcelain") == ""
