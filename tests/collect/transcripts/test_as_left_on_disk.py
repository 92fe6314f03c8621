"""Logs that were compressed, torn by a crash, or written by Codex's scripts."""

import gzip
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from review_memory.clients.claude import answer_hook
from review_memory.collect.transcripts import codex
from review_memory.collect.transcripts.conversation import UNREADABLE, records, zstd
from review_memory.memory.intake import collect
from tests.support.conversations import Script, corrected, save

AT = "2026-05-28T20:30:00Z"
SAID = ["No, we use pathlib here.", "And keep money in cents."]
both_clients = pytest.mark.parametrize("client", ["claude", "codex"])


def log_of(store, home, client):
    return save(home, client, Script("ses_1", store.repo.root, corrected(*SAID)))


def typed(store):
    return {comment.text for item in store.items.all() for comment in item.comments if comment.role == "person"}


@pytest.mark.parametrize(("suffix", "compress"), [(".zst", zstd.compress), (".gz", gzip.compress)])
@pytest.mark.parametrize("named", [False, True])
def test_a_compressed_log_gives_the_same_items(store, home, suffix, compress, named):
    log = log_of(store, home, "codex")
    packed = log.with_name(log.name + suffix)
    content = log.read_bytes()
    packed.write_bytes(compress(content))
    log.unlink()
    assert collect(store, [str(packed) if named else "codex"]).new == 2
    log.write_bytes(content)
    assert collect(store, ["codex"]).new == 0


@pytest.mark.parametrize("named", [False, True])
def test_a_compressed_log_that_is_cut_short_keeps_its_whole_records(store, home, named):
    log = log_of(store, home, "codex")
    packed = log.rename(log.with_name(f"{log.name}.zst"))
    packed.write_bytes(zstd.compress(packed.read_bytes()) + zstd.compress(b'{"type": "more"}\n' * 50)[:-9])
    assert collect(store, [str(packed) if named else "codex"]).skipped == {UNREADABLE: 1}
    assert typed(store) == set(SAID)


@both_clients
@pytest.mark.parametrize("named", [False, True])
@pytest.mark.parametrize(
    ("before_each", "ending"),
    [(b"\0" * 300, b"\n"), (b'{"type":"user","message":{"content":"ha', b"\n"), (b"", b""), (b'lost"}}\n', b"\r\n")],
    ids=["zeros", "stumps", "no line ends", "tails"],
)
def test_whole_records_are_recovered_from_between_damage(store, home, client, named, before_each, ending):
    log = log_of(store, home, client)
    log.write_bytes(b"".join(before_each + line + ending for line in log.read_bytes().splitlines()))
    collected = collect(store, [str(log) if named else client])
    assert typed(store) == set(SAID)
    assert (UNREADABLE in collected.skipped) == (b'"' in before_each)


@given(data=st.data())
def test_a_tear_anywhere_costs_only_the_torn_record(tmp_path, data):
    inner = {"type": "user", "timestamp": AT, "message": {"content": 'A subagent\'s {"prompt"}'}}
    torn = json.dumps({"type": "progress", "data": [inner, {"message": inner}], "timestamp": AT})
    stump = torn[: data.draw(st.integers(1, len(torn) - 1))]
    whole = {"type": "user", "timestamp": AT, "message": {"content": "Use pathlib."}}
    (tmp_path / "log.jsonl").write_text(f"{stump}{json.dumps(whole)}\n", encoding="utf-8")
    assert list(records(tmp_path / "log.jsonl")) == [None, whole]


def test_a_log_that_cannot_be_placed_is_named(store, home):
    log = log_of(store, home, "codex")
    log.write_bytes(log.read_bytes()[30:])
    assert collect(store, ["codex"]).new == 0
    assert [log.name in warning for warning in store.warnings] == [True]


def test_codex_words_survive_the_loss_of_the_screens_copy(store, home):
    log = log_of(store, home, "codex")
    log.write_bytes(log.read_bytes()[:-20])
    collect(store, ["codex"])
    assert typed(store) == set(SAID)


def test_a_conversation_that_the_hook_saw_outlives_its_worktree(clone, store, home, tmp_path):
    linked = tmp_path / "linked"
    clone.git("worktree", "add", "-q", linked)
    save(home, "claude", Script("ses_1", linked, corrected(*SAID)))
    save(home, "claude", Script("ses_2", tmp_path / "another project", corrected("Not ours.")))
    answer_hook(json.dumps({"hook_event_name": "Stop", "session_id": "ses_1", "cwd": str(linked)}).encode(), linked)
    clone.git("worktree", "remove", linked)
    collect(store, ["claude"])
    assert typed(store) == set(SAID)


def completed(kind, **item):
    return "event_msg", {"type": "item_completed", "item": {"type": kind, **item}}


def ran(command, exit_code, **fields):
    return completed("CommandExecution", command=["/bin/bash", "-lc", command], exit_code=exit_code, **fields)


def test_commands_and_edits_inside_exec_count_once(store, tmp_path):
    patch = "*** Begin Patch\n*** Update File: a.py\n+import os\n*** End Patch"
    script = {"type": "custom_tool_call", "name": "exec", "call_id": "c1", "input": f"tools.apply_patch(`{patch}`)"}
    direct = {"type": "function_call", "name": "shell", "call_id": "c2", "arguments": '{"command": "make docs"}'}
    entries = [
        ("session_meta", {"id": "s", "cwd": str(store.repo.root)}),
        ("response_item", {"type": "additional_tools"}),
        ("response_item", script),
        ran("make test", 2, id="exec-1"),
        completed("FileChange", changes={"a.py": {"type": "update", "unified_diff": "@@\n-x\n+import os\n"}}),
        ran("make test", 0, id="exec-2"),
        ran("make clean", None, status="declined"),
        ran("history", 0, source="user_shell"),
        ("response_item", direct),
        ran("make docs", 0, id="c2"),
    ]
    log = tmp_path / "rollout.jsonl"
    lines = [json.dumps({"timestamp": AT, "type": kind, "payload": payload}) for kind, payload in entries]
    log.write_text("\n".join(lines), encoding="utf-8")
    assert [(call.command or call.change, call.outcome) for call in codex.read_log(log).calls[1:]] == [
        ("make test", "failed"),
        ("import os", "ok"),
        ("make test", "ok"),
        ("make clean", "refused"),
        ("make docs", "unfinished"),
    ]
    assert collect(store, [str(log)]).skipped == {}
    [item] = store.items.all()
    assert (item.source_type, item.raw_text.count("Edited a.py")) == ("failure", 1)
