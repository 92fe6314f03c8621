import json

from review_memory.collect.conversations import collect_conversations
from review_memory.collect.transcripts import files, gemini
from review_memory.collect.transcripts.conversation import UNREADABLE, Text


def message(number, kind, content, **more):
    return {"id": f"m{number}", "timestamp": f"2026-01-05T10:00:0{number}Z", "type": kind, "content": content, **more}


def command(status, output=""):
    result = [{"functionResponse": {"response": {"output": output}}}]
    return [{"name": "run_shell_command", "args": {"command": "make"}, "status": status, "result": result}]


ENTRIES = [
    {"sessionId": "s1", "projectHash": "ab", "kind": "main"},
    message(0, "user", [{"text": "<session_context>\nToday"}]),
    message(1, "user", [{"text": "Load the settings."}]),
    message(2, "gemini", "", toolCalls=command("scheduled")),
    message(2, "gemini", "", toolCalls=command("success", "Output: no\nExit Code: 2")),
    message(3, "user", [{"functionResponse": {}}]),
    {"$patch": {"updates": []}},
    message(4, "gemini", "I used os.path."),
    message(5, "user", [{"text": "No, use pathlib."}, {"text": "\n--- Content from referenced files ---\nsecret"}]),
    message(6, "info", "Update available"),
    {"$rewindTo": "m5"},
    {"id": "m7", "type": "user"},
]


def write_log(home, project, root):
    log = home / ".gemini/tmp" / project / "chats/session-1.jsonl"
    log.parent.mkdir(parents=True)
    (log.parent.parent / ".project_root").write_text(str(root), encoding="utf-8")
    log.write_text("\n".join(map(json.dumps, ENTRIES)) + '\n{"id": "torn', encoding="utf-8")
    return log


def test_only_typed_words_and_each_messages_last_state_are_read(home, clone):
    log = write_log(home, "repo", clone.root)
    read = gemini.read_log(log)
    typed = [each.parts for each in read.messages if each.role == "user"]
    assert typed == [[Text("Load the settings.")], [Text("No, use pathlib.")]]
    assert [(call.command, call.outcome, call.exit_code) for call in read.calls] == [("make", "failed", 2)]
    assert (files.format_of(log), read.id, read.skipped) == ("gemini", "s1", {UNREADABLE: 2})


def test_only_this_repositorys_conversations_are_collected(home, clone, store, tmp_path):
    write_log(home, "other", tmp_path)
    assert collect_conversations(store, "gemini").new == 0
    write_log(home, "repo", clone.root)
    assert collect_conversations(store, "gemini").new == 1


def test_a_log_is_not_taken_for_claude_codes_when_its_keys_were_sorted(tmp_path):
    log = tmp_path / "session-1.jsonl"
    log.write_text("\n".join(json.dumps(entry, sort_keys=True) for entry in ENTRIES), encoding="utf-8")
    assert files.format_of(log) == "gemini"
