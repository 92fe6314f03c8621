"""From corrections and a review to a rule branch, with every answer typed into the real interface."""

import json
import re

from tests.support import records
from tests.support.opencode import both_generations
from tests.support.tmux import eventually

RULE = "Build paths with `pathlib`."
CORRECTIONS = {"Load the settings": "No, we use pathlib here.", "Save the report": "Stop, pathlib only in this repo."}
REVIEW = {
    "id": 7,
    "body": "Please always use pathlib in this project.",
    "path": "shop/cart.py",
    "diff_hunk": "@@ -1 +1 @@\n+import os.path",
    "user": {"login": "reviewer", "type": "User"},
    "created_at": "2026-01-05T10:00:00Z",
    "html_url": "https://github.com/acme/shop/pull/3#discussion_r7",
    "pull_request_url": "https://api.github.com/repos/acme/shop/pulls/3",
}


class Person:
    def __init__(self, screen, generation):
        self.screen, self.generation = screen, generation

    def says(self, words, until):
        self.screen.type(words)
        self.screen.press("Enter")
        return self.screen.wait_for(until)

    def starts_afresh(self):
        self.screen.press("C-x", "n")
        self.screen.wait_for("Ask anything", "m mock")

    def chooses(self, number, on_seeing):
        self.screen.wait_for(on_seeing)
        self.screen.press(str(number))

    def allows_always(self):
        self.screen.wait_for("Allow once")
        self.screen.press("Right")
        self.screen.press("Enter")
        if self.generation == 1:
            self.screen.wait_for("Confirm")
            self.screen.press("Enter")

    def writes(self, words, on_seeing, *, choices=False):
        self.screen.wait_for(on_seeing)
        if self.generation == 1:
            self.screen.press(re.search(r"Press (\d) and", self.screen.text())[1])
            eventually(lambda: self.screen.text().count("Type your own answer") == 2, self.screen.text)  # Its box.
        self.screen.type(words)
        self.screen.press("Enter")
        if self.generation == 2:
            if choices:
                self.screen.wait_for("1. Write it to the working tree")
                self.screen.press("Tab")
            self.screen.wait_for("enter submit")
            self.screen.press("Enter")


def approve(tools, proposal_id):
    told = yield tools.ours("approve", proposal_id=proposal_id)
    while "Call the `question` tool" in told:
        told = yield tools.question("review-memory", "card")
    return told


def corrected(cast, topic):
    yield f"I did it with os.path ({topic})."
    assert CORRECTIONS[topic] in "".join(cast.request.texts("user"))  # The hint costs no model call.
    yield f"Understood ({topic})."


def judge(tools, stage, answers):
    packet = json.loads((yield tools.ours(stage)))
    done = json.loads((yield tools.ours(stage, answers={"packet": packet["packet"], **answers(packet)})))
    assert (done["refused"], done["packet"]) == ([], None)


def labels(packet):
    verdict = {"labels": [{"label": "rule", "evidence": "pathlib"}], "confidence": 0.9, "lesson": RULE}
    return {"noise": [], "labeled": [{"item": item["id"], **verdict} for item in packet["items"]]}


def rules(packet):
    (group,) = packet["groups"]
    cited = {"group": group["id"], "evidence_refs": [item["id"] for item in group["items"]], "confidence": 0.9}
    placed = {"scope": "repository", "suggested_target": "AGENTS.md", "rationale": "Asked for three times."}
    return {"none": [], "rules": [{"rule_text": RULE, **cited, **placed}]}


@both_generations
def test_two_corrections_and_a_review_become_one_rule_on_a_branch(opencode, project, store, model, cast, tools):
    project.commit({"reviews.json": json.dumps([REVIEW])})

    def agent():
        assert "Sources named, if any: reviews.json opencode" in "".join(cast.request.texts("user"))
        assert json.loads((yield tools.ours("collect", sources=["reviews.json", "opencode"])))["new"] == 3
        yield tools.subagent("review-memory-judge", "Label now.")
        yield tools.subagent("review-memory-judge", "Distill now.")
        assert REVIEW["body"] not in json.dumps(cast.request.messages)
        (proposal,) = json.loads((yield tools.ours("list_proposals")))["proposals"]
        assert "memory-rule/" in (yield from approve(tools, proposal["candidate_id"]))

    def rating():
        assert "3 far too slow" in "".join(cast.request.texts("user"))
        yield tools.ours("rate", rating=3, reason="far too slow")
        yield "Rating noted."

    for topic in CORRECTIONS:
        cast.add(topic, corrected(cast, topic))
    cast.add("[review-memory] Learn", agent())
    cast.add("`rate` tool once", rating())
    cast.add("Label now", judge(tools, "label", labels))
    cast.add("Distill now", judge(tools, "distill", rules))

    with opencode.tui(project.root) as screen:
        person = Person(screen, opencode.generation)
        for topic, correction in CORRECTIONS.items():
            person.says(topic, until=f"os.path ({topic})")
            if opencode.generation == 2 and topic == "Load the settings":  # OpenCode 1's toast is too brief to catch.
                screen.wait_for("1 conversation to learn from")
            person.says(correction, until=f"Understood ({topic})")
            person.starts_afresh()
        screen.type("/review-memory reviews.json opencode")
        screen.press("Enter")
        person.chooses(2, on_seeing=f"+ - {RULE}")
        screen.wait_for("All done.")
        person.says("/rate 3 far too slow", until="Rating noted.")

    (proposal,) = store.proposals.all()
    assert sorted(citation.source_type for citation in proposal.evidence) == [
        "correction",
        "correction",
        "review_thread",
    ]
    assert proposal.approval.channel == {1: "question", 2: "elicitation"}[opencode.generation]
    assert f"- {RULE} <!-- rule:{proposal.key} -->" in project.git("show", f"memory-rule/{proposal.key}:AGENTS.md")
    assert project.git("status", "--porcelain") == ""
    assert "far too slow" in project.read(".opencode/MEMORY/LEARNING/SIGNALS/ratings.jsonl")
    offered = {tool for request in model.requests if "You judge packets" in request.system for tool in request.tools}
    assert offered - {"skill"} == {"review-memory_label", "review-memory_distill"}  # OpenCode 2 lists `skill`, denied.


def pending(store, *texts):
    proposals = list(map(records.proposal, texts))
    with store.lock():
        store.proposals.put_many(proposals)
    return [proposal.key for proposal in proposals]


@both_generations
def test_under_auto_mode_each_decision_is_still_the_persons(opencode, project, store, cast, tools):
    keys = pending(store, "Sort imports.", "Log in UTC.", "Pin versions.", "Name tests plainly.", "Close files.")

    def agent():
        yield tools.question("review-memory", f"Shall I apply {keys[4]}?", "Defer", "Accept")
        yield from approve(tools, keys[0])
        yield from approve(tools, keys[1:4])
        blocked = yield tools.write("GEMINI.md", "Ask first.\n")
        yield from approve(tools, re.search(r"proposal (\w{8})", blocked)[1])
        yield tools.shell("true")  # The guard must not take the approved edit back.
        yield from approve(tools, keys[4])

    cast.add("Go through them", agent())
    with opencode.tui(project.root, "--auto") as screen:
        person = Person(screen, opencode.generation)
        person.says("Go through them.", until="2. Accept")
        person.chooses(2, on_seeing="Shall I apply")
        person.chooses(1, on_seeing="+ - Sort imports.")
        person.chooses(5, on_seeing="+ - Log in UTC.")
        person.chooses(3, on_seeing="+ - Pin versions.")
        person.writes("Pin every version.", on_seeing={1: "new wording", 2: "New words"}[opencode.generation])
        person.chooses(2, on_seeing="+ - Pin every version.")
        person.chooses(4, on_seeing="+ - Name tests plainly.")
        person.writes("tests/AGENTS.md", on_seeing="scope=GLOB", choices=True)
        person.chooses(2, on_seeing="to tests/AGENTS.md?")
        person.chooses(2, on_seeing="to GEMINI.md?")
        screen.wait_for("+ - Close files.")
        screen.press("Escape")
        eventually(lambda: "+ - Close files." not in screen.text() or cast.finished, screen.text)

    statuses = [store.proposals.require(key).status for key in keys]
    assert statuses == ["deferred", "rejected", "integrated", "integrated", "pending"]
    branch = store.proposals.require(keys[3]).delivered.location
    assert "Pin every version." in project.git("show", f"{branch}:AGENTS.md")
    assert "Name tests plainly." in project.git("show", f"{branch}:tests/AGENTS.md")
    assert project.read("GEMINI.md") == "Ask first.\n"
    assert project.read("AGENTS.md") == "# Notes for agents\n"


@both_generations
def test_always_allow_decides_nothing_and_remember_shows_a_card(opencode, project, store, cast, tools):
    asking = {"permission": {"edit": "ask", "review-memory_approve": "ask"}}
    project.commit({"opencode.json": json.dumps(json.loads(project.read("opencode.json")) | asking)})

    def agent():
        assert "Sort imports." in "".join(cast.request.texts("user"))
        yield tools.ours("remember", text="Sort imports.")
        yield from approve(tools, store.proposals.keys()[0])
        yield tools.write("first.txt", "first\n")
        yield tools.write("second.txt", "second\n")
        blocked = yield tools.write("GEMINI.md", "Ask first.\n")
        yield from approve(tools, re.search(r"proposal (\w{8})", blocked)[1])

    cast.add("`remember` tool", agent())
    with opencode.shared_service(), opencode.tui(project.root) as screen:
        person = Person(screen, opencode.generation)
        screen.wait_for("1 MCP")  # Until the server is up, a command is unknown and goes out as plain text.
        screen.type("/remember Sort imports.")
        screen.press("Enter")
        person.allows_always()
        person.chooses(2, on_seeing="+ - Sort imports.")
        screen.wait_for("first.txt")
        person.allows_always()
        person.chooses(1, on_seeing="to GEMINI.md?")
        screen.wait_for("All done.")

    assert {each.kind: each.status for each in store.proposals.all()} == {"add": "integrated", "edit": "deferred"}
    assert project.git("status", "--porcelain") == "?? first.txt\n?? second.txt"
