"""`review-memory doctor`"""

import click

from review_memory.cli.output import json_option, print_json, say
from review_memory.clients.setup.contents import Check
from review_memory.clients.setup.doctor import examine
from review_memory.core.errors import ReviewMemoryError
from review_memory.core.store.store import Store
from review_memory.core.text import counted

_STYLES = {"ok": "", "warning": "yellow", "problem": "red"}


@click.command()
@click.option("--ask", is_flag=True, help="Also ask the engine one tiny question.")
@click.option("--engine", metavar="NAME", help="Ask this engine instead of the configured one.")
@json_option
def command(ask: bool, engine: str | None, as_json: bool) -> int:
    """Check the set-up and name the fix for each problem.

    It starts the MCP server, each hook, and OpenCode with this repository's plugins. Only --ask calls a model.
    """
    checks = []
    with Store.open() as store:  # Broken settings are a finding here, not a reason to stop.
        for check in examine(store):
            checks.append(check)
            if not as_json:
                _show(check)
    if ask or engine:
        checks.append(_ask_engine(engine))
        if not as_json:
            _show(checks[-1])
    problems = sum(check.status == "problem" for check in checks)
    if as_json:
        print_json({"ok": not problems, "checks": checks})
    else:
        say(f"\n{counted(problems, 'problem')} found." if problems else "\nNo problems found.")
        warnings = sum(check.status == "warning" for check in checks)
        if warnings:
            say(f"See the {counted(warnings, 'warning')} above.", "yellow")
    return 1 if problems else 0


def _ask_engine(name: str | None) -> Check:
    from review_memory.engines.probe import ask_once

    try:
        return Check(subject="engine", status="ok", detail=ask_once(name))
    except ReviewMemoryError as error:
        return Check(subject="engine", status="problem", detail=str(error))


def _show(check: Check) -> None:
    say(f"{check.status:<8} {check.subject}: {check.detail}", _STYLES[check.status])
    if check.fix:
        say(f"{'':<8} Fix: {check.fix}")
