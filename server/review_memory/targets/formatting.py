"""Telling a change that only reformats a file from one that alters what it says."""

import json
import re
import tomllib
from collections.abc import Callable
from itertools import pairwise
from pathlib import PurePosixPath

import yaml
from markdown_it import MarkdownIt

from review_memory.domain import jsonc

_FRONTMATTER = re.compile(r"---[ \t]*\n(.*?)\n---[ \t]*(?:\n|\Z)", re.DOTALL)
_SCRIPT_TOKEN = re.compile(
    r"""//.*|/\*[\s\S]*?\*/|"(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*'|`(?:[^`\\]|\\.)*`|=>|\w+|\S"""
)
_SCRIPT_FENCES = ("js", "jsx", "javascript", "ts", "tsx", "typescript", "json", "jsonc", "css")
# What the clients themselves write while a command runs: OpenCode's schema link, and Claude Code's "always allow".
_CLIENT_KEYS = {"opencode.json": "$schema", "opencode.jsonc": "$schema", "settings.local.json": "permissions"}


def only_reformats(path: str, before: bytes | None, after: bytes | None) -> bool:
    if before is None and PurePosixPath(path.lower()).name == "settings.local.json":
        before = b"{}"
    return before is not None and after is not None and meaning(path, before) == meaning(path, after)


def meaning(path: str, content: bytes) -> object:
    """What is left of a file without its layout. One that does not parse keeps all but its line ends."""
    try:
        text = _lines(content)
    except UnicodeDecodeError:
        return content
    try:
        return _meaning(PurePosixPath(path.lower()), text)
    except (ValueError, yaml.YAMLError, RecursionError):
        return text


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
    parser = MarkdownIt("commonmark").enable("table")
    tokens = parser.parse(body)
    for token in tokens:
        if token.type == "fence" and token.info.strip() in _SCRIPT_FENCES:  # Formatters reach into these.
            token.content = " ".join(_script(token.content))
    rendered = parser.renderer.render(tokens, parser.options, {})
    return header and _yaml(header[1]), re.findall(r"<|>|[^\s<>]+", rendered), _words(text)


def _words(text: str) -> list[str]:
    """An agent also reads what no parser keeps: comments and unused link definitions."""
    return re.findall(r"[^\W\d_]+", text)


def _yaml(text: str) -> object:
    if any(isinstance(event, yaml.AliasEvent) for event in yaml.parse(text)):
        return text  # Written out, a few lines of aliases can fill the memory.
    return yaml.safe_load(text), _words(text)


def _script(text: str) -> list[str]:
    tokens = [token for token in _without_spare_brackets(_SCRIPT_TOKEN.findall(text)) if token != ";"]
    kept = (token for token, following in pairwise([*tokens, ""]) if not _trails(token, following))
    return list(map(_requoted, kept))


def _requoted(token: str) -> str:
    if token[0] == "`":
        return re.sub(r"\$\{([^{}]*)\}", lambda code: f"${{{' '.join(_script(code[1]))}}}", token)
    return f'"{token[1:-1]}"' if len(token) > 1 and token[0] == "'" else token


def _without_spare_brackets(tokens: list[str]) -> list[str]:
    """Formatters add and drop those around an arrow function's one parameter, and around a whole result."""
    opened: list[int] = []
    spare: set[int] = set()
    for end, (token, following) in enumerate(pairwise([*tokens, ";"])):
        if token == "(":
            opened.append(end)
        elif token == ")" and opened:
            start = opened.pop()
            is_result = tokens[start - 1] in ("return", "=>") and tokens[start + 1] != "{"
            if (is_result and re.match(r"[\w;,)\]}]|//", following)) or (following == "=>" and end == start + 2):
                spare |= {start, end}
    return [token for index, token in enumerate(tokens) if index not in spare]


def _trails(token: str, following: str) -> bool:
    return token == "," and following in (")", "]", "}")


_READERS: dict[str, Callable[[str], object]] = {
    **dict.fromkeys((".md", ".mdc"), _markdown),
    **dict.fromkeys((".yaml", ".yml"), _yaml),
    **dict.fromkeys((".ts", ".js", ".mjs"), _script),
    ".toml": lambda text: (tomllib.loads(text), _words(text)),
}
