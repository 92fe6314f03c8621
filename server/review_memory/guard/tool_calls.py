"""What an agent's write, edit or patch call would do, in any client's argument names."""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

_PATH_KEYS = ("filePath", "file_path", "path", "notebook_path")
_PATCH_KEYS = ("patchText", "patch", "input")
_EVERYWHERE_KEYS = ("replaceAll", "replace_all", "allow_multiple")
_HEADER = re.compile(r"^[ \t]*\*\*\* (Add|Update|Delete) File:[ \t]*(.*?)[ \t]*$", re.MULTILINE)
_MOVE = re.compile(r"^[ \t]*\*\*\* Move to:[ \t]*(.*?)[ \t]*$", re.MULTILINE)
_END = re.compile(r"^[ \t]*\*\*\* End Patch", re.MULTILINE)


class DoesNotApply(Exception):
    """The call would have failed anyway. The message says why."""


@dataclass(frozen=True)
class IntendedEdit:
    """`apply` turns the text of `source` into the text of `path`. None is an absent file."""

    path: str
    source: str
    apply: Callable[[str | None], str | None]


def changes_of(arguments: Mapping[str, Any]) -> list[IntendedEdit]:
    """Paths are found even in a call that is otherwise malformed."""
    changes = [IntendedEdit(path, path, partial(_written, arguments)) for path in _texts(arguments, _PATH_KEYS)]
    for patch in _texts(arguments, _PATCH_KEYS):
        changes += _patch_changes(patch)
    return changes


def _texts(arguments: Mapping[str, Any], keys: tuple[str, ...]) -> list[str]:
    values = [arguments.get(key) for key in keys]
    texts = [value for value in values if isinstance(value, str)]
    return list(dict.fromkeys(texts))


def _written(arguments: Mapping[str, Any], text: str | None) -> str | None:
    if content := _texts(arguments, ("content",)):
        return content[0]
    edits = arguments.get("edits")
    if not isinstance(edits, list):
        return _edited(arguments, text)
    for edit in edits:
        text = _edited(edit if isinstance(edit, dict) else {}, text)
    return text


def _edited(edit: Mapping[str, Any], text: str | None) -> str:
    olds, news = _texts(edit, ("oldString", "old_string")), _texts(edit, ("newString", "new_string"))
    if not (olds and news):
        raise DoesNotApply("the call holds neither the whole content nor an old and a new string")
    if not olds[0] and not text:
        return news[0]
    if text is None:
        raise DoesNotApply("the file does not exist")
    old = _with_newlines_of(text, olds[0])
    new = _with_newlines_of(text, news[0])
    if not old or old not in text:
        raise DoesNotApply("the old string is not in the file, character for character")
    if text.count(old) > 1 and not any(edit.get(key) is True for key in _EVERYWHERE_KEYS):
        raise DoesNotApply("the old string occurs more than once")
    return text.replace(old, new)


def _with_newlines_of(text: str, part: str) -> str:
    is_mostly_crlf = text.count("\r\n") * 2 > text.count("\n")
    return re.sub(r"\r?\n", "\r\n", part) if is_mostly_crlf else part


def _patch_changes(patch: str) -> Iterator[IntendedEdit]:
    sections = _HEADER.split(patch.replace("\r\n", "\n"))[1:]
    for action, path, section in zip(sections[::3], sections[1::3], sections[2::3], strict=True):
        body = _END.split(section)[0]
        lines = _MOVE.sub("", body).strip("\n").split("\n")
        move = _MOVE.search(section)
        target = move[1] if move else path
        if action == "Delete" or target != path:
            yield IntendedEdit(path, path, lambda _: None)
        if action == "Add":
            yield IntendedEdit(target, path, partial(_added, lines))
        elif action == "Update":
            yield IntendedEdit(target, path, partial(_patched, lines))


def _added(lines: list[str], _: str | None) -> str:
    return "".join(f"{line[1:]}\n" for line in lines if line.startswith("+"))


def _patched(patch: list[str], text: str | None) -> str:
    if text is None:
        raise DoesNotApply("the file to update does not exist")
    mark = "\ufeff" if text.startswith("\ufeff") else ""
    lines = re.findall(r"[^\n]*\n|[^\n]+", text.removeprefix(mark))
    position = 0
    newline = _with_newlines_of(text, "\n")
    for anchor, hunk in _hunks(patch):
        if anchor:
            position = _find(lines, [anchor], range(position, len(lines))) + 1
        position = _apply_hunk(lines, hunk, position, newline)
    ended = [mark]
    for line in lines:
        ended.append(line if line.endswith("\n") else line + newline)
    return "".join(ended)


def _hunks(patch: list[str]) -> list[tuple[str, list[str]]]:
    hunks: list[tuple[str, list[str]]] = [("", [])]
    if not any(patch):
        return hunks
    for line in patch:
        if line.startswith("@@"):
            hunks.append((line[2:].strip(), []))
        else:
            hunks[-1][1].append(line or " ")
    return hunks


def _apply_hunk(lines: list[str], hunk: list[str], position: int, newline: str) -> int:
    """Change `lines` in place, leaving context lines as the file has them, and return where the next hunk may start."""
    old = [line[1:] for line in hunk if line[0] in " -"]
    if not hunk:
        return position
    starts = range(position, len(lines) - len(old) + 1)
    at_end = not old or "*** End of File" in hunk  # The tools append a hunk that has no context.
    position = _find(lines, old, starts[::-1] if at_end else starts)
    for line in hunk:
        if line[0] == "-":
            del lines[position]
        elif line[0] == "+":
            lines.insert(position, line[1:] + newline)
            position += 1
        elif line[0] == " ":
            position += 1
    return position


def _find(lines: list[str], wanted: list[str], starts: range) -> int:
    for trim in (lambda line: line.rstrip("\r\n"), str.rstrip, str.strip):
        have, want = list(map(trim, lines)), list(map(trim, wanted))
        for start in starts:
            if have[start : start + len(want)] == want:
                return start
    raise DoesNotApply("the patch's lines are not in the file")
