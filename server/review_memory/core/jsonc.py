"""JSON with comments and trailing commas: read it, and change one entry while every other byte stays."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

_TOKEN = re.compile(
    r'(?P<space>[ \t\r\n\ufeff]+)|(?P<comment>//[^\r\n]*|/\*.*?\*/)|"(?:[^"\\\n]|\\.)*"|[-+.\w]+|.', re.DOTALL
)
_CLOSERS = {"{": "}", "[": "]"}
_MAX_DEPTH = 100

Keys = Sequence[str | int]


class JsoncError(ValueError):
    pass


@dataclass
class _Node:
    value: Any
    start: int  # Of its key, when it has one.
    opening: int
    end: int
    comma: int | None = None
    children: list[tuple[str | int, "_Node"]] = field(default_factory=list)


def loads(text: str) -> Any:
    return _parse(text).value


def comments(text: str) -> list[str]:
    return [token[0] for token in _TOKEN.finditer(text) if token.lastgroup == "comment"]


def insert(text: str, keys: Sequence[str], value: object, *, append: bool = False) -> str:
    """Add a new member, or with `append` an element to the list at `keys`, and any missing parents."""
    parent, missing = _descend(_parse(text), keys)
    if not isinstance(parent.value, dict if missing else list):
        where = ".".join(keys[: len(keys) - len(missing)]) or "the top level"
        raise JsoncError(f"{where} is not {'an object' if missing else 'a list'}")
    if missing and append:
        value = [value]
    for key in reversed(missing[1:]):
        value = {key: value}
    return _add_last(text, parent, f"{json.dumps(missing[0])}: " if missing else "", value)


def remove(text: str, keys: Keys) -> str:
    """Take an entry out, and with it each parent that then holds nothing, not even a comment."""
    parent, _ = _descend(_parse(text), keys[:-1])
    node = dict(parent.children)[keys[-1]]
    end = node.end
    if node.comma is not None:
        text = text[: node.comma] + text[node.comma + 1 :]
    start = _end_of_content(text[: node.start])
    if "//" in text[text.rfind("\n", 0, start) + 1 : start] and not re.match(r"[ \t]*\r?\n", text[end:]):
        start = node.start  # What follows must not join a line comment.
    text = text[:start] + text[end:]
    if node.comma is None and len(parent.children) > 1:
        _, previous = parent.children[-2]
        if previous.comma:
            text = text[: previous.comma] + text[previous.comma + 1 :]
    parent, _ = _descend(_parse(text), keys[:-1])
    if text[parent.opening + 1 : parent.end - 1].strip():
        return text
    if len(keys) > 1:
        return remove(text, keys[:-1])
    return text[: parent.opening + 1] + text[parent.end - 1 :]


def _add_last(text: str, parent: _Node, label: str, value: object) -> str:
    newline = "\r\n" if "\r\n" in text else "\n"
    indented = re.search(r'^([ \t]+)"', text, re.MULTILINE)
    step = indented[1] if indented else "  "
    line = text[text.rfind("\n", 0, parent.opening) + 1 : parent.opening]
    margin = line[: len(line) - len(line.lstrip(" \t"))]
    entry = f"\n{label}{_dumps(value, step)}".replace("\n", newline + margin + step)
    last = parent.children[-1][1] if parent.children else None
    at = _end_of_content(text[: parent.end - 1])
    if last and last.comma is not None:
        entry += ","
    if not last and "\n" not in text[at : parent.end]:
        entry += newline + margin
    text = text[:at] + entry + text[at:]
    if last and last.comma is None:
        return text[: last.end] + "," + text[last.end :]
    return text


def _end_of_content(text: str) -> int:
    """Blanks at the end of a line comment belong to the comment."""
    return max(token.end() for token in _TOKEN.finditer(text) if token.lastgroup != "space")


def _dumps(value: object, step: str) -> str:
    """Lists of words stay on one line, as formatters keep them."""
    spread = json.dumps(value, indent=step)
    return re.sub(r'\[\n(?:\s*"[\w-]*",?\n)+\s*\]', lambda found: json.dumps(json.loads(found[0])), spread)


def _descend(node: _Node, keys: Keys) -> tuple[_Node, list[Any]]:
    missing = list(keys)
    while missing and missing[0] in dict(node.children):
        node = dict(node.children)[missing.pop(0)]
    return node, missing


def _parse(text: str) -> _Node:
    tokens = (token for token in _TOKEN.finditer(text) if not token.lastgroup)
    node = _value(_next(tokens), tokens, 0)
    if extra := next(tokens, None):
        raise _unexpected(extra)
    return node


def _value(token: re.Match[str], tokens: Iterator[re.Match[str]], depth: int) -> _Node:
    if token[0] not in _CLOSERS:
        return _Node(_scalar(token), token.start(), token.start(), token.end())
    if depth > _MAX_DEPTH:
        raise JsoncError("it is nested too deeply")
    children: list[tuple[str | int, _Node]] = []
    following = _next(tokens)
    while following[0] != _CLOSERS[token[0]]:
        if token[0] == "{":
            key, child = _entry(following, tokens, depth)
        else:
            key, child = len(children), _value(following, tokens, depth + 1)
        children.append((key, child))
        following = _next(tokens)
        if following[0] == ",":
            child.comma = following.start()
            following = _next(tokens)
        elif following[0] != _CLOSERS[token[0]]:
            raise _unexpected(following)
    values = {key: child.value for key, child in children}
    value = values if token[0] == "{" else list(values.values())
    return _Node(value, token.start(), token.start(), following.end(), children=children)


def _entry(name: re.Match[str], tokens: Iterator[re.Match[str]], depth: int) -> tuple[str | int, _Node]:
    if not name[0].startswith('"') or _next(tokens)[0] != ":":
        raise _unexpected(name)
    child = _value(_next(tokens), tokens, depth + 1)
    child.start = name.start()
    return _scalar(name), child


def _scalar(token: re.Match[str]) -> Any:
    try:
        return json.loads(token[0], strict=False)
    except ValueError:
        raise _unexpected(token) from None


def _next(tokens: Iterator[re.Match[str]]) -> re.Match[str]:
    if token := next(tokens, None):
        return token
    raise JsoncError("it ends too early")


def _unexpected(token: re.Match[str]) -> JsoncError:
    line = token.string.count("\n", 0, token.start()) + 1
    return JsoncError(f"line {line} is not valid JSON")  # The text itself may be a key.
