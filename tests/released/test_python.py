"""Python written against the release still imports and calls what it did."""

import json
from pkgutil import resolve_name

import pytest

from tests.released.python_surface import SNAPSHOT, describe


def breaks(name, old, new):
    if "takes" in old:
        yield from (f"{name} {problem}" for problem in refusals(old["takes"], new.get("takes", [])))
    for member, described in old.get("members", {}).items():
        if member in new.get("members", {}):
            yield from breaks(f"{name}.{member}", described, new["members"][member])
        else:
            yield f"{name}.{member} is gone"


def refusals(old, new):
    """Why a call that fitted the `old` parameters may not fit the `new`."""
    if positional(new)[: len(positional(old))] != positional(old):
        yield f"took {positional(old)} in this order"
    for parameter in old:
        still_taken = parameter in new or f"{parameter}=" in new or parameter == "*"
        if not still_taken:
            yield f"no longer takes {parameter}"
    for parameter in new:
        if parameter.isidentifier() and parameter not in old:
            yield f"now requires {parameter}"


def positional(parameters):
    names = []
    for parameter in parameters:
        if parameter.startswith("*"):
            break
        names.append(parameter.rstrip("="))
    return names


def test_every_released_module_and_name_resolves_and_takes_its_old_arguments():
    problems = []
    for name, old in json.loads(SNAPSHOT.read_text(encoding="utf-8")).items():
        try:
            found = resolve_name(name if old is not None else f"{name}:")
        except (ImportError, AttributeError) as error:
            problems.append(f"{name} is gone: {error}")
            continue
        if old:
            problems += breaks(name, old, describe(found))
    assert not problems, "\n".join(problems)


@pytest.mark.parametrize(
    ("changed", "fits"),
    [
        (lambda store, limit=1, more=2, *, session, other=None: None, True),
        (lambda store=None, limit=1, session=None: None, True),
        (lambda limit, store, *, session: None, False),
        (lambda store, limit, *, session: None, False),
        (lambda store, *, limit=1, session: None, False),
        (lambda store, limit=1: None, False),
        (lambda store, limit=1, *, session, other: None, False),
    ],
)
def test_only_additions_fit_an_old_call(changed, fits):
    old = describe(lambda store, limit=1, *, session: None)
    assert (not list(breaks("function", old, describe(changed)))) == fits
