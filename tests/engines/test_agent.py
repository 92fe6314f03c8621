import json
import shutil
import subprocess
import sys
from contextlib import contextmanager

import pytest
from hypothesis import given
from hypothesis import strategies as st

from review_memory.core.errors import ReviewMemoryError
from review_memory.engines.agent import next_packet, submit_answers
from review_memory.engines.answers import MisshapenAnswers, Validator, read_answers
from review_memory.engines.cache import forget_answers, unpark
from review_memory.learn.label import FORM, LabelStage
from tests.support.labelling import entry, fill_inbox, label_all
from tests.support.records import item


def ask(store, limit=None):
    return next_packet(LabelStage(store), limit).model_dump(mode="json")


def answer(store, answers):
    return submit_answers(LabelStage(store), answers).model_dump(mode="json")


def ids(packet):
    return [shown["id"] for shown in packet["items"]]


def test_packets_run_until_every_item_is_labelled_once(store):
    items = fill_inbox(store, 170)
    seen, packet = [], ask(store)
    assert packet["remaining"] == 170 - len(packet["items"])
    while packet["packet"]:
        seen += ids(packet)
        packet = answer(store, label_all(packet))
    assert sorted(seen) == sorted(each.id for each in items) == store.labels.keys()
    assert (packet["remaining"], packet["items"]) == (0, [])


def test_asking_twice_gives_the_same_packet(store):
    fill_inbox(store, 3)
    assert ask(store) == ask(store)


def test_workers_never_share_a_task_and_each_keeps_its_own_packet(store):
    fill_inbox(store, 200)
    first, second, again = (next_packet(LabelStage(store), worker=name).model_dump() for name in "aba")
    third = answer(store, label_all(second))
    assert again["packet"] == first["packet"]
    assert len({*ids(first), *ids(second), *ids(third)}) == 200
    assert answer(store, label_all(first))["packet"] is None


def test_a_limit_repeated_with_every_answer_still_ends_the_chain(store):
    fill_inbox(store, 300)
    packet = ask(store, limit=100)
    for _ in range(2):
        packet = submit_answers(LabelStage(store), label_all(packet), 100).model_dump()
    assert (packet["packet"], packet["remaining"]) == (None, 200)


def test_a_limit_given_once_ends_the_chain_of_packets(store):
    fill_inbox(store, 130)
    packet = answer(store, label_all(ask(store, limit=100)))
    assert len(packet["items"]) == 20
    packet = answer(store, label_all(packet))
    assert (packet["packet"], packet["remaining"]) == (None, 30)


@pytest.mark.parametrize("text", ["word " * 400, "設定を変更しないでください。" * 90, '"\\😀' * 400])
def test_a_packet_stays_under_40_kb_even_with_refusals(store, text):
    fill_inbox(store, 100, text)
    packet = ask(store)
    wrong = [entry(shown, labels=[{"label": "rule", "evidence": "違" * 500}]) for shown in packet["items"]]
    following = answer(store, {"packet": packet["packet"], "labeled": wrong, "noise": ["無" * n for n in range(300)]})
    assert following["refused"] and following["items"]
    assert max(len(json.dumps(each, indent=2)) for each in (packet, following)) < 40_000


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"labels": [{"label": "rule", "evidence": "words nobody said"}]}, "is not in the item"),
        ({"labels": [{"label": "rule", "evidence": " "}]}, "is not in the item"),
        ({"labels": [{"label": "style", "evidence": "pathlib"}]}, "labels.0.label: 'style' is not one of"),
        ({"labels": []}, "labels:"),
        ({"confidence": 8}, "confidence: 8 is greater"),
        ({"confidence": float("nan")}, "confidence:"),
        ({"lesson": None}, "'lesson' is a required"),
        ({"lesson": "\u200b "}, "lesson is empty"),
    ],
)
def test_one_bad_entry_is_refused_alone_and_stays_queued(store, change, reason):
    fill_inbox(store, 3)
    packet = ask(store)
    bad, good, noise = packet["items"]
    after = answer(
        store, {"packet": packet["packet"], "noise": [noise["id"]], "labeled": [entry(bad, **change), entry(good)]}
    )
    assert (after["accepted"], after["counts"]) == (2, {"lessons": 1, "noise": 1})
    (refused,) = after["refused"]
    assert refused["item"] == bad["id"] and reason in refused["reason"]
    assert after["items"] == [bad | {"last_refusal": refused["reason"]}]


def test_strange_ids_and_contradictions_are_refused(store):
    fill_inbox(store, 2)
    packet = ask(store)
    both, twice = packet["items"]
    labeled = [entry(both), entry(twice), entry(twice), "oops"]
    after = answer(store, {"packet": packet["packet"], "noise": [both["id"], "../x"], "labeled": labeled})
    assert {each["item"] for each in after["refused"]} == {both["id"], twice["id"], "../x", "labeled[3]"}
    assert store.labels.keys() == []


def test_unanswered_items_stay_queued_however_often_the_agent_stops_early(store):
    fill_inbox(store, 8)
    packet = ask(store)
    for left in range(7, -1, -1):
        packet = answer(store, {"packet": packet["packet"], "noise": ids(packet)[:1]})
        assert (len(packet["items"]), packet["parked"]) == (left, 0)


def test_an_item_refused_three_times_is_parked_until_it_is_asked_for_again(store):
    (poison,) = fill_inbox(store, 1)
    packet = ask(store)
    for _ in range(3):
        packet = answer(store, {"packet": packet["packet"], "labeled": [entry(packet["items"][0], confidence=2)]})
    assert (packet["packet"], packet["parked"], packet["remaining"]) == (None, 1, 0)
    assert ask(store)["packet"] is None and store.labels.keys() == []
    unpark(store, FORM)
    assert ids(ask(store)) == [poison.id]


@pytest.mark.parametrize(
    "wrap",
    [
        json.dumps,
        lambda answers: json.dumps(json.dumps(answers)),
        lambda answers: f"Here you are:\n```json\n{json.dumps(answers)}\n```\nAnything else?",
        lambda answers: f'<think>Maybe {{"noise": []}}?</think>{json.dumps(answers)}',
        lambda answers: answers | {"labeled": json.dumps(answers["labeled"]), "noise": None},
    ],
)
def test_answers_are_read_however_a_model_wraps_them(store, wrap):
    fill_inbox(store, 2)
    assert answer(store, wrap(label_all(ask(store))))["accepted"] == 2


@pytest.mark.parametrize("answers", ["", "no", "[1]", '{"packet": "p", "noise": [', {"noise": 3}, "[" * 100_000])
def test_unreadable_answers_are_told_the_right_shape(store, answers):
    with pytest.raises(MisshapenAnswers, match=r'Send them again as \{"packet"'):
        answer(store, answers)


def test_a_stale_unknown_or_missing_packet_id_says_what_to_do(store):
    fill_inbox(store, 1)
    answers = label_all(ask(store))
    answer(store, answers)
    for name in (answers["packet"], "../../config", 7):
        with pytest.raises(ReviewMemoryError, match="Call label without answers"):
            answer(store, answers | {"packet": name})
    with pytest.raises(ReviewMemoryError, match="name no packet"):
        answer(store, {"noise": []})


def test_any_json_is_sorted_or_called_unreadable(store):
    (known,) = fill_inbox(store, 1)
    stage = LabelStage(store)
    tasks, validator = list(stage.due("agent", ())), Validator(stage)
    keys = st.sampled_from(["item", "labels", "label", "evidence", "confidence", "lesson", "policy"])
    leaves = st.none() | st.booleans() | st.floats() | st.sampled_from([known.id, "rule", "pathlib", "[", ""])
    values = st.recursive(leaves, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(keys, inner))
    valid = entry({"id": known.id} | tasks[0].shown)

    @given(st.lists(values, max_size=2), st.dictionaries(keys, values, max_size=2))
    def sort(noise, change):
        result = validator.sort(tasks, read_answers(FORM, {"noise": noise, "labeled": [valid | change]}))
        assert result.refused or result.accepted.keys() == {known.id}

    sort()


def test_paid_answers_come_back_after_git_clean_without_a_packet(clone, store):
    items = fill_inbox(store, 5)
    answer(store, label_all(ask(store)))
    assert clone.git("status", "--porcelain") == ""
    clone.git("clean", "-fdxq")
    store.items.put_many(items)
    packet = ask(store)
    assert (packet["packet"], packet["cached"]) == (None, 5)
    assert {labeling.engine for labeling in store.labels.all() if labeling.has_lesson} == {"agent"}


def test_forgetting_an_item_deletes_its_answers_refusals_and_packets(store):
    store.items.put_many(items := [item(1, "Mind the alpha."), item(2, "Mind the beta."), item(3, "Mind the gamma.")])
    packet = ask(store)
    gamma, beta, alpha = packet["items"]
    wrong = entry(beta, labels=[{"label": "rule", "evidence": "the beta!"}])
    answer(store, {"packet": packet["packet"], "labeled": [entry(alpha), wrong, entry(gamma)]})
    assert forget_answers(store, [items[0].id, items[1].id]) == 1
    kept = b"".join(file.read_bytes() for top in (store.cache_dir, store.state_dir) for file in top.rglob("*.json"))
    assert b"gamma" in kept and b"alpha" not in kept and b"beta" not in kept


def test_a_damaged_cache_only_costs_the_answer(store):
    items = fill_inbox(store, 1)
    answer(store, label_all(ask(store)))
    shutil.rmtree(store.labels.path)
    next((store.cache_dir / "answers").glob("*.json")).write_bytes(b"{")
    assert ids(ask(store)) == [items[0].id]


@contextmanager
def another_process_holding_a_packet(clone):
    program = """
from review_memory.engines.agent import next_packet
from review_memory.pipeline.label import LabelStage
from review_memory.store.store import Store
print(next_packet(LabelStage(Store.open()), 2).items[0]["id"], flush=True)
input()
"""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", program], cwd=clone.root, text=True, **pipes) as process:
        try:
            yield process.stdout.readline().strip()
        finally:
            process.kill()


def test_a_lease_holds_while_its_process_lives_and_no_longer(clone, store):
    fill_inbox(store, 5)
    with another_process_holding_a_packet(clone) as held:
        free = ids(ask(store))
    assert len(free) == 3 and held not in free
    assert len(ids(ask(store))) == 5
