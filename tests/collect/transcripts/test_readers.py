import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from review_memory.collect.transcripts import claude, codex, opencode
from review_memory.collect.transcripts.conversation import Text, tool_call
from review_memory.collect.transcripts.files import format_of, is_transcript
from tests.support.conversations import Script, corrected, export, ran, save

AT = "2026-05-28T20:30:00Z"
JUNK = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(["type", "text", "id"]), inner),
    max_leaves=3,
)


def said(conversation):
    users = (message for message in conversation.messages if message.role == "user")
    return [part.text for message in users for part in message.parts if isinstance(part, Text)]


def appended(path, *entries):
    with path.open("a", encoding="utf-8") as file:
        file.writelines(json.dumps({"timestamp": AT} | entry) + "\n" for entry in entries)
    return path


def spoiled(data, value):
    """The value with one place in it replaced by junk."""
    if not isinstance(value, dict | list) or not value or data.draw(st.integers(0, 4)) == 0:
        return data.draw(JUNK)
    copy, key = value.copy(), data.draw(st.sampled_from(list(value) if isinstance(value, dict) else range(len(value))))
    copy[key] = spoiled(data, value[key])
    return copy


@pytest.mark.parametrize("form", ["claude", "codex", "export"])
@given(data=st.data())
def test_a_record_of_any_shape_costs_no_other_record(home, form, data):
    script = Script("ses_1", "/repo", [ran("make", exit=2), *corrected("Use pathlib.")])
    if form == "export":
        whole = export(script)
        whole["messages"].insert(0, spoiled(data, data.draw(st.sampled_from(whole["messages"]))))
        conversation = opencode.read_export(whole)
    else:
        path = save(home, form, script)
        lines = path.read_text(encoding="utf-8").splitlines()
        lines.insert(1, json.dumps(spoiled(data, json.loads(data.draw(st.sampled_from(lines))))))
        path.write_text("\n".join(lines), encoding="utf-8")
        conversation = {"claude": claude, "codex": codex}[form].read_log(path)
    assert said(conversation)[-1] == "Use pathlib."


def test_claude_keeps_queued_words_and_drops_what_no_person_sent(home):
    def user(text, **fields):
        return {"type": "user", "sessionId": "s", "message": {"content": text}} | fields

    path = appended(
        save(home, "claude", Script("s", "/repo")),
        user("An expanded command.", isMeta=True),
        user("A task finished.", origin={"kind": "task-notification"}),
        user("[Request interrupted by user]"),
        user("A subagent's prompt.", isSidechain=True),
        user("Half an emoji \ud83d"),
        {"type": "attachment", "attachment": {"type": "queued_command", "prompt": "Not that file."}},
    )
    assert said(claude.read_log(path)) == ["Half an emoji ", "Not that file."]


def test_codex_counts_a_message_once_however_it_was_logged(home):
    def event(**payload):
        return {"type": "event_msg", "payload": payload}

    def newer(text):
        return event(type="item_completed", item={"type": "UserMessage", "content": [{"type": "text", "text": text}]})

    path = appended(
        save(home, "codex", Script("s", "/repo")),
        {"type": "response_item", "payload": {"type": "message", "role": "user", "content": [{"text": "Injected."}]}},
        event(type="user_message", message="Both ways."),
        newer("Both ways."),
        newer("# Context from my IDE setup:\nopen.py\n## My request for Codex:Newer only."),
    )
    assert said(codex.read_log(path)) == ["Both ways.", "Newer only."]


def test_a_codex_fork_keeps_its_messages_keys_although_their_times_change(home):
    path = save(home, "codex", Script("s", "/repo", corrected("Use pathlib.")))
    copied = [json.loads(line) | {"timestamp": AT} for line in path.read_text(encoding="utf-8").splitlines()]
    header = {"type": "session_meta", "payload": {"id": "fork", "forked_from_id": "s"}}
    original, fork = codex.read_log(path), codex.read_log(appended(home / "fork.jsonl", header, *copied))
    assert (fork.id, fork.forked_from) == ("fork", "s")
    assert [each.key("s") for each in fork.messages] == [each.key("s") for each in original.messages]


def test_the_quotes_that_opencode_run_adds_are_removed():
    steps = corrected('"Say \\"no\\" more"', '"a" is not "b"')
    assert said(opencode.read_export(export(Script("ses_1", "/", steps))))[1:] == ['Say "no" more', '"a" is not "b"']


def test_a_patch_is_an_edit_even_when_a_shell_applies_it():
    patch = "*** Begin Patch\n*** Update File: a.py\n*** Move to: b.py\n+x\n*** End Patch"
    call = tool_call("shell", {"command": ["bash", "-lc", f"apply_patch <<E\n{patch}\nE"]})
    assert (call.paths, call.command) == (("a.py", "b.py"), "")
    assert tool_call("shell", {"command": ["zsh", "-lc", "ls -a"]}).command == "ls -a"


def test_a_review_comment_that_quotes_a_transcript_is_not_one(home):
    transcript = save(home, "codex", Script("s", "/repo", corrected("No.")))
    (home / "comment.json").write_text(json.dumps({"type": "x", "body": transcript.read_text("utf-8")}), "utf-8")
    assert (format_of(transcript), format_of(home / "comment.json")) == ("codex", None)


def test_no_real_review_export_is_taken_for_a_transcript(corpus):
    assert [path for path in (corpus / "exports").rglob("*") if is_transcript(path)] == []
