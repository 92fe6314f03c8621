"""What linters have already reported, read from SARIF."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote

from review_memory.domain.errors import ReviewMemoryError
from review_memory.domain.text import one_line, shorten
from review_memory.matching.similarity import warned_against
from review_memory.matching.words import whole_stems
from review_memory.redaction import Redactor
from review_memory.sources.payload import dig

_CODE = re.compile(r"`([\w.:]+)[^`]*`")


class Lint(NamedTuple):
    path: str  # As the linter gave it, which may be from another machine's root.
    first: int
    last: int
    message: str

    def is_at(self, path: str, line: int) -> bool:
        rooted = re.match(r"/|\w:", self.path) and self.path.endswith(f"/{path}")
        return self.first <= line <= self.last and (self.path == path or bool(rooted))

    def is_about(self, rule_text: str) -> bool:
        """Whether it names the very code that the rule forbids. Looser repeats are for the model to leave out."""
        forbidden = warned_against(rule_text)
        named = {name.rstrip(".:") for name in re.findall(r"[\w.:]+", self.message)}
        return any(name in named and forbidden.intersection(whole_stems(name)) for name in _CODE.findall(rule_text))


def read_sarif(file: Path) -> list[Lint]:
    try:
        lints = [lint for run in json.loads(file.read_bytes())["runs"] for lint in _lints(run)]
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        raise ReviewMemoryError(f"{file} is not a SARIF 2.1.0 log. Ask the linter for SARIF output.") from None
    redactor = Redactor()
    redactor.expect(lint.message for lint in lints)
    return [lint._replace(message=shorten(one_line(redactor.clean(lint.message)), 160)) for lint in lints]


def _lints(run: Any) -> Iterator[Lint]:
    for result in run.get("results") or ():
        if result.get("suppressions") or result.get("kind", "fail") != "fail":
            continue  # Nobody was told, so saying it is no repeat.
        message = f"{result.get('ruleId') or ''} {dig(result, 'message', 'text') or ''}"
        for place in (dig(location, "physicalLocation") for location in result.get("locations") or ()):
            if first := dig(place, "region", "startLine"):
                yield Lint(_path(run, place), int(first), int(dig(place, "region", "endLine") or first), message)


def _path(run: Any, place: Any) -> str:
    artifact = place["artifactLocation"]
    uri = artifact.get("uri") or run["artifacts"][artifact["index"]]["location"]["uri"]
    return unquote(uri).replace("\\", "/").removeprefix("file:").removeprefix("./")
