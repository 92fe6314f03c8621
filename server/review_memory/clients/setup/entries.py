"""Our entries in a client's own settings file. Adding or removing one leaves every other byte alone."""

import json
import tomllib
from dataclasses import dataclass
from typing import Any, Protocol

from review_memory.core import jsonc
from review_memory.forges.payload import dig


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
        added = text + self._newline(text) * bool(text) + self._table(text)
        self.find(added)  # An inline table of servers cannot be extended from outside.
        return added

    def remove(self, text: str) -> str:
        table = self._table(text)
        removed = text.replace(self._newline(text) + table, "") if not text.startswith(table) else text[len(table) :]
        if self.find(removed) is not None:
            raise ValueError(f"[{'.'.join(self.keys)}] is laid out differently, so delete it by hand")
        return removed

    def _table(self, text: str) -> str:
        lines = [f"[{'.'.join(self.keys)}]", *(f"{key} = {json.dumps(value)}" for key, value in self.value.items()), ""]
        return self._newline(text).join(lines)

    def _newline(self, text: str) -> str:
        return "\r\n" if "\r\n" in text else "\n"
