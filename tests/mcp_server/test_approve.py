import anyio
import pytest
from mcp import Client
from mcp_types import ElicitResult, Implementation

from review_memory.mcp_server import approve
from review_memory.mcp_server.server import build_server
from tests.support import records

pytestmark = pytest.mark.anyio


class Person:
    """Gives these replies in turn, and remembers the forms."""

    def __init__(self, *replies):
        self.replies, self.forms = list(replies), []

    async def __call__(self, _context, form):
        self.forms.append(form)
        reply = self.replies.pop(0)
        return reply if isinstance(reply, ElicitResult) else ElicitResult(action="accept", content=reply)


@pytest.fixture
def pending(store):
    store.proposals.put(records.proposal())
    return records.proposal().key


async def call_approve(client, name, **extra):
    async with client:
        result = await client.call_tool("approve", {"proposal_id": name, **extra})
    assert not result.is_error, result.content
    return result.structured_content


async def test_a_persons_accept_puts_the_rule_on_a_branch(connect, clone, store, pending):
    person = Person({"decision": "accept"})
    result = await call_approve(connect(elicitation_callback=person), pending)
    assert result["outcome"] == "integrated"
    assert f"<!-- rule:{pending} -->" in clone.git("show", f"memory-rule/{pending}:AGENTS.md")
    assert store.proposals.require(pending).approval.channel == "elicitation"
    [form] = person.forms
    assert form.requested_schema["required"] == ["decision"]
    assert form.requested_schema["properties"]["decision"]["enum"] == ["defer", "accept", "edit", "retarget", "reject"]
    assert "+ - Use `pathlib` instead of `os.path`." in form.message


async def test_new_words_and_a_new_target_each_need_a_second_card(connect, clone, pending):
    person = Person(
        *({"decision": "edit"}, {"text": "Prefer `pathlib`."}),
        *({"decision": "retarget"}, {"text": "delivery=mail"}, {"text": "CLAUDE.md delivery=working-tree"}),
        {"decision": "accept"},
    )
    assert (await call_approve(connect(elicitation_callback=person), pending))["outcome"] == "integrated"
    assert "delivery: Input should be" in person.forms[4].message
    assert "Add a rule to CLAUDE.md" in person.forms[5].message
    assert "Prefer `pathlib`." in clone.read("CLAUDE.md")


@pytest.mark.parametrize(("decision", "status"), [("reject", "rejected"), ("defer", "deferred")])
async def test_the_other_decisions_are_recorded(connect, store, pending, decision, status):
    result = await call_approve(connect(elicitation_callback=Person({"decision": decision})), pending)
    assert result["outcome"] == store.proposals.require(pending).status == status


@pytest.mark.parametrize(("decision", "kept"), [("reject", "too vague"), ("defer", "")])
async def test_only_a_rejection_keeps_the_forms_reason(connect, store, pending, decision, kept):
    person = Person({"decision": decision, "reason": "too vague"})
    await call_approve(connect(elicitation_callback=person), pending)
    assert list(person.forms[0].requested_schema["properties"]) == ["decision", "reason"]
    assert (store.proposals.require(pending).rejected_because or "") == kept


async def test_a_form_that_one_key_answers_keeps_its_single_field(connect, pending):
    person = Person({"decision": "defer"})
    opencode = Implementation(name="opencode", version="2")
    await call_approve(connect(elicitation_callback=person, client_info=opencode), pending)
    assert list(person.forms[0].requested_schema["properties"]) == ["decision"]


@pytest.mark.parametrize(
    "reply",
    [
        ElicitResult(action="cancel"),
        ElicitResult(action="decline", content={"decision": "accept"}),
        {},
        {"decision": "yes"},
    ],
)
async def test_anything_short_of_a_decision_changes_nothing(connect, store, pending, reply):
    assert (await call_approve(connect(elicitation_callback=Person(reply)), pending))["outcome"] == "needs_human"
    assert store.proposals.require(pending) == records.proposal()


async def test_no_argument_stands_in_for_a_person(connect, store, pending):
    result = await call_approve(connect(), pending, decision="accept", confirmed=True)
    assert (result["outcome"], result["command"]) == ("needs_human", f"review-memory review {pending}")
    assert store.proposals.require(pending) == records.proposal()


async def test_a_client_that_never_answers_does_not_hang_the_call(clone, store, pending, monkeypatch):
    async def silent(_context, _form):
        await anyio.sleep_forever()

    monkeypatch.setattr(approve, "ANSWER_SECONDS", 0.05)
    result = await call_approve(Client(build_server(clone.root), mode="legacy", elicitation_callback=silent), pending)
    assert result["outcome"] == "needs_human"
    assert store.proposals.require(pending) == records.proposal()


async def test_an_answer_sent_before_any_card_or_sent_twice_does_not_count(clone, store, pending):
    def reply(decision):
        return {"card": ElicitResult(action="accept", content={"decision": decision})}

    async with Client(build_server(clone.root), elicitation_callback=Person()) as client:

        async def call(**turn):
            return await client.session.call_tool(
                "approve", {"proposal_id": pending}, allow_input_required=True, **turn
            )

        state = (await call(input_responses=reply("accept"))).request_state
        assert store.proposals.require(pending).status == "pending"
        await call(input_responses=reply("defer"), request_state=state)
        replayed = await call(input_responses=reply("accept"), request_state=state)
    assert replayed.structured_content["outcome"] == "expired"
    assert store.proposals.require(pending).status == "deferred"


def several(store, count):
    made = [records.proposal(f"Keep convention number {number}.") for number in range(count)]
    store.proposals.put_many(made)
    return [each.key for each in made]


async def test_each_of_a_list_needs_its_own_answer_and_a_dismissal_ends_it(connect, store):
    names = several(store, 4)
    person = Person({"decision": "accept"}, {"decision": "reject"}, ElicitResult(action="cancel"))
    results = (await call_approve(connect(elicitation_callback=person), names))["results"]
    assert [each["outcome"] for each in results] == ["integrated", "rejected", "needs_human", "needs_human"]
    assert results[3]["command"] == f"review-memory review {names[2]} {names[3]}"
    assert [store.proposals.require(name).status for name in names] == ["integrated", "rejected", "pending", "pending"]


async def test_a_list_longer_than_the_clients_rounds_still_reports_what_was_decided(clone, store):
    client = Client(build_server(clone.root), elicitation_callback=Person(*[{"decision": "defer"}] * 10))
    results = (await call_approve(client, several(store, 11)))["results"]
    assert [each["outcome"] for each in results] == ["deferred"] * 10 + ["needs_human"]


async def test_a_chosen_retarget_and_the_import_that_follows_each_get_a_card(connect, clone, pending):
    clone.commit({"CLAUDE.md": "# Claude\n"})
    retarget = ({"decision": "retarget"}, {"choice": "Write it to the working tree"})
    person = Person(*retarget, {"decision": "accept"}, {"decision": "accept"})
    result = await call_approve(connect(elicitation_callback=person), pending)
    assert (result["proposal_id"], len(result["results"])) == (pending, 2)
    assert next(iter(person.forms[1].requested_schema["properties"])) == "text"
    assert clone.read("CLAUDE.md").startswith("@AGENTS.md\n")
