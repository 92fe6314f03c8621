"""Telling a change that only reformats a file from one that alters what it says. Code is never reformatted."""

import json
import re
import tomllib
from collections.abc import Iterable, Iterator
from pathlib import PurePosixPath
from typing import TYPE_CHECKING, Any

import yaml

from review_memory.core import jsonc
from review_memory.core.harness import import_names
from review_memory.core.markdown import markdown, split_frontmatter

if TYPE_CHECKING:
    from markdown_it.token import Token

_MARKDOWN = (".md", ".mdc")
_CLIENT_KEYS = {"opencode.json": "$schema", "opencode.jsonc": "$schema", "settings.local.json": "permissions"}
_GRANTS = ("allow", "additionalDirectories")  # What Claude Code's "always allow" adds to.


def only_reformats(path: str, before: bytes | None, after: bytes | None) -> bool:
    """Whether it is a Markdown file whose rendered content is unchanged."""
    if before is None or after is None or not path.lower().endswith(_MARKDOWN):
        return False
    return ascii(meaning(path, before)) == ascii(meaning(path, after))


def is_clients_own_write(path: str, before: bytes | None, after: bytes | None) -> bool:
    """OpenCode adds its schema link, and Claude Code a permission that the person granted, while a command runs."""
    key = _CLIENT_KEYS.get(PurePosixPath(path.lower()).name)
    if key is None or after is None or (before is None and key == "$schema"):
        return False
    before = before or b"{}"
    try:
        old = jsonc.loads(_text(before)).get(key)
        new = jsonc.loads(_text(after)).get(key)
        only_added = old is None if key == "$schema" else _restrictions(old) == _restrictions(new)
    except (ValueError, AttributeError, RecursionError):
        return False
    return old != new and only_added and meaning(path, before) == meaning(path, after)


def _restrictions(permissions: Any) -> dict[str, object]:
    return {name: value for name, value in (permissions or {}).items() if value and name not in _GRANTS}


def meaning(path: str, content: bytes) -> object:
    """What a parser reads in Markdown or a data file. Anything else keeps all but its line ends."""
    try:
        text = _text(content)
    except UnicodeDecodeError:
        return content
    try:
        return _parsed(PurePosixPath(path.lower()), text)
    except (ValueError, yaml.YAMLError, RecursionError):
        return text


def _text(content: bytes) -> str:
    return content.decode("utf-8-sig").replace("\r\n", "\n").rstrip("\n")


def _parsed(file: PurePosixPath, text: str) -> object:
    if file.suffix in _MARKDOWN:
        return _markdown(text)
    if file.suffix in (".json", ".jsonc"):
        return _json(text, _CLIENT_KEYS.get(file.name))
    if file.suffix in (".yaml", ".yml"):
        return _yaml(text)
    if file.suffix == ".toml":
        return tomllib.loads(text), _words(text)
    return text


def _json(text: str, client_key: str | None) -> object:
    value = jsonc.loads(text)
    if isinstance(value, dict):
        value.pop(client_key, None)
    return json.dumps(value), " ".join(jsonc.comments(text)).split()  # Order counts: the last permission wins.


def _markdown(text: str) -> object:
    header, body = None, text
    if parts := split_frontmatter(text):
        if (parts.opening + parts.closing).strip("- \t\n"):
            return text  # Tools differ on whether such odd spaces or line ends still make a header.
        header, body = _yaml(parts.header.removesuffix("\n")), parts.body
    tokens = markdown(inline=True).parse(f"{body}\n")
    return header, list(_rendered(tokens)), _words(text), import_names(text)


def _rendered(tokens: "Iterable[Token]") -> Iterator[object]:
    """Prose word by word, and the structure around it. Code and HTML count byte for byte."""
    for token in tokens:
        if token.type == "text":
            yield from re.findall(r"[^ \t\n]+", token.content)
        elif token.type in ("fence", "code_block"):
            yield "code", token.info.strip(), token.content
        elif token.type == "inline":
            yield from _rendered(token.children or ())
        elif token.type not in ("softbreak", "hardbreak"):
            yield token.type, token.tag, token.attrs, token.meta, token.content


def _words(text: str) -> list[str]:
    """An agent also reads what no parser keeps, such as a comment or a table's spare cell."""
    return re.findall(r"[^\W\d_]+", text)


def _yaml(text: str) -> object:
    if any(isinstance(event, yaml.AliasEvent) for event in yaml.parse(text)):
        return text  # Written out, a few lines of aliases can fill the memory.
    return yaml.safe_load(text), _words(text)
