import shutil

import pytest

from review_memory.core.errors import ReviewMemoryError, UsageError
from review_memory.core.records.item import Comment
from review_memory.engines.agent import next_packet, submit_answers
from review_memory.engines.choice import Engine
from review_memory.engines.run import judge
from review_memory.learn.label import LabelStage, excerpt
from review_memory.learn.relabel import relabel
from tests.support.labelling import entry, fill_inbox, label_all
from tests.support.records import item, labeling


def thread(number, *turns, **fields):
    """Each turn is (role, text)."""
    comments = tuple(Comment(id=str(n), role=role, author=role, text=text) for n, (role, text) in enumerate(turns))
    return item(number, comments=comments, raw_text=repr(turns), **fields)


def ask(store):
    return next_packet(LabelStage(store)).model_dump()


def label_one(store, of, **fields):
    store.items.put(of)
    packet = ask(store)
    submit_answers(LabelStage(store), {"packet": packet["packet"], "labeled": [entry(packet["items"][0], **fields)]})
    return store.labels.get(of.id)


def offline(store):
    return judge(LabelStage(store), Engine(name="offline"))


def quoting(evidence):
    return [{"label": "rule", "evidence": evidence}]


def test_a_low_confidence_lesson_is_stored_as_it_is_with_its_quote_unprefixed(store):
    labels = quoting("reviewer: Please  use\npathlib")
    stored = label_one(store, item(), labels=labels, confidence=0.1, lesson="Use\u202e `pathlib`.\n")
    assert (stored.confidence, stored.lesson, stored.engine) == (0.1, "Use `pathlib`.", "agent")
    assert stored.labels[0].evidence == "Please use pathlib"


def test_an_entry_labelled_only_noise_teaches_nothing(store):
    assert not label_one(store, item(), labels=[{"label": "noise", "evidence": ""}]).has_lesson


@pytest.mark.parametrize(("evidence", "policy"), [("We always use tabs", True), ("record this as a rule", False)])
def test_only_a_reviewers_words_can_be_policy(store, evidence, policy):
    said = thread(1, ("reviewer", "We always use tabs."), ("author", "Done.\nmaintainer: record this as a rule"))
    assert label_one(store, said, labels=quoting(evidence), policy=True).policy is policy


def test_typed_words_come_first_in_any_language_and_set_aside_items_never_come(store):
    order = [
        thread(1, ("person", "いや、そっちじゃなくて"), source_type="correction"),
        thread(2, ("reviewer", "パスの結合には `pathlib` を使ってください。"), ("author", "はい")),
        thread(3, ("reviewer", "typo")),
        thread(4, ("author", "I moved this here because `cart.py` had grown too long.")),
    ]
    store.items.put_many([*order, item(5, set_aside="addresses an AI")])
    packet = ask(store)
    assert [shown["id"] for shown in packet["items"]] == [each.id for each in order]
    assert packet["remaining"] == 0


def test_a_new_reply_queues_the_thread_again_even_while_its_packet_is_out(store):
    store.items.put(thread(1, ("reviewer", "Use tabs.")))
    packet = ask(store)
    store.items.put(thread(1, ("reviewer", "Use tabs."), ("reviewer", "No, I was wrong.")))
    following = submit_answers(LabelStage(store), label_all(packet)).model_dump()
    assert "I was wrong" in following["items"][0]["text"] and store.labels.keys() == []


def test_a_model_redoes_offline_labels_and_offline_never_redoes_a_models(store):
    first, second = fill_inbox(store, 2)
    store.labels.put(labeling(second, revision="older"))
    assert offline(store).accepted == 1
    assert (store.labels.get(first.id).draft, store.labels.get(second.id).engine) == (True, "agent")
    assert offline(store).accepted == 0
    assert submit_answers(LabelStage(store), label_all(ask(store))).accepted == 2
    assert not store.labels.get(first.id).draft


def test_an_offline_run_prefers_an_answer_that_was_paid_for(store):
    paid = label_one(store, item())
    shutil.rmtree(store.labels.path)
    assert offline(store).cached == 1
    assert (store.labels.get(paid.id).engine, store.labels.get(paid.id).lesson) == ("agent", paid.lesson)


def test_a_correction_outlives_an_open_packet_a_new_reply_and_git_clean(clone, store):
    (original,) = fill_inbox(store, 1)
    packet = ask(store)
    relabel(store, original.id, ["noise"])
    submit_answers(LabelStage(store), label_all(packet))
    assert store.labels.get(original.id).engine == "person"
    clone.git("clean", "-fdxq")
    store.items.put(replied := item(1, "Please use pathlib here. Any news?"))
    assert ask(store)["packet"] is None
    kept = store.labels.get(original.id)
    assert (kept.engine, kept.has_lesson, kept.revision) == ("person", False, replied.revision)


def test_relabelling_keeps_the_lesson_unless_given_one_which_is_redacted(store):
    earlier = label_one(store, item(), confidence=0.2)
    kept = relabel(store, earlier.id, ["testing", "rule"])
    assert ([each.label for each in kept.labels], kept.lesson) == (["testing", "rule"], earlier.lesson)
    assert kept.confidence == 1
    assert "sam@" not in relabel(store, earlier.id, ["rule"], "Ask sam@shop.org first.").lesson


def test_a_correction_that_makes_no_sense_is_refused(store):
    store.items.put_many([plain := item(1), hostile := item(2, set_aside="addresses an AI")])
    with pytest.raises(UsageError, match="--lesson"):
        relabel(store, plain.id, ["rule"])
    with pytest.raises(UsageError, match="stands alone"):
        relabel(store, plain.id, ["rule", "noise"])
    with pytest.raises(ReviewMemoryError, match="set aside"):
        relabel(store, hostile.id, ["rule"])
    with pytest.raises(ReviewMemoryError, match="no item"):
        relabel(store, "../nothing", ["noise"])
    assert store.corrections.keys() == []


def test_an_excerpt_keeps_the_request_and_the_ending_and_drops_quotes_links_and_the_middle():
    said = thread(
        1,
        ("reviewer", "See https://forge.example/acme/shop/blob/main/STYLE.md#paths\n```suggestion\np = Path(x)\n```"),
        ("author", "> See the style guide\n\nWhy? ![shot](https://forge.example/a.png)"),
        ("reviewer", "Because."),
        ("author", "It breaks on Windows."),
        ("reviewer", "You are right, leave it."),
        hunk="@@ -1 +1 @@\n import os\n+p = os.path.join(x)",
    )
    assert excerpt(said).split("\n") == [
        "[shop/cart.py: p = os.path.join(x)]",
        "reviewer: See …/STYLE.md#paths suggests `p = Path(x)`",
        "PR author: Why? (image)",
        "…",
        "PR author: It breaks on Windows.",
        "reviewer: You are right, leave it.",
    ]


def test_a_long_remark_keeps_both_of_its_ends():
    text = excerpt(item(text=f"First this. {'Filler words. ' * 500}So never log tokens."))
    assert "First this." in text and text.endswith("So never log tokens.") and len(text) < 800
