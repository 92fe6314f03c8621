"""Reading the shipped corpus, and making git commits of a case so that it is reviewed like any pull request."""

import tomllib
from collections.abc import Iterator, Mapping
from functools import cache
from importlib.resources import files
from typing import NamedTuple

from review_memory.core.config import Lens, Section, Severity
from review_memory.core.git import Repository
from review_memory.core.text import digest

_REPEATS = 120


class Place(NamedTuple):
    path: str
    line: int


class Defect(Section):
    kind: str
    at: tuple[str, ...]
    lenses: tuple[Lens, ...] = ()
    rule: str | None = None
    severities: tuple[Severity, ...]


class Case(Section):
    title: str
    files: dict[str, str]
    has_rules: bool = False
    defects: tuple[Defect, ...] = ()

    def version(self, signs: str) -> dict[str, str]:
        """The files as they are with the rows that have one of these signs."""
        texts = {}
        for path, listing in self.files.items():
            text = "".join(f"{row}\n" for sign, row in _rows(listing) if sign in signs)
            if text:
                texts[path] = text
        return texts

    @property
    def added(self) -> dict[Place, str]:
        lines: dict[Place, str] = {}
        for path, listing in self.files.items():
            after = [(sign, row) for sign, row in _rows(listing) if sign != "-"]
            lines |= {Place(path, number): row.strip() for number, (sign, row) in enumerate(after, 1) if sign == "+"}
        return lines

    def places(self, defect: Defect) -> list[Place]:
        return [place for place, text in self.added.items() if text in defect.at]


class Corpus(Section):
    rules: dict[str, str]
    cases: tuple[Case, ...]

    @property
    def digest(self) -> str:
        return digest(self.model_dump_json())[:16]


@cache
def shipped_corpus() -> Corpus:
    return Corpus.model_validate(tomllib.loads((files(__package__) / "corpus.toml").read_text("utf-8")))


def _rows(listing: str) -> Iterator[tuple[str, str]]:
    for row in listing.splitlines():
        if row.startswith("*"):
            yield from (("+", row[1:].replace("{n}", str(number))) for number in range(1, _REPEATS + 1))
        else:
            yield row[:1] or " ", row[1:]


def commit_cases(repo: Repository, corpus: Corpus) -> None:
    """Case N becomes the branch `case-N`, whose parent is its base. No hook runs, and no setting plays a part."""
    stream = b""
    for number, case in enumerate(corpus.cases):
        stream += _commit(number, "Start", case.version(" -")) + _commit(number, case.title, case.version(" +"))
    repo.run("fast-import", "--quiet", "--force", stdin=stream)


def _commit(number: int, message: str, texts: Mapping[str, str]) -> bytes:
    head = f"commit refs/heads/case-{number}\ncommitter review-memory <> 0 +0000\n".encode() + _data(message)
    return head + b"".join(f"M 100644 inline {path}\n".encode() + _data(text) for path, text in texts.items())


def _data(text: str) -> bytes:
    return b"data %d\n%b\n" % (len(text.encode()), text.encode())
