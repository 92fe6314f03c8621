"""`review-memory rules`: what a repository has written, what that costs, and what to mend first."""

from collections.abc import Iterator, Sequence

import click

from review_memory.cli.output import json_option, note, open_store, print_json, print_rows, say
from review_memory.core.errors import ReviewMemoryError
from review_memory.core.records.proposal import scope_words
from review_memory.core.text import counted, shorten
from review_memory.forges.site import likely_kind
from review_memory.rules.ageing import Flag
from review_memory.rules.attention import Concern, Survey
from review_memory.rules.fixes import fix_for
from review_memory.rules.inventory import RuleFile, session_tokens
from review_memory.rules.recall import as_recalled
from review_memory.rules.view import RuleView
from review_memory.rules.waiting import waiting_branches
from review_memory.rules.written import as_written, complaints
from review_memory.rules.written_files import uncounted_guides

_FILES, _CONCERNS, _OF_ONE_KIND, _APPROVED = 6, 6, 3, 10  # How many the short screen shows.
_QUICK, _PATIENT = 1.5, 60.0  # Seconds for one search of the code.
_QUOTE = 140
_UNLOADED = {"never": "no agent", "source": "agents, through the files generated from it"}

Row = tuple[str, str, str]


@click.command()
@click.option("--all", "everything", is_flag=True, help="List every file, flag and rule.")
@click.option("--fix", "flag_id", metavar="ID", help="Propose the fix for this flag. It takes the usual card.")
@json_option
def rules_command(everything: bool, flag_id: str | None, as_json: bool) -> None:
    """Show the rules in this checkout, written or approved: their cost, who loads them, and what to mend first.

    It needs no model and no collected reviews, and changes no file.
    """
    with open_store() as store:
        seconds = _PATIENT if everything or flag_id else _QUICK
        survey = Survey(store, seconds)
        concerns = survey.concerns()
        if flag_id is not None:
            _propose_fix(survey, concerns, flag_id, as_json)
        elif as_json:
            print_json(
                {
                    "rules": [_rule_as_json(rule, survey.aged[rule.id]) for rule in survey.active],
                    "written": as_written(survey.written, complaints(store)),
                    "files": survey.files,
                    "attention": [_concern_as_json(survey, concern) for concern in concerns],
                    "waiting": waiting_branches(store),
                    "cut_short": survey.code.ran_out_of_time or survey.code.failed,
                }
            )
        else:
            _show(survey, concerns, everything)
        if survey.code.ran_out_of_time:
            note("A search of the code took too long, so flags may be missing. `rules --all` waits longer.", "yellow")
        elif survey.code.failed:
            note("git could not search the code, so flags may be missing. Try `git grep -P x` to see why.", "yellow")
        elif survey.code.lacked_history:
            note("This clone lacks part of its history, so a name that is gone may not be flagged.", "yellow")


def _propose_fix(survey: Survey, concerns: Sequence[Concern], flag_id: str, as_json: bool) -> None:
    from review_memory.cli.approve.proposals import announce

    for concern in concerns:
        if concern.id == flag_id:
            announce(fix_for(survey, concern).propose(), as_json)
            return
    raise ReviewMemoryError(f"Nothing is flagged as {flag_id!r} now. `review-memory rules --all` lists the flags.")


def _rule_as_json(rule: RuleView, flagged: Sequence[Flag]) -> dict[str, object]:
    approver = rule.record.approver if rule.record else None
    return dict(as_recalled(rule)) | {"line": rule.line.line, "approver": approver, "flags": flagged}


def _concern_as_json(survey: Survey, concern: Concern) -> dict[str, object]:
    return {
        "id": concern.id,
        "kind": concern.kind,
        "path": concern.path,
        "line": concern.line or None,
        "text": concern.quote,
        "reason": concern.reason,
        "rules": [rule.id for rule in concern.rules],
        "fix": fix_for(survey, concern).does,
        "command": concern.command,
    }


def _show(survey: Survey, concerns: Sequence[Concern], everything: bool) -> None:
    if survey.files:
        _show_files(survey, everything)
        _show_concerns(survey, concerns, everything)
        _show_rules(survey, everything)
    else:
        say("No rule is active in this checkout, and none is written in AGENTS.md, CLAUDE.md or CONTRIBUTING.")
    if reason := uncounted_guides(survey.tree, survey.store.config):
        say(reason, "yellow")
    waiting = waiting_branches(survey.store)
    for branch in waiting:
        say(str(branch), "yellow")
    if not survey.active and not waiting and not complaints(survey.store):
        say(f"To see what reviewers keep asking for: review-memory learn {likely_kind(survey.store.repo)}", "dim")


def _show_files(survey: Survey, everything: bool) -> None:
    kinds = [counted(len(survey.written), "written rule")]
    if survey.active:
        kinds.append(counted(len(survey.active), "approved rule"))
    copies = sum(len(rule.copies) for rule in survey.written)
    repeats = f", and {counted(copies, 'repeat')} of them" if copies else ""
    say(f"{' and '.join(kinds)} in {counted(len(survey.files), 'file')}{repeats}.", "bold")
    if costs := session_tokens(survey.files):
        tool, tokens = next(iter(costs.items()))
        who = "Every session" if len(set(costs.values())) == 1 else f"Every {tool} session"
        say(f"{who} starts with about {tokens:,} tokens from these files.")
    say()
    shown = survey.files if everything else survey.files[:_FILES]
    width = min(max(len(file.path) for file in shown), 36)
    rows = [(f"{'File':{width}}  Rules  Tokens", "Loaded by", "dim")]
    for file in shown:
        path = file.path if len(file.path) <= width or everything else f"…{file.path[1 - width :]}"
        rows.append((f"{path:{width}}  {file.rules:5,}  {file.tokens:6,}  ", _loaded_by(file), "default"))
    print_rows(rows, indent=width + 17)
    if rest := survey.files[len(shown) :]:
        say(f"and {counted(len(rest), 'more file')}, of {sum(file.tokens for file in rest):,} tokens", "dim")


def _loaded_by(file: RuleFile) -> str:
    if file.linked_from:
        return f"no agent, but {file.linked_from} points to it"
    if not file.tools:
        return _UNLOADED[file.loaded]
    tools = ", ".join(file.tools)
    return tools if file.loaded == "always" else f"{tools} ({file.loaded})"


def _show_concerns(survey: Survey, concerns: Sequence[Concern], everything: bool) -> None:
    if not concerns:
        say("\nNothing is flagged.")
        return
    shown = concerns if everything else _most_urgent(concerns)
    part = "" if len(shown) == len(concerns) else f"{len(shown)} of "
    say(f"\nNeeds attention ({part}{len(concerns)}), most urgent first", "bold")
    rows: list[Row] = []
    for number, concern in enumerate(shown, 1):
        rows.append((f"{number:2}.", f"{concern.location}: {concern.reason}", "yellow"))
        if concern.quote:
            rows.append(("", f'"{shorten(concern.quote, _QUOTE)}"', "default dim"))
        rows.append(("", f"{concern.command}  # {fix_for(survey, concern).does}", "default"))
    print_rows(rows, indent=max(len(str(len(shown))), 2) + 2)
    say("\nA fix is only proposed. Nothing changes until you accept its card.", "dim")


def _most_urgent(concerns: Sequence[Concern]) -> list[Concern]:
    """One kind must not crowd out the others."""
    shown: list[Concern] = []
    for concern in concerns:
        if sum(each.kind == concern.kind for each in shown) < _OF_ONE_KIND:
            shown.append(concern)
    return list(concerns) if len(concerns) <= _CONCERNS else shown[:_CONCERNS]


def _show_rules(survey: Survey, everything: bool) -> None:
    approved = sorted(survey.active, key=lambda rule: rule.since, reverse=True)[:_APPROVED]
    if everything or len(survey.active) <= _APPROVED:
        approved = list(survey.active)
    if approved:
        say("\nApproved rules" if len(approved) == len(survey.active) else "\nThe latest approved rules", "bold")
        print_rows(_rule_rows(approved))
    if everything and survey.written:
        say("\nWritten rules", "bold")
        print_rows(_rule_rows(survey.written))
    elif survey.written or len(approved) < len(survey.active):
        say("To list every file, flag and rule: review-memory rules --all", "dim")


def _rule_rows(rules: Sequence[RuleView]) -> Iterator[Row]:
    for rule in rules:
        yield rule.id, rule.rule_text, "bold"
        yield "", f"{rule.location}; {scope_words(rule.scope)}", "dim"
