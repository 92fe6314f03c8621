"""`review-memory verify`."""

import click

from review_memory.cli.output import json_option, open_store, print_json, say
from review_memory.core.text import counted
from review_memory.rules.verify import verify


@click.command()
@click.option("--base", metavar="REF", help="Also warn of agent files changed since REF with no record.")
@click.option("--strict", is_flag=True, help="Fail on warnings too.")
@json_option
def verify_command(base: str | None, strict: bool, as_json: bool) -> int:
    """Check the files that steer agents, and rule records, for CI and pre-commit. It needs no model or local store."""
    with open_store() as store:
        result = verify(store, base)
    errors = sum(problem.severity == "error" for problem in result.problems)
    failed = bool(result.problems if strict else errors)
    if as_json:
        print_json(dict(result) | {"ok": not failed})
        return int(failed)
    for problem in result.problems:
        colour = "red" if problem.severity == "error" else "yellow"
        path = problem.path if problem.path.isprintable() else ascii(problem.path)
        say(f"{path}:{problem.line}: {problem.severity}: {problem.message}", colour)
    found = f"{counted(errors, 'error')}, {counted(len(result.problems) - errors, 'warning')}"
    say(f"Checked {counted(result.files, 'agent file')} and {counted(result.rules, 'rule')}: {found}.")
    return int(failed)
