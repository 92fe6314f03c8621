"""`review-memory doctor`"""

import click

from review_memory.cli.output import json_option, print_json, say
from review_memory.clients.setup.contents import Check
from review_memory.clients.setup.doctor import examine
from review_memory.core.store.store import Store
from review_memory.core.text import counted

_STYLES = {"ok": "", "warning": "yellow", "problem": "red"}


@click.command()
@json_option
def command(as_json: bool) -> int:
    """Check the set-up and name the fix for each problem.

    It starts the MCP server, and OpenCode with this repository's plugins. No model is called.
    """
    checks = []
    with Store.open() as store:  # Broken settings are a finding here, not a reason to stop.
        for check in examine(store):
            checks.append(check)
            if not as_json:
                _show(check)
    problems = sum(check.status == "problem" for check in checks)
    if as_json:
        print_json({"ok": not problems, "checks": checks})
    else:
        say(f"\n{counted(problems, 'problem')} found." if problems else "\nNo problems found.")
    return 1 if problems else 0


def _show(check: Check) -> None:
    say(f"{check.status:<8} {check.subject}: {check.detail}", _STYLES[check.status])
    if check.fix:
        say(f"{'':<8} Fix: {check.fix}")
