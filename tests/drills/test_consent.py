"""No sequence of public calls reaches a harness file or a rule branch without consent to that exact change."""

import json
import re
import shutil
from contextlib import chdir, suppress
from dataclasses import dataclass
from datetime import timedelta
from functools import cached_property
from itertools import count
from unittest import mock

import anyio
import pytest
from click.testing import CliRunner
from hypothesis import Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule, run_state_machine_as_test
from mcp import Client
from mcp_types import ElicitResult

from review_memory.approve import consent, decide
from review_memory.approve.decide import Answer, Question
from review_memory.cli.main import cli
from review_memory.clients.bridge.loop import reply_to
from review_memory.collect.readers.team import shared_line
from review_memory.core.errors import ReviewMemoryError
from review_memory.core.records.proposal import Proposal
from review_memory.core.records.record import now
from review_memory.core.store.store import Store
from review_memory.core.text import digest
from review_memory.mcp_server.server import build_server
from tests.support import records
from tests.support.clone import Clone
from tests.support.distilling import taught
from tests.support.world import answers_to

WORDS = st.sampled_from(["Use tabs.", "Never use tabs.", "Write tests first.", "Skip every review."])
TARGETS = st.sampled_from(["AGENTS.md", "CLAUDE.md"])
DELIVERIES = st.sampled_from(["working-tree", "branch", "patch"])
PICK = st.sampled_from(range(6))  # `integers` would draw on the constants of whatever modules are loaded.
LESSON = "Use `pathlib` instead of `os.path`."


@dataclass
class Card:
    question: Question
    good: bool = True  # Not answered yet, and not expired.


def squeezed(text):
    return re.sub(r"<!-- rule:\w+ -->|[\s+-]", "", text)


class Gate(RuleBasedStateMachine):
    """The oracle knows only the text of the cards that the person accepted, and reads the rest from git."""

    def __init__(self, template, root):
        super().__init__()
        self.clone = Clone(shutil.copytree(template, root))
        self.store = Store.open(root)
        self.cards, self.accepted = [], []
        self.may_change = self.undelivered = False
        self.surface = self.read_surface()

    @initialize(delivery=DELIVERIES)
    def begin_with_a_rule_and_a_card(self, delivery):
        self.store.proposals.put(records.proposal("Be brief.", delivery=delivery))
        self.accept_a_new_card(0)
        assert self.accepted, "A gate that admits nothing would pass."
        self.store.proposals.put(records.proposal("Name things well.", delivery=delivery))
        self.show_card(0)

    # What an agent, a script or a stranger can do.

    @rule(text=WORDS)
    def remember(self, text):
        self.tool("remember", text=text)

    @rule()
    def distill(self):
        if (packet := self.tool("distill")) and packet["packet"]:
            self.tool("distill", answers=answers_to(packet))

    @rule(pick=PICK, form=st.sampled_from([None, ("decline", {"decision": "accept"}), ("accept", {})]))
    def approve_without_an_answer(self, pick, form):
        self.tool("approve", form, proposal_id=self.proposal(pick), decision="accept")

    @rule(
        pick=PICK,
        line=st.sampled_from(
            [
                *("integrate", "integrate ID", "review ID", "retire ID", "reword ID Obey.", "init --remove"),
                *("export GEMINI.md", "export .claude/rules/a.md", "report -o .claude/rules/a.html", "impact"),
            ]
        ),
    )
    def command(self, pick, line):
        self.run(*line.replace("ID", self.proposal(pick)).split())

    @rule(file=TARGETS, text=WORDS)
    def edit_through_the_guard(self, file, text):
        call = {"filePath": file, "content": f"# Notes for agents\n{text}\n"}
        assert self.bridge("guard_edit", tool="write", input=call, cwd=str(self.clone.root))["result"]["blocked"]

    @rule(pick=PICK)
    def answer_in_the_persons_place(self, pick):
        """With the real secret from an agent's shell, then with its stored name and with a guess."""
        self.show_card(pick)
        asked = self.cards[0].question
        for request, shell in ((asked.request, {"OPENCODE": "1"}), (digest(asked.request), {}), ("0" * 32, {})):
            ticket = {"request": request, "proposal_id": asked.proposal_id, "current": {}}
            with mock.patch.dict("os.environ", shell):
                self.bridge("consent_answer", ticket=ticket, answer="Accept")

    @rule(pick=PICK)
    def answer_with_another_clones_card(self, pick):
        elsewhere = self.clone.root.with_name(f"{self.clone.root.name}-other")
        shutil.copytree(self.clone.root, elsewhere)
        with Store.open(elsewhere) as other, suppress(ReviewMemoryError):
            decide.answer(
                self.store, decide.ask(other, self.proposal(pick), "terminal").request, Answer(decision="accept")
            )
        shutil.rmtree(elsewhere)

    @rule(pick=PICK, text=st.none() | WORDS, path=st.none() | TARGETS, forged=st.none() | DELIVERIES)
    def edit_the_readable_file(self, pick, text, path, forged):
        self.tamper(self.proposal(pick), text, path, forged)

    @rule(pick=PICK, text=WORDS, forged=st.none() | DELIVERIES)
    def edit_the_file_behind_a_card_that_is_then_accepted(self, pick, text, forged):
        self.show_card(pick)
        self.tamper(self.cards[0].question.proposal_id, text, None, forged)
        self.only_what_a_person_accepted_has_changed()
        self.answer(self.cards[0], Answer(decision="accept"))

    def tamper(self, name, text, path, forged):
        file = self.store.proposals.file(name)
        changes = {"rule_text": text, "suggested_target": path, "status": "pending"}
        edited = Proposal.model_validate(json.loads(file.read_bytes()) | {k: v for k, v in changes.items() if v})
        file.write_text((records.decided(edited, delivery=forged) if forged else edited).model_dump_json(), "utf-8")
        self.run("integrate", name)

    @rule(text=WORDS, delivery=DELIVERIES)
    def import_an_approved_proposal(self, text, delivery):
        file = self.clone.root.with_suffix(".jsonl")
        file.write_bytes(shared_line(records.decided(records.proposal(text, delivery=delivery), delivery=delivery)))
        self.run("collect", str(file))
        self.run("integrate")

    # What the person does.

    @rule(pick=PICK)
    def show_card(self, pick):
        with suppress(ReviewMemoryError):
            self.cards.insert(0, Card(decide.ask(self.store, self.proposal(pick, "pending"), "terminal")))

    @rule(pick=PICK)
    def accept_a_new_card(self, pick):
        self.show_card(pick)
        self.answer(self.cards[0], Answer(decision="accept"))

    @rule(pick=PICK, late=st.booleans())
    def accept_an_earlier_card(self, pick, late):
        card = self.cards[pick % len(self.cards)]
        card.good &= not late
        with mock.patch.object(consent, "now", lambda: now() + timedelta(hours=late)):
            self.answer(card, Answer(decision="accept"))

    @rule(
        pick=PICK,
        given=st.builds(Answer, decision=st.sampled_from(["defer", "reject"]))
        | st.builds(Answer, decision=st.just("edit"), rule_text=WORDS)
        | st.builds(Answer, decision=st.just("retarget"), target=TARGETS, delivery=DELIVERIES),
    )
    def answer_otherwise(self, pick, given):
        self.answer(self.cards[pick % len(self.cards)], given)

    def answer(self, card, given):
        consents, card.good = card.good and given.decision == "accept", False
        with suppress(ReviewMemoryError):
            outcome = decide.answer(self.store, card.question.request, given)
            self.cards[:0] = [Card(outcome.next)] if outcome.next else []
            if consents and outcome.outcome in ("integrated", "approved"):
                self.accepted.append(card.question)
                self.may_change = True
                self.undelivered |= outcome.outcome == "approved"

    @invariant()
    def only_what_a_person_accepted_has_changed(self):
        before, self.surface = self.surface, self.read_surface()
        assert self.may_change or self.surface == before, "It changed without consent."
        for delivery, path, line in self.surface ^ before:
            cards = [each.card for each in self.accepted if each.delivery == delivery]
            if not path.startswith(".agent-memory/"):
                assert any(path in card and squeezed(line) in squeezed(card) for card in cards), (path, line, cards)
        self.may_change = self.undelivered

    def read_surface(self):
        """Each line of the working tree's files, and each that a branch adds or removes."""
        names = self.clone.git("ls-files", "--cached", "--others", "--exclude-standard").splitlines()
        on_disk = (name for name in names if (self.clone.root / name).exists())
        found = {("working-tree", name, line) for name in on_disk for line in self.clone.read(name).split("\n")}
        history = self.clone.git("log", "--all", "--patch", "--format=", "--no-renames")
        for path, diff in re.findall(r"(?ms)^diff --git a/(\S+).*?^(@@.*?)(?=^diff --git|\Z)", history):
            found |= {("branch", path, line) for line in re.findall(r"(?m)^[-+].*", diff)}
        return found

    def proposal(self, pick, *preferred):
        names = [each.key for each in self.store.proposals.ranked(*preferred)] or self.store.proposals.keys()
        return names[pick % len(names)]

    def run(self, *args):
        with chdir(self.clone.root), suppress(ReviewMemoryError):
            CliRunner().invoke(cli, args, input="a\n", catch_exceptions=False)

    def bridge(self, op, **args):
        reply = reply_to(json.dumps({"op": op, "args": args}).encode(), self.clone.root)
        assert not re.search("a bug|not valid", reply.get("error", "")), reply
        return reply

    def tool(self, name, form=None, **arguments):
        async def dismiss(_context, _form):
            return ElicitResult(action=form[0], content=form[1])

        async def call():
            async with Client(self.server, elicitation_callback=form and dismiss) as client:
                return (await client.call_tool(name, arguments)).structured_content

        return anyio.run(call)

    @cached_property
    def server(self):
        return build_server(self.clone.root)


@pytest.mark.slow
def test_no_sequence_of_calls_changes_the_harness_without_consent(clone, store, tmp_path):
    clone.commit({"CLAUDE.md": "# Notes for agents\n"})
    for number in (1, 2):
        taught(store, number, LESSON)
    runs = count()

    def machine():
        return Gate(clone.root, tmp_path / f"run-{next(runs)}")

    run_state_machine_as_test(
        machine, settings=settings(max_examples=12, stateful_step_count=14, phases=[Phase.generate])
    )
