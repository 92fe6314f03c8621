"""What a client is made of: files that we ship, our entries in its settings, and checks of its own.

Nothing here holds a path of this machine, so all of it can be committed. Adding or removing an entry leaves every
other byte alone.
"""

import json
import tomllib
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, Protocol

from review_memory.core import jsonc
from review_memory.core.harness import SHIPPED
from review_memory.core.records.record import Frozen
from review_memory.forges.payload import dig

SERVER = "review-memory"
CALL_SECONDS = 900  # Longer than a person has to answer a card.
STDIO = {"command": "review-memory", "args": ["serve"]}
UNGUARDED = (
    "{0} gets no guard: its agent can edit AGENTS.md and its kin unasked, and nothing puts them back. "
    "Protect the branch, and run `review-memory verify --base` in CI."
)


class Setting(Protocol):
    """Each method raises ValueError when the text does not parse, or has no place for the entry."""

    @property
    def value(self) -> dict[str, Any]: ...

    def find(self, text: str) -> Any:
        """The entry as the file has it, or None."""

    def add(self, text: str) -> str: ...

    def remove(self, text: str) -> str: ...


@dataclass(frozen=True)
class JsonMember:
    keys: tuple[str, ...]
    value: dict[str, Any]

    def find(self, text: str) -> Any:
        return dig(jsonc.loads(text), *self.keys)

    def add(self, text: str) -> str:
        return jsonc.insert(text, self.keys, self.value)

    def remove(self, text: str) -> str:
        return jsonc.remove(text, self.keys)


@dataclass(frozen=True)
class JsonElement:
    """One element of a list that the person's own entries share. Ours is the one that mentions `mark`."""

    keys: tuple[str, ...]
    value: dict[str, Any]
    mark: str

    def find(self, text: str) -> Any:
        return next((element for _, element in self._ours(text)), None)

    def add(self, text: str) -> str:
        return jsonc.insert(text, self.keys, self.value, append=True)

    def remove(self, text: str) -> str:
        return jsonc.remove(text, (*self.keys, self._ours(text)[0][0]))

    def _ours(self, text: str) -> list[tuple[int, Any]]:
        elements = dig(jsonc.loads(text), *self.keys)
        numbered = enumerate(elements if isinstance(elements, list) else [])
        return [(index, element) for index, element in numbered if self.mark in json.dumps(element)]


@dataclass(frozen=True)
class TomlTable:
    keys: tuple[str, ...]
    value: dict[str, Any]

    def find(self, text: str) -> Any:
        return dig(tomllib.loads(text.removeprefix("\ufeff")), *self.keys)

    def add(self, text: str) -> str:
        gap = self._newline(text) if text else ""
        added = text + gap + self._table(text, self.value)
        self.find(added)  # An inline table of servers cannot be extended from outside.
        return added

    def remove(self, text: str) -> str:
        table = self._table(text, self.find(text))
        gap = self._newline(text)
        removed = text.removeprefix(table) if text.startswith(table) else text.replace(gap + table, "")
        if self.find(removed) is not None:
            raise ValueError(f"[{'.'.join(self.keys)}] is laid out differently, so delete it by hand")
        return removed

    def _table(self, text: str, values: dict[str, Any]) -> str:
        lines = [f"[{'.'.join(self.keys)}]"]
        lines += [f"{key} = {json.dumps(value)}" for key, value in values.items()]
        newline = self._newline(text)
        return newline.join(lines) + newline

    def _newline(self, text: str) -> str:
        return "\r\n" if "\r\n" in text else "\n"


class Extra(Protocol):
    """A convenience that the person may have set up in their own way. Where it does not apply, nothing changes."""

    def add(self, text: str) -> str: ...

    def remove(self, text: str) -> str: ...


@dataclass(frozen=True)
class DefaultMember:
    keys: tuple[str, ...]
    value: str

    def add(self, text: str) -> str:
        if dig(jsonc.loads(text), *self.keys) is None:
            with suppress(jsonc.JsoncError):
                return jsonc.insert(text, self.keys, self.value)
        return text

    def remove(self, text: str) -> str:
        is_ours = dig(jsonc.loads(text), *self.keys) == self.value
        return jsonc.remove(text, self.keys) if is_ours else text


@dataclass(frozen=True)
class ListedWord:
    keys: tuple[str, ...]
    word: str
    implied: tuple[str, ...] = ()  # What the client assumes while there is no list.

    def add(self, text: str) -> str:
        found = dig(jsonc.loads(text), *self.keys)
        with suppress(jsonc.JsoncError):
            if found is None:
                return jsonc.insert(text, self.keys, [*self.implied, self.word])
            if isinstance(found, str) and found != self.word:
                return jsonc.insert(jsonc.remove(text, self.keys), self.keys, [found, self.word])
            if isinstance(found, list) and self.word not in found:
                return jsonc.insert(text, self.keys, self.word, append=True)
        return text

    def remove(self, text: str) -> str:
        found = dig(jsonc.loads(text), *self.keys)
        if isinstance(found, list) and self.word in found and SERVER in self.word:  # Another may be the person's.
            return jsonc.remove(text, (*self.keys, found.index(self.word)))
        return text


@dataclass(frozen=True)
class Settings:
    """A file that belongs to the person. The first of `paths` is made, from `blank`, when none exists."""

    paths: tuple[str, ...]
    entries: tuple[Setting, ...]
    blank: str = "{}\n"
    outdated: tuple[object, ...] = ()  # Entries as an earlier release wrote them.
    extras: tuple[Extra, ...] = ()
    is_personal: bool = False  # Each clone has its own, which git ignores.

    def path_in(self, root: Path) -> str:
        existing = [path for path in self.paths if (root / path).is_file()]
        for path in existing:
            if self._has_ours(root / path):
                return path
        return existing[0] if existing else self.paths[0]

    def _has_ours(self, file: Path) -> bool:
        try:
            text = file.read_bytes().decode()
            return any(entry.find(text) is not None for entry in self.entries)
        except (OSError, ValueError):
            return False


class Check(Frozen):
    subject: str
    status: Literal["ok", "warning", "problem"]
    detail: str
    fix: str | None = None


@dataclass(frozen=True)
class Client:
    title: str
    files: Callable[[], dict[str, bytes]]
    settings: tuple[Settings, ...]
    next_step: str
    caveat: str | None = None
    checks: Callable[[Path], Iterable[Check]] | None = None  # What `doctor` looks at besides the files, given the root.
    added_later: tuple[str, ...] = ()  # A set-up by the first release lacks these paths, and the rest still works.
    signs: tuple[str, ...] = ()  # Paths which show that a repository uses it.

    def paths(self) -> list[str]:
        paths = list(self.files())
        for settings in self.settings:
            paths += settings.paths
        return paths


MCP_SERVER = JsonMember(("mcpServers", SERVER), STDIO)


def hook_entries(matchers: dict[str, str | None], command: str, *, mark: str, **more: str) -> tuple[Setting, ...]:
    """One for each event, shaped as Claude Code's."""
    entries = []
    for event, matcher in matchers.items():
        value: dict[str, Any] = {"matcher": matcher} if matcher else {}
        value["hooks"] = [{"type": "command", "command": command, **more}]
        entries.append(JsonElement(("hooks", event), value, mark))
    return tuple(entries)


def setting_in(file: Path, *keys: str) -> Any:
    """None also when the file is missing or does not parse."""
    try:
        return dig(jsonc.loads(file.read_bytes().decode()), *keys)
    except (OSError, ValueError):
        return None


def shipped(folder: str, to: str) -> dict[str, bytes]:
    """The files of one of our folders, with Unix line ends, by their paths below `to`."""
    source = SHIPPED / folder
    files = {}
    for file in sorted(source.rglob("*")):
        if file.is_file() and not file.name.startswith("."):
            files[f"{to}/{file.relative_to(source).as_posix()}"] = file.read_bytes().replace(b"\r\n", b"\n")
    return files
