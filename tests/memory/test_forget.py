import gzip
import shutil

import pytest

from review_memory.collect.conversations import collect_conversations
from review_memory.collect.ingest import ingest
from review_memory.core.errors import ReviewMemoryError
from review_memory.core.records.item import Comment, Thread
from review_memory.core.records.lifecycle import advance, has_consent
from review_memory.core.records.proposal import Delivered
from review_memory.core.store.store import Store
from review_memory.engines.agent import next_packet, submit_answers
from review_memory.engines.cache import CachedAnswer, answers
from review_memory.journal.capture import record_idle
from review_memory.journal.events import archive
from review_memory.journal.folder import journal_dir
from review_memory.journal.pages import rebuild, refresh
from review_memory.journal.search import search
from review_memory.learn.distill import DistillStage
from review_memory.learn.label import LabelStage
from review_memory.learn.relabel import relabel
from review_memory.memory import forget as forgetting
from review_memory.memory.forget import forget
from review_memory.memory.rate import rate
from review_memory.memory.report.contents import contents
from review_memory.memory.report.page import render
from review_memory.memory.team_export import export
from tests.support import records
from tests.support.conversations import START_MS, Agent, Person, Script, Summary, corrected, save

RULE = "Use `pathlib` instead of `os.path` for file paths."
OPENING = [*corrected("No, zanzibar wants pathlib."), Summary("They spoke of zanzibar.")]


def holding(clone, word):
    """Every file under the repository, git's folder included, with the word in its name or its bytes."""

    def content(path):
        return gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()

    files = (path for path in clone.root.rglob("*") if path.is_file())
    return {path.relative_to(clone.root).as_posix() for path in files if word in f"{path.name}{content(path)}".lower()}


def thread(number, text, author=None, *replies):
    made = records.item(number, text, author=author)
    later = (Comment(id=f"{number}-{name}", text=words, author=name) for name, words in replies)
    return Thread(**vars(made) | {"comments": (*made.comments, *later), "repository": "local"})


def learn(store):
    """Label and distill as a model that repeats what it read."""
    packet = next_packet(LabelStage(store)).model_dump()
    said = {each["id"]: store.items.get(each["id"]).comments[0].text for each in packet["items"]}
    labeled = [
        {"item": key, "labels": [{"label": "rule", "evidence": text}], "confidence": 0.9, "lesson": RULE}
        for key, text in said.items()
    ]
    submit_answers(LabelStage(store), {"packet": packet["packet"], "noise": [], "labeled": labeled})
    packet = next_packet(DistillStage(store)).model_dump()
    [group] = packet["groups"]
    rule = {"group": group["id"], "rule_text": RULE, "evidence_refs": list(said), "scope": "repository"}
    rule |= {"confidence": 0.9, "rationale": " ".join(said.values())}
    submit_answers(DistillStage(store), {"packet": packet["packet"], "none": [], "rules": [rule]})
    [proposal] = store.proposals.all()
    return proposal


@pytest.fixture
def marked(store, home):
    """A correction with a rare word in it, and two review threads that agree."""
    child = Script("ses_child", store.repo.root, [*corrected(), Agent("Asked zanzibar.")], START_MS + 5, "ses_1")
    save(home, "opencode2", Script("ses_1", store.repo.root, OPENING), child)
    collect_conversations(store, "opencode")
    [key] = store.items.keys()
    ingest(store, [thread(1, "Please use pathlib."), thread(2, "pathlib, not os.path")])
    return key


@pytest.mark.parametrize("name", ["item", "ses_1"])
def test_no_byte_of_a_forgotten_correction_is_left_and_it_does_not_come_back(store, clone, marked, name):
    accepted = records.decided(learn(store))
    delivery = Delivered(at=records.START, delivery="branch", location="memory-rule/x")
    store.proposals.put(advance(accepted, delivery))
    relabel(store, marked, ["workflow"], "Ask zanzibar about paths.")
    refresh(store)
    archive(store)
    search(store, "zanzibar")
    shutil.copy(store.items.file(marked), store.items.file(marked).with_suffix(".damaged"))
    before = " ".join(holding(clone, "zanzibar"))
    for place in (
        *("inbox", "labeled", "proposals", "handoffs", "ledger/decisions", "ledger/corrections", "cache/answers"),
        *("cache/ideas", "search.sqlite", "SESSIONS", "RESEARCH", "LEARNING", "WORK", ".gz"),
    ):
        assert place in before

    forgot = forget(store, [marked if name == "item" else name])

    assert holding(clone, "zanzibar") == set()
    assert marked.encode() not in (store.state_dir / "index.sqlite").read_bytes()
    assert (forgot.items, forgot.proposals_changed) == ((marked,), (accepted.key,))
    assert "memory-rule/x" in forgot.out_of_reach[0]
    kept = store.proposals.get(accepted.key)
    assert has_consent(kept)
    assert len(kept.evidence) == len(kept.evidence_refs) == 2
    shutil.rmtree(clone.root / ".agent-memory")
    assert collect_conversations(store, "opencode").skipped == {"forgotten": 1}
    assert search(store, "zanzibar").results == ()
    assert holding(clone, "zanzibar") == set()


@pytest.mark.parametrize("name", ["ses_1", "opencode:ses_1"])
def test_a_forgotten_conversation_stays_forgotten_when_it_goes_on(store, clone, home, marked, name):
    forget(store, [name])
    save(home, "opencode2", Script("ses_1", store.repo.root, [*OPENING, Person("Zanzibar!")]))
    assert collect_conversations(store, "opencode").skipped == {"forgotten": 2}
    assert holding(clone, "zanzibar") == set()


def test_a_conversation_can_be_forgotten_before_it_is_collected(store, clone, home):
    save(home, "opencode2", Script("ses_1", store.repo.root, corrected("No, zanzibar wants pathlib.")))
    record_idle(store, "opencode", "ses_1")
    forget(store, ["ses_1"])
    collect_conversations(store, "opencode")
    assert holding(clone, "zanzibar") == set()


def test_forgetting_one_item_does_not_bar_the_rest_of_its_conversation(store, home, marked):
    forget(store, [marked])
    save(home, "opencode2", Script("ses_1", store.repo.root, [*OPENING, Person("Add a test.")]))
    assert collect_conversations(store, "opencode").new == 1


def test_the_stores_report_goes_and_an_export_beside_it_is_named(store, clone):
    threads = [thread(1, "Use pathlib, zanzibar."), thread(2, "Please use pathlib.")]
    ingest(store, threads)
    learn(store)
    (store.state_dir / "report.html").write_text(render(contents(store)), encoding="utf-8")
    export(store, clone.root / ".agent-memory/team.jsonl.gz")
    assert ".agent-memory/state/report.html" in holding(clone, "zanzibar")
    forgot = forget(store, [threads[0].id])
    assert holding(clone, "zanzibar") == {".agent-memory/team.jsonl.gz"}
    assert "team.jsonl.gz still holds it" in forgot.out_of_reach[0]


def test_what_a_trial_said_of_a_removed_proposal_goes_with_it(store, clone):
    item = records.item(1, "Ask zanzibar first!")
    proposal = records.proposal("Ask zanzibar first.", items=[item])
    store.items.put(item)
    store.proposals.put(proposal)
    finding = {"rule": proposal.key, "reason": "It does not ask zanzibar."}
    answers(store).put(CachedAnswer(id="a", evidence=(), engine="agent", entries=(finding,)))
    forget(store, [item.id])
    assert holding(clone, "zanzibar") == set()


def test_an_open_packet_goes_too(store, clone, marked):
    next_packet(LabelStage(store))
    forget(store, [marked])
    assert holding(clone, "zanzibar") == set()
    assert len(next_packet(LabelStage(store)).model_dump()["items"]) == 2


def test_a_run_that_was_cut_short_is_finished_by_the_next(store, clone, marked, monkeypatch):
    learn(store)
    for step in ("uncite", "sweep", "remove_pages"):
        with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
            patch.setattr(forgetting, step, lambda *_: 1 / 0)
            forget(store, [marked])
    forget(store, [marked])
    assert holding(clone, "zanzibar") == set()


def test_an_author_loses_their_threads_and_their_replies_and_others_keep_theirs(store, clone):
    threads = [
        thread(1, "Use pathlib, zanzibar.", "Quentin"),
        thread(2, "Please use pathlib.", "ada", ("quentin", "As zanzibar does.")),
        thread(3, "pathlib, not os.path"),
    ]
    ingest(store, threads)
    learn(store)
    forgot = forget(store, author="@QUENTIN")
    assert (forgot.items, forgot.trimmed) == ((threads[0].id,), (threads[1].id,))
    assert store.items.get(threads[1].id).raw_text == "reviewer: Please use pathlib."
    assert ingest(store, [*threads, thread(4, "More zanzibar.", "quentin")]).new == 0
    assert holding(clone, "zanzibar") | holding(clone, "quentin") == set()


def test_forgetting_yourself_takes_your_handoffs_and_ratings(store, clone, marked):
    rate(store, 9, "zanzibar went well")
    forget(store, author="Tester")
    assert "The reason was not kept" in rate(store, 2, "zanzibar again").message
    assert len(store.items.keys()) == 2
    assert holding(clone, "zanzibar") == set()


def test_a_rating_goes_from_the_journal_and_other_lines_stay(store, clone):
    rate(store, 8, "good")
    forget(store, [rate(store, 2, "zanzibar").item])
    assert holding(clone, "zanzibar") == set()
    assert (journal_dir(store) / "LEARNING/SIGNALS/ratings.jsonl").read_text(encoding="utf-8").count("\n") == 1


def test_an_undecided_proposal_goes_with_its_last_evidence_or_with_the_words_it_copied(store):
    first, second = records.item(1, "Ask zanzibar first!"), records.item(2)
    store.items.put_many([first, second])
    alone, copied = (
        records.proposal("One.", items=[first]),
        records.proposal("Ask zanzibar first.", items=[first, second]),
    )
    rejected = records.decided(records.proposal("Two.", items=[first]), "reject")
    store.proposals.put_many([alone, copied, rejected])
    assert set(forget(store, [first.id]).proposals_removed) == {alone.key, copied.key}
    assert [(each.status, each.evidence) for each in store.proposals.all()] == [("rejected", ())]


def test_pages_from_before_the_journal_was_turned_off_go_too(clone, marked):
    clone.write({".agent-memory/config.toml": "journal = false\n"})
    with Store.open(clone.root) as store:
        forget(store, [marked])
    assert holding(clone, "zanzibar") == set()


@pytest.mark.parametrize("by_author", [False, True])
def test_pages_outlive_a_cleaned_inbox_and_can_still_be_forgotten(store, clone, marked, by_author):
    shutil.rmtree(clone.root / ".agent-memory")
    rebuild(store)
    assert len(holding(clone, "zanzibar")) == 2
    forget(store, author="Tester") if by_author else forget(store, [marked])
    assert holding(clone, "zanzibar") == set()


def test_one_unknown_id_forgets_nothing(store, marked):
    with pytest.raises(ReviewMemoryError, match="no item or conversation"):
        forget(store, [marked, "../nope"])
    assert store.items.get(marked)
