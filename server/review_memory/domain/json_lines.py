"""Logs of one JSON object a line, in which any line may be torn or another program's."""

import json
from collections.abc import Iterable, Iterator
from typing import Any


def json_objects(lines: Iterable[str | bytes]) -> Iterator[dict[str, Any]]:
    for line in lines:
        try:
            found = json.loads(line)
        except (ValueError, RecursionError):
            continue
        if isinstance(found, dict):
            yield found
