"""A check is clean only where it has judged, and says what it could not read, place or load."""

import json
import os
import shutil
import sys

import pytest
from mcp import Client

from review_memory.check.change import Standard
from review_memory.check.git_diff import local_diff
from review_memory.check.patch import read_patch
from review_memory.check.patch_paths import place_patch
from review_memory.cli.check import piped as check_input
from review_memory.cli.check.piped import read_piped
from review_memory.core.errors import UsageError
from review_memory.core.tree import WorkingTree
from review_memory.mcp_server.server import build_server
from review_memory.rules.view import RuleView
from tests.support.checking import MODEL, places, states
from tests.support.rules import admit

AGENT = ("--engine", "agent")


def edit(old, new=None):
    return f"--- {old}\n+++ {new or old}\n@@ -1 +1 @@\n-x = 1\n+x = 2\n"


def creation(name):
    return f"--- /dev/null\n+++ {name}\n@@ -0,0 +1 @@\n+y = 1\n"


def test_a_patch_is_placed_or_said_not_to_be(clone, store):
    clone.commit({"app/db.py": "x = 1\n", "app/same.py": "x = 1\n", "same.py": "x = 1\n", "app/twin.py": "x = 1\n"})
    clone.commit({"twin.py": "other = 0\n", "docs/a.md": "x = 1\n", "app/run.ps1": "x".encode("utf-16")})
    rules = [RuleView("r", "A rule.", ("app/**/*.py", "app/*.ps1"))]
    standard = Standard(WorkingTree(store.repo), rules, store.config)
    cases = [
        (".", edit("a/app/db.py", "b/app/db.py"), "app/db.py"),
        (".", edit("a/../old/app/db.py", "b/../new/app/db.py"), "app/db.py"),
        (".", edit("/tmp/x/app/db.py", "/tmp/y/app/db.py"), "app/db.py"),
        (".", edit("db.orig", f"{clone.root}/app/db.py"), "app/db.py"),
        (".", edit("old\\app\\db.py", "new\\app\\db.py"), "app/db.py"),
        (".", edit("a/shop/app/db.py", "b/shop/app/db.py"), "app/db.py"),
        (".", edit("a/db.py", "b/db.py"), "app/db.py"),
        (".", edit("same.py"), "same.py"),
        (".", edit("app/elsewhere.py"), "app/elsewhere.py"),
        (".", edit("notes.txt"), "notes.txt"),
        (".", creation("b/../new/app/sub/fresh.py"), "app/sub/fresh.py"),
        (".", creation("b/docs/app/fresh.py"), "docs/app/fresh.py"),
        (".", creation("b/lib/fresh.py") + edit("lib/fresh.py"), "lib/fresh.py"),
        ("app", edit("a/db.py", "b/db.py"), "app/db.py"),
        ("app", edit("twin.py"), "app/twin.py"),
        ("app", edit("a/docs/a.md", "b/docs/a.md"), "docs/a.md"),
        ("docs", edit("../app/db.py"), "app/db.py"),
        ("app", edit("same.py"), "unplaced"),
        (".", edit("nowhere/gone.py"), "unplaced"),
        (".", creation("/somewhere/else/fresh.py"), "unplaced"),
        (".", "--- app/run.ps1\n+++ app/run.ps1\n@@ -1 +1 @@\n-x\0\n+y\0\n", "omitted"),
        (".", "Only in new/app: fresh.py\n", "omitted"),
        (
            ".",
            "diff --git a/app/run.ps1 b/app/run.ps1\nBinary files a/app/run.ps1 and b/app/run.ps1 differ\n",
            "omitted",
        ),
        (".", "diff --git a/app/a.png b/app/a.png\nBinary files a/app/a.png and b/app/a.png differ\n", "binary"),
    ]
    for folder, patch, expected in cases:
        file = place_patch(read_patch(patch.encode()), standard, clone.root / folder)[-1]
        assert (file.unread or file.path) == expected, (folder, patch)


def test_a_patch_that_cannot_be_placed_or_read_is_not_clean(clone, store, check):
    admit(store, "Never call `eval(`.", scope=("app/**",))
    result = check("-", *AGENT, stdin=edit("nowhere/db.py"), code=3)
    assert "repository's root" in result["hunks"][0]["reason"]
    for arguments in (("-",), ("--base", "nosuch")):
        with pytest.raises(UsageError):
            check(*arguments, stdin="Dear all,\n")


@pytest.mark.parametrize("staged", [False, True])
def test_wide_text_is_compared_as_text(clone, store, staged):
    encodings = ("utf-16", "utf-16-le", "utf-16-be", "utf-32")
    old, new = "# 表\r\nx = 1\r\n", "# 表\r\nx = 1\r\nprint(1)\r\n"
    clone.commit({f"{name}.py": old.encode(name) for name in encodings} | {"recoded.py": old, "image.dat": b"\0\1\2"})
    clone.write({f"{name}.py": new.encode(name) for name in encodings} | {"image.dat": bytes(range(256))})
    clone.write({"recoded.py": new.encode("utf-16"), "new.py": "print(1)".encode("utf-16")})
    if staged:
        clone.git("add", "-A")

    files = {file.path: file for file in local_diff(store.repo, None, staged=staged)}

    assert files.pop("image.dat").unread == "binary"
    changed = {path: [line for line in file.blocks[0].lines if line.sign != " "] for path, file in files.items()}
    assert changed.pop("new.py") == [("+", 1, "print(1)")]
    assert list(changed.values()) == [[("+", 3, "print(1)")]] * 5


def test_a_conflict_in_the_index_is_not_a_clean_stage(clone, rule, check):
    clone.git("checkout", "-q", "-b", "topic")
    clone.commit({"cart.py": "a = 1\n"})
    clone.git("checkout", "-q", "main")
    clone.commit({"cart.py": "a = 2\n"})
    clone.git("read-tree", "-m", "main^", "main", "topic")
    assert states(check("--staged", *AGENT, code=3)) == {"cart.py": "unavailable"}


@pytest.fixture
def git_obeys_permissions(tmp_path, monkeypatch):
    """Root reads everything, so its git is started without that right."""
    if sys.platform == "win32":
        pytest.skip("needs POSIX permissions")
    if os.geteuid():
        return
    if not shutil.which("setpriv"):
        pytest.skip("root needs setpriv")
    wrapper = tmp_path / "unprivileged" / "git"
    wrapper.parent.mkdir()
    rights = "-dac_override,-dac_read_search"
    wrapper.write_text(
        f'#!/bin/sh\nexec setpriv --bounding-set={rights} --inh-caps={rights} {shutil.which("git")} "$@"\n'
    )
    wrapper.chmod(0o755)
    monkeypatch.setenv("PATH", f"{wrapper.parent}{os.pathsep}{os.environ['PATH']}")


def test_a_folder_that_cannot_be_listed_is_not_clean(clone, rule, check, git_obeys_permissions):
    folders = ("locked", "open/it's: größer", "tracked", "ignored")
    clone.commit({".gitignore": "ignored/\n", "tracked/old.txt": "x\n"})
    for folder in folders:
        clone.write({f"{folder}/cart.py": "print(1)\n"})
        (clone.root / folder).chmod(0o100)
    try:
        result = check(*AGENT, code=3)
    finally:
        for folder in folders:
            (clone.root / folder).chmod(0o700)

    assert states(result) == {f"{folder}/": "unavailable" for folder in folders if folder != "ignored"}
    assert ".gitignore" in result["hunks"][0]["reason"]


def test_a_sparse_checkout_has_its_rules_and_settings(clone, rule, check):
    clone.commit({"svc/a.py": "x = 1\n", ".agent-memory/config.toml": "[collect]\nredact = ['ACME-[0-9]+']\n"})
    clone.git("sparse-checkout", "set", "--cone", "svc")
    clone.write({"svc/a.py": "print('ACME-17')\n"})
    assert not (clone.root / ".agent-memory/rules").exists()

    packet = check(*AGENT)

    assert [each["id"] for each in packet["rules"]] == [rule]
    assert "ACME-17" not in json.dumps(packet)


@pytest.mark.parametrize("damage", ["missing", "broken", "newer", "utf-16"])
def test_a_rule_that_cannot_be_loaded_leaves_its_files_unjudged(clone, store, rule, check, damage):
    record, target = store.rules.file(rule), clone.root / store.rules.get(rule).target
    if damage == "missing":
        record.unlink()
    elif damage == "utf-16":
        target.write_bytes(target.read_bytes().decode().encode("utf-16"))
    else:
        record.write_bytes(b"<<<<<<<" if damage == "broken" else b'{"format": 99}')
    clone.commit({})
    clone.write({"cart.py": "print(1)\n", "notes.txt": "x\n"})

    result = check(*AGENT, code=3)

    assert states(result) == {"cart.py": "unavailable", "notes.txt": "no rule in scope"}
    assert rule in result["hunks"][0]["reason"]


@pytest.mark.anyio
async def test_every_door_says_that_nothing_was_judged_and_why(clone, rule, check):
    clone.write({"notes.txt": "x\n"})
    for layout in ((), ("--format", "github"), ("--format", "sarif")):
        assert "Nothing was judged: every file was skipped (no rule in scope)" in check(*layout, as_json=False)
    async with Client(build_server(clone.root)) as client:
        result = (await client.call_tool("check", {"base": "HEAD^"})).structured_content
    assert "Nothing was judged. No rule is active at HEAD^" in result["notes"][0]
    assert "1 rule of this checkout" in result["notes"][0]


def test_sarif_has_what_github_requires(clone, rule, model, check):
    clone.write({"cart.py": "  print(1)\n"})
    assert places(check(*MODEL, code=1)) == [("cart.py", 1)]
    (run,) = check(*MODEL, "--format", "sarif", code=1)["runs"]
    (described,) = run["tool"]["driver"]["rules"]
    region = run["results"][0]["locations"][0]["physicalLocation"]["region"]

    assert all(described[name]["text"] for name in ("shortDescription", "fullDescription", "help"))
    assert [region[name] for name in ("startLine", "startColumn", "endLine", "endColumn")] == [1, 3, 1, 11]


@pytest.mark.parametrize(
    ("sent", "closed", "is_patch", "note"),
    [
        (edit("a.py").encode(), True, True, None),
        (edit("a.py").encode("utf-16"), True, True, None),
        (b"", True, False, None),
        (b" a.py | 2 +-\n", True, False, "is no patch"),
        (b"", False, False, "No patch came"),
        (b'{"hook": 1}', False, False, "No patch came"),
    ],
)
def test_a_pipe_gives_its_patch_or_a_note(monkeypatch, sent, closed, is_patch, note):
    reading, writing = os.pipe()
    with os.fdopen(reading) as stdin, os.fdopen(writing, "wb", buffering=0) as producer:
        monkeypatch.setattr(sys, "stdin", stdin)
        monkeypatch.setattr(check_input, "WAIT_SECONDS", 60 if closed else 0.05)
        producer.write(sent)
        if closed:
            producer.close()
        piped = read_piped()

    assert piped.patch == (sent if is_patch else None)
    assert note in piped.note if note else piped.note is None
