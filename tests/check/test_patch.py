import difflib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from review_memory.check.git_diff import local_diff
from review_memory.check.patch import Block, Line, read_patch
from review_memory.check.split_diff import pieces
from review_memory.core.errors import ReviewMemoryError

PATCH = "diff --git a/x.py b/x.py\n--- a/x.py\n+++ b/x.py\n@@ -4,3 +4,3 @@ def f():\n a\n-b\n+é\n\n"
ROWS = st.lists(st.sampled_from(["", "x", "-- a/y", "++ b/y", "@@ -1 +1 @@", "diff --git a/y b/y", "\\", "a\x0cb"]))


@pytest.mark.parametrize(
    "content",
    [
        PATCH.encode(),
        PATCH.replace("\n", "\r\n").encode("utf-16"),
        PATCH.encode("utf-8-sig"),
        PATCH.replace("\n", "\r").encode(),
        PATCH.replace(".py\n", ".py  \n").encode(),
        "".join(f"\x1b[36m{row}\x1b[m\n" for row in PATCH.splitlines()).encode(),
        f"From 1 Mon\nSubject: x\n\n+ a bullet\n---\n x.py | 2 +-\n\n{PATCH}-- \n2.39.5\n".encode(),
        PATCH.replace("a/x", "x").replace("b/x", "x").encode(),
        PATCH.partition("\n")[2].replace("a/x.py", "old/x.py\t2026-01-01").replace("b/x.py", "new/x.py\t2026").encode(),
    ],
    ids=["git", "powershell", "bom", "cr", "padded", "colour", "mail", "no-prefix", "diff-ru"],
)
def test_every_usual_form_of_a_patch_reads_alike(content):
    (file,) = read_patch(content)
    assert file.path == "x.py"
    assert file.blocks == (Block("def f():", ((" ", 4, "a"), ("-", 5, "b"), ("+", 5, "é"), (" ", 6, ""))),)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("Dear all,\n", "no unified diff"),
        (PATCH[:-4], "shorter than expected"),
        (f"{PATCH}+print(1)\n", "longer than expected"),
        ("diff --cc x.py\n--- a/x.py\n+++ b/x.py\n@@@ -1,1 -1,1 +1,1 @@@\n++x\n", "combined diff"),
        ("diff --git a/x.py b/x.py\n@@ -1 +1 @@\n-a\n+b\n", "no --- and"),
        (PATCH.replace("@@ -4,3 +4,3 @@", "@@"), "header"),
    ],
)
def test_a_damaged_patch_is_refused_and_not_read_as_empty(text, cause):
    with pytest.raises(ReviewMemoryError, match=cause):
        read_patch(text.encode())


@given(ROWS, ROWS)
def test_line_numbers_are_those_of_the_new_file_whatever_the_lines_look_like(old, new):
    patch = "".join(f"{row}\n" for row in difflib.unified_diff(old, new, "a/f", "b/f", lineterm=""))
    lines = [line for file in read_patch(patch.encode()) for block in file.blocks for line in block.lines]
    assert all(new[line.number - 1] == line.text for line in lines if line.sign != "-")
    assert sum({"+": 1, "-": -1, " ": 0}[line.sign] for line in lines) == len(new) - len(old)


@given(st.lists(st.tuples(st.sampled_from("+- "), st.integers(0, 3000)), max_size=40))
def test_pieces_are_bounded_and_hold_every_changed_character_once(shape):
    lines = tuple(Line(sign, number, chr(96 + number) * size) for number, (sign, size) in enumerate(shape, 1))
    cut = list(pieces(Block("", lines)))
    for sign in "+-":
        kept = "".join(line.text for piece in cut for line in piece.lines if line.sign == sign)
        assert kept == "".join(line.text for line in lines if line.sign == sign)
    assert all(sum(len(line.text) for line in piece.lines) < 10_000 for piece in cut)


def test_odd_names_renames_and_binaries_come_through_git(clone, store):
    names = ["a b/c b/d.py", "naïve 表.py", "-rf.py", "b/x.py"]
    clone.commit({"old name.py": "kept\n" * 9, "gone.py": "x\n", "same.py": "same\n"})
    clone.git("mv", "old name.py", "néw name.py")
    clone.git("mv", "same.py", "sam é.py")
    clone.git("rm", "-q", "gone.py")
    clone.write(dict.fromkeys(names, "y") | {"néw name.py": "kept\n" * 9 + "y\r\n", "a.bin": bytes(range(256))})
    clone.git("add", "-A")

    files = {file.path: file for file in local_diff(store.repo, None, staged=True)}

    assert set(files) == {*names, "néw name.py", "sam é.py", "gone.py", "a.bin"}
    assert files["néw name.py"].blocks[0].lines[-1] == ("+", 10, "y")
    assert (files["a.bin"].unread, files["sam é.py"].blocks) == ("binary", ())


def test_inside_a_commit_hook_the_staged_change_is_the_one_being_committed(clone, store, monkeypatch):
    clone.write({"cart.py": "x = 1\n", "tiny.bin": b"\0\1"})
    monkeypatch.setenv("GIT_INDEX_FILE", str(store.repo.git_dir / "next-index.lock"))
    clone.git("add", "-A")
    files = local_diff(store.repo, None, staged=True)
    assert [(file.path, file.unread) for file in files] == [("cart.py", None), ("tiny.bin", "binary")]
