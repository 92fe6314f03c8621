import io
import json

import pytest

from review_memory.clients.bridge import loop
from review_memory.clients.bridge.loop import reply_to
from tests.support.records import proposal


def test_the_bridge_answers_in_order_and_exits_when_its_input_closes(clone):
    (clone.root / "CLAUDE.md").symlink_to("docs/guide.md")
    edit = {"tool": "write", "input": {"path": "../AGENTS.md", "content": "é"}, "cwd": str(clone.root / "docs")}
    clone.write({"docs/guide.md": "x"})
    asked = [("hello", {}), ("guard_edit", edit), ("shell_before", {"call": "a"}), ("shell_after", {"call": "a"})]
    lines = [json.dumps({"id": number, "op": op, "args": args}) for number, (op, args) in enumerate(asked)]
    replies = [
        json.loads(line) for line in clone.run("bridge", stdin="\n\n".join(lines), cwd="docs").stdout.splitlines()
    ]
    assert [reply["id"] for reply in replies] == [0, 1, 2, 3]
    assert replies[0]["result"]["linked"] == ["docs/guide.md"]
    assert replies[1]["result"]["blocked"]
    assert replies[3]["result"] == {"message": None, "notice": None, "proposals": []}
    assert list(clone.root.glob(".git/review-memory/guard/*.lock")) == []


def test_the_guard_overtakes_a_request_that_waits_for_the_stores_lock(clone, store, monkeypatch):
    monkeypatch.setattr(loop, "_STUCK_SECONDS", 0)
    store.proposals.put(proposal(candidate_id="a"))
    replies = io.BytesIO()
    asked = [("consent_ask", {"proposal_id": "a"}), ("shell_before", {"call": "a"}), ("shell_after", {"call": "a"})]

    def requests():
        with store.lock():
            yield from (json.dumps({"id": op, "op": op, "args": args}).encode() for op, args in asked)

    loop.serve(requests(), replies, clone.root)
    answered = [json.loads(line)["id"] for line in replies.getvalue().splitlines()]
    assert answered == ["shell_before", "shell_after", "consent_ask"]


@pytest.mark.parametrize(
    ("line", "words"),
    [
        (b"{", "not one line"),
        (b"\xff", "not one line"),
        (b"[]", "not valid"),
        (b'{"id": 1, "op": "os:system"}', "no operation"),
        (b'{"id": 1, "op": "shell_after"}', "call"),
        (b'{"id": 1, "op": "shell_after", "args": {"call": []}}', "call"),
    ],
)
def test_a_bad_request_gets_an_error_that_names_the_problem(clone, line, words):
    assert words in reply_to(line, clone.root)["error"]


def test_outside_a_repository_nothing_is_written(tmp_path):
    reply = reply_to(b'{"id": 7, "op": "shell_before", "args": {"call": "a"}}', tmp_path)
    assert (reply["id"], list(tmp_path.iterdir())) == (7, [])
    assert "not in a git worktree" in reply["error"]
