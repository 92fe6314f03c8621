"""A folder of JSON records, one file each."""

import json
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Generic, TypeVar

from pydantic import ValidationError

from review_memory.core.errors import DamagedRecord, NewerFormat, first_problem
from review_memory.core.records.record import FORMAT, Record
from review_memory.core.store.files import sync_folder, write_atomically

R = TypeVar("R", bound=Record)

_KEY = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,127}")


def encode(record: Record) -> bytes:
    return record.model_dump_json(indent=1).encode() + b"\n"


def decode(kind: type[R], content: bytes, name: object) -> R:
    content = content.removeprefix(b"\xef\xbb\xbf")
    try:
        record = kind.model_validate_json(content)
    except ValidationError as error:
        _refuse_newer(_declared_format(content), name)
        raise DamagedRecord(f"{name} is damaged ({first_problem(error)}). Repair or delete it.") from None
    _refuse_newer(record.format, name)
    return record


def _declared_format(content: bytes) -> int:
    try:
        return int(json.loads(content)["format"])
    except (ValueError, KeyError, TypeError, OverflowError, RecursionError):
        return FORMAT


def _refuse_newer(found: int, name: object) -> None:
    if found > FORMAT:
        raise NewerFormat(f"{name} has format {found}, and this release reads {FORMAT}. Upgrade review-memory.")


class Folder(Generic[R]):
    """A damaged file costs only itself: listing skips it and adds a line to `warnings`."""

    def __init__(self, path: Path, kind: type[R], warnings: list[str]) -> None:
        self.path, self.kind, self._warnings = path, kind, warnings

    def file(self, key: str) -> Path:
        return self.path / f"{key}.json"

    def get(self, key: str) -> R | None:
        if not _KEY.fullmatch(key):  # Keys arrive from models and must not name another folder.
            return None
        file = self._name(key)
        try:
            with open(file, "rb", buffering=0) as opened:
                record = decode(self.kind, opened.read(), file)
        except FileNotFoundError:
            return None
        if record.key != key:
            raise DamagedRecord(f"{file} holds the record of another id. Rename or delete it.")
        return record

    def keys(self) -> list[str]:
        return sorted(file.stem for file in self.path.glob("*.json"))

    def many(self, keys: Iterable[str]) -> Iterator[R]:
        """The records among `keys` that exist and can be read."""
        for key in keys:
            try:
                if record := self.get(key):
                    yield record
            except DamagedRecord as error:
                self._warn(str(error))

    def readable(self, key: str) -> R | None:
        """Like `get`, except that a damaged record is a warning and counts as absent."""
        return next(self.many([key]), None)

    def all(self) -> Iterator[R]:
        return self.many(self.keys())

    def put(self, record: R) -> None:
        self._write(record, sync=True)

    def put_many(self, records: Iterable[R]) -> None:
        """Write records that could be made again, and sync once."""
        for record in records:
            self._write(record, sync=False)
        if self.path.exists():
            sync_folder(self.path)

    def delete(self, *keys: str) -> None:
        for key in filter(_KEY.fullmatch, keys):
            self.file(key).unlink(missing_ok=True)

    def _write(self, record: R, *, sync: bool) -> None:
        if not _KEY.fullmatch(record.key):
            raise ValueError(f"{record.key!r} cannot name a record")
        file = self._name(record.key)
        if os.access(file, os.F_OK):
            self._keep_if_damaged(record.key)
        write_atomically(file, encode(record), sync=sync)

    def _keep_if_damaged(self, key: str) -> None:
        try:
            self.get(key)
        except NewerFormat:
            raise
        except DamagedRecord:
            file = self.file(key)
            kept = file.replace(file.with_suffix(".damaged"))
            self._warn(f"{file} was damaged and has been written again. The old bytes are in {kept.name}.")

    def _name(self, key: str) -> str:
        return f"{self.path}{os.sep}{key}.json"

    def _warn(self, message: str) -> None:
        if message not in self._warnings:
            self._warnings.append(message)
