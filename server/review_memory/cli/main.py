"""The `review-memory` command. A subcommand's module is imported only when it runs."""

import atexit
import gc
import io
import os
import sys
from importlib import import_module
from typing import NoReturn

import click

SECTIONS = {
    "Learn": {
        "learn": "Collect, label and distill, then show the best proposals.",
        "collect": "Read review threads, conversations or a note into the inbox.",
        "label": "Judge which threads teach something lasting.",
        "distill": "Turn recurring lessons into proposed rules.",
        "relabel": "Correct the labels of one item.",
        "remember": "Propose a rule in your own words.",
    },
    "Decide": {
        "proposals": "List proposals, best first.",
        "show": "Tell the whole story of a proposal, rule or item.",
        "review": "Accept, edit, retarget, reject or defer proposals.",
        "integrate": "Deliver approved proposals that are still waiting.",
    },
    "Use": {
        "rules": "Show the rules, who loads them and what to mend first.",
        "recall": "Show the rules that apply to some paths or words.",
        "check": "Review a change against the rules that apply to it.",
        "impact": "Compare each rule's complaints before and after it merged.",
        "retire": "Propose removing a rule.",
        "reword": "Propose new words for a rule.",
        "verify": "Check instruction files and rule records, for CI.",
        "report": "Write one HTML page about rules and their evidence.",
    },
    "Keep": {
        "status": "Show what is waiting and what to do next.",
        "export": "Write evidence, labels and proposals to one file for teammates.",
        "memory": "Search, archive or rebuild the journal.",
        "rate": "Rate the agent's latest work from 1 to 10.",
        "forget": "Remove evidence from every local store, for good.",
    },
    "Set up": {
        "init": "Install the server, plugin, commands and skill in this repository.",
        "doctor": "Check the set-up and name the fix for each problem.",
        "serve": "Run the MCP server over stdio.",
    },
}
# Where each is defined, in this package. Only plugins call `bridge`, so no section lists it.
_COMMANDS = {
    "learn": "learn.distill:learn_command",
    "collect": "learn.collect:command",
    "label": "learn.label:label_command",
    "distill": "learn.distill:distill_command",
    "relabel": "learn.label:relabel_command",
    "remember": "approve.proposals:remember_command",
    "proposals": "approve.proposals:proposals_command",
    "show": "memory.show:show_command",
    "review": "approve.review:command",
    "integrate": "approve.proposals:integrate_command",
    "rules": "rules.screen:rules_command",
    "recall": "rules.recall:command",
    "check": "check.run:command",
    "impact": "rules.impact:impact_command",
    "retire": "approve.proposals:retire_command",
    "reword": "approve.proposals:reword_command",
    "verify": "rules.verify:verify_command",
    "report": "memory.show:report_command",
    "status": "memory.status:command",
    "export": "memory.evidence:export_command",
    "memory": "memory.journal:command",
    "rate": "memory.evidence:rate_command",
    "forget": "memory.evidence:forget_command",
    "init": "clients.init:command",
    "doctor": "clients.doctor:command",
    "serve": "clients.servers:serve_command",
    "bridge": "clients.servers:bridge_command",
}


def _closest(mistyped: str) -> str | None:
    """Click suggests only among commands that are already loaded."""
    from difflib import get_close_matches

    return next(iter(get_close_matches(mistyped, _COMMANDS.keys() - {"bridge"}, 1, 0.7)), None)


class LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return [name for section in SECTIONS.values() for name in section]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            if ctx.resilient_parsing:
                return None
            if close := _closest(cmd_name):
                ctx.fail(f"No such command {cmd_name!r}. Did you mean {close!r}?")
            return None
        module, _, name = _COMMANDS[cmd_name].partition(":")
        command: click.Command = getattr(import_module(f"review_memory.cli.{module}"), name)
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for title, commands in SECTIONS.items():
            with formatter.section(title):
                formatter.write_dl([(name.ljust(9), summary) for name, summary in commands.items()])


@click.group(cls=LazyGroup, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(package_name="review-memory")
def cli() -> None:
    """Turn what reviewers keep repeating into rules for coding agents. Only a person can admit one.

    Start with `review-memory rules`. Then `review-memory learn github` and `review-memory review`.
    """


def _restart_in_utf8() -> None:
    """Paths from git and the journal's file names are UTF-8, and Python fixes their encoding when it starts."""
    locale_encoding = sys.getfilesystemencoding()
    if locale_encoding == "utf-8" or os.name == "nt" or "utf8" in sys._xoptions:
        return
    arguments: list[str | bytes] = []
    for argument in sys.orig_argv[1:]:  # A file's name keeps its bytes, and typed words their meaning.
        is_path = os.access(argument, os.F_OK)
        arguments.append(os.fsencode(argument) if is_path else argument.encode("utf-8", "surrogateescape"))
    if locale_encoding != "ascii" and os.isatty(1):
        os.environ.setdefault("PYTHONIOENCODING", locale_encoding)
    os.execv(sys.executable, [sys.executable, "-X", "utf8", *arguments])


def main() -> NoReturn:
    _restart_in_utf8()
    if os.name == "nt":  # Otherwise a repository's own git.exe would run in place of the installed one.
        os.environ["NODEFAULTCURRENTDIRECTORYINEXEPATH"] = "1"
    gc.set_threshold(100_000)  # Imports make many objects and no garbage.
    atexit.register(gc.freeze)  # Collecting them all at exit is a tenth of a quick command's time.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # Its idle threads spin, which slows grouping on a busy machine.
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")  # A cp1252 console must not end the run.
    try:
        sys.exit(cli.main(prog_name="review-memory", standalone_mode=False) or 0)
    except Exception as error:  # noqa: BLE001 - the one place where every failure becomes a message
        from review_memory.cli.output import report_failure

        sys.exit(report_failure(error))
