"""Telling a change that only reformats a file from one that alters what it says."""

import json
import re
import tomllib
from collections.abc import Callable
from pathlib import PurePosixPath

import yaml
from markdown_it import MarkdownIt

from review_memory.domain import jsonc

_FRONTMATTER = re.compile(r"---[ \t]*\n(.*?)\n---[ \t]*(?:\n|\Z)", re.DOTALL)
_SCRIPT_TOKEN = re.compile(r"""//.*|/\*[\s\S]*?\*/|"(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*'|`(?:[^`\\]|\\.)*`|\w+|\S""")
# What the clients themselves write while a command runs: OpenCode's schema link, and Claude Code's "always allow".
_CLIENT_KEYS = {"opencode.json": "$schema", "opencode.jsonc": "$schema", "settings.local.json": "permissions"}


def only_reformats(path: str, before: bytes | None, after: bytes | None) -> bool:
    file = PurePosixPath(path.lower())
    if before is None and file.name == "settings.local.json":
        before = b"{}"
    if before is None or after is None:
        return False
    try:
        old, new = (_lines(content) for content in (before, after))
        return old == new or _meaning(file, old) == _meaning(file, new)
    except (ValueError, yaml.YAMLError, RecursionError):
        return False


def _lines(content: bytes) -> str:
    return "\n".join(line.rstrip(" \t\r") for line in content.decode("utf-8-sig").split("\n")).rstrip("\n")


def _meaning(file: PurePosixPath, text: str) -> object:
    if file.suffix in (".json", ".jsonc"):
        return _json(text, _CLIENT_KEYS.get(file.name))
    return _READERS.get(file.suffix, str)(text)


def _json(text: str, client_key: str | None) -> object:
    value = jsonc.loads(text)
    if isinstance(value, dict):
        value.pop(client_key, None)
    return json.dumps(value), " ".join(jsonc.comments(text)).split()  # Order counts: the last permission wins.


def _markdown(text: str) -> object:
    header = _FRONTMATTER.match(text)
    body = text[header.end() :] if header else text
    rendered = MarkdownIt("commonmark").enable("table").render(body)
    return header and _yaml(header[1]), re.findall(r"<|>|[^\s<>]+", rendered), _words(text)


def _words(text: str) -> list[str]:
    """An agent also reads what no parser keeps: comments and unused link definitions."""
    return re.findall(r"[^\W\d_]+", text)


def _yaml(text: str) -> object:
    return yaml.safe_load(text), _words(text)


def _script(text: str) -> object:
    tokens = [token for token in _SCRIPT_TOKEN.findall(text) if token != ";"]
    kept = (token for token, following in zip(tokens, [*tokens[1:], ""], strict=False) if not _trails(token, following))
    return [f'"{token[1:-1]}"' if len(token) > 1 and token[0] == "'" else token for token in kept]


def _trails(token: str, following: str) -> bool:
    return token == "," and following in (")", "]", "}")


_READERS: dict[str, Callable[[str], object]] = {
    **dict.fromkeys((".md", ".mdc"), _markdown),
    **dict.fromkeys((".yaml", ".yml"), _yaml),
    **dict.fromkeys((".ts", ".js", ".mjs"), _script),
    ".toml": lambda text: (tomllib.loads(text), _words(text)),
}
