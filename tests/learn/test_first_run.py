import json

import pytest

from review_memory.core.store.store import Store
from review_memory.core.text import digest
from review_memory.engines.agent import next_packet
from review_memory.engines.cache import CachedAnswer, answers
from review_memory.engines.choice import configured_engine
from review_memory.engines.results import Budget
from review_memory.engines.run import judge
from review_memory.learn.label import LabelStage, excerpt
from review_memory.learn.label_order import label_order
from review_memory.learn.seen_once import held_back, promote, seen_once
from review_memory.learn.trimming import cut_reply, without_boilerplate
from tests.support import records
from tests.support.distilling import distill, taught
from tests.support.labelling import entry, fill_inbox, labeller
from tests.support.model import ScriptedModel

MONEY = "Use `Decimal` for money instead of `float`."
TIMEOUT = "Pass a `timeout` to every outgoing HTTP call."
REMARK = "Please pass a timeout here."


@pytest.mark.parametrize(("labelled", "first"), [(148, 1001), (149, 1003)])
def test_after_150_labels_a_lessons_like_from_another_pull_request_goes_first(store, labelled, first):
    store.labels.put_many(records.labeling(item, "") for item in fill_inbox(store, labelled, "Typo."))
    taught(store, 500, MONEY)
    waiting = [records.item(number, f"Rename the `helper{number}` function, please.") for number in range(600, 650)]
    waiting += [
        records.item(1001, "Sort the `imports` of this module by their names."),
        records.item(1002, MONEY, pr=500),
        records.item(1003, "Money should be a Decimal and no float.", pr=3),
    ]
    store.items.put_many(waiting)
    order = list(label_order(store, "agent"))
    assert (order[0], sorted(order)) == (records.item(first).id, sorted(item.id for item in waiting))


def test_a_limited_run_waits_for_its_first_answers_before_it_picks_the_rest(store, monkeypatch):
    fill_inbox(store, 400)
    with ScriptedModel(labeller) as model:
        for name, value in model.env.items():
            monkeypatch.setenv(name, value)
        judged = judge(LabelStage(store), configured_engine("openai:scripted", 8), Budget(tasks=170))
    assert (judged.stopped, judged.accepted) == (None, 170)
    assert (store.state_dir / "label-order").is_dir()


@pytest.mark.parametrize(
    "text",
    [
        f"{REMARK}\n\n<details><summary>More</summary>\n\nText <details>inner</details> text\n</details>",
        f"<!-- id: 7 -->{REMARK}\n\n---\n_— some-model via Some Tool /review_",
        f"{REMARK}\r\n<DETAILS open>\r\nNever closed",
        f"<sub>![P1 Badge](https://shields.example/p1)</sub> {REMARK}\n\nUseful? React with 👍 / 👎.",
        f"<details>\n{REMARK}\n</details>",
    ],
)
def test_boilerplate_goes_and_the_remark_stays(text):
    assert without_boilerplate(text) == REMARK


@pytest.mark.parametrize("text", ["Wrap logs in `<details>` and close it.", "Use\n```html\n<details>\n```\nfor logs."])
def test_a_tag_in_code_is_the_remarks_subject(text):
    assert without_boilerplate(text) == text


def test_a_long_reply_keeps_its_verdict_and_its_reason():
    filler = "I went through all of the callers again this morning. " * 6
    kept = cut_reply(f"No, leaving it. {filler}It stays because the ABI is frozen. {filler}Thanks!", 240)
    assert kept.startswith("No, leaving it.")
    assert "It stays because the ABI is frozen." in kept
    assert len(kept) < 300


def test_a_label_that_the_first_release_paid_for_is_still_found_in_the_cache(store):
    item = records.item(1, f"{REMARK} <details>it hangs without one</details>")
    store.items.put(item)
    shown = {"text": f"[shop/cart.py]\nreviewer: {item.comments[0].text}"}
    assert excerpt(item) != shown["text"]
    prompt = "1adbf6b342acf555d15537b57523849e39e510e13846b5279ff087c032aa9237"
    key = digest(prompt, json.dumps([item.id, shown, []], sort_keys=True), "")[:24]
    given = entry(shown | {"id": item.id})
    answers(store).put(CachedAnswer(id=key, evidence=(item.id,), engine="agent", entries=(given,)))
    handout = next_packet(LabelStage(store))
    assert (handout.packet, handout.cached) == (None, 1)


@pytest.mark.parametrize(
    ("files", "authority", "enough"),
    [
        ({}, "unknown", False),
        ({".agent-memory/config.toml": '[collect]\nmaintainers = ["@ADA"]\n'}, "outsider", True),
        ({".github/CODEOWNERS": "\ufeff# Owners\r\n*.py @org/team @ada\r\n"}, "unknown", True),
        ({"CODEOWNERS": "# Owners\r* @ada\r"}, "unknown", True),
        ({"docs/CODEOWNERS": "[Docs] @ada\n"}, "unknown", True),
        ({"CODEOWNERS": "* @ada\n"}, "outsider", False),
        ({"CODEOWNERS": "# * @ada\n* @ada/team me@ada @adam # @ada\n"}, "unknown", False),
    ],
)
def test_a_standing_rule_needs_a_maintainer_and_is_otherwise_reported(clone, files, authority, enough):
    clone.commit(files)
    with Store.open(clone.root) as store:
        taught(store, 1, MONEY, speaker={"author": "Ada", "authority": authority}, label={"policy": True})
        distill(store)
        assert (len(store.proposals.ranked("pending")), len(held_back(store))) == (enough, not enough)


def test_learn_says_whose_rule_it_held_back(clone, store):
    taught(store, 1, MONEY, speaker={"author": "ada"}, label={"policy": True})
    said = clone.run("learn", "--engine", "offline").stderr
    assert "Held back 1 standing rule for lack of a maintainer's word (ada)" in said


def test_a_strong_lone_lesson_is_listed_and_can_be_promoted_once(clone, store):
    lone = taught(store, 1, TIMEOUT)
    taught(store, 2, "Sort imports by name.", label={"confidence": 0.5})
    taught(store, 3, MONEY)
    taught(store, 4, MONEY)
    distill(store)
    assert [each["item"] for each in clone.json("proposals", "--once")["lessons"]] == [lone]
    promoted = clone.json("proposals", "--promote", lone)
    assert (promoted["rule_text"], promoted["status"], promoted["evidence_refs"]) == (TIMEOUT, "pending", [lone])
    taught(store, 5, "Name tests after their outcome.", label={"confidence": 0.5})
    distill(store)
    assert (promote(store, lone).key, seen_once(store)) == (promoted["candidate_id"], [])
    assert clone.git("status", "--porcelain") == ""
