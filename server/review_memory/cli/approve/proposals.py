"""`review-memory proposals` and `integrate`, and asking for one: `remember`, `retire`, `reword`."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import get_args

import click

from review_memory.approve.listing import PAGE, count_proposals, listed
from review_memory.approve.remember import remember
from review_memory.cli.output import json_option, note, open_store, print_json, print_rows, say
from review_memory.core.records.proposal import Proposal, Status, scope_words, support
from review_memory.core.text import one_line, shorten
from review_memory.deliver.integrate import Integration, integrate
from review_memory.rules.reach import typed_globs
from review_memory.rules.revision import retire, reword


@click.command()
@click.option("--status", type=click.Choice(get_args(Status)), default="pending", show_default=True)
@click.option("--all", "everything", is_flag=True, help="List all of them, not the best ten.")
@click.option("--once", is_flag=True, help="List strong lessons that were seen only once.")
@click.option("--promote", metavar="ITEM", help="Propose one of those, for `review` to decide.")
@json_option
def proposals_command(status: Status, everything: bool, once: bool, promote: str | None, as_json: bool) -> None:
    """List proposals, best first."""
    if promote is not None:
        _promote(promote, as_json)
    elif once:
        _list_seen_once(everything, as_json)
    else:
        _list_proposals(status, everything, as_json)


def _promote(item: str, as_json: bool) -> None:
    from review_memory.learn.seen_once import promote

    with open_store() as store:
        announce(promote(store, item), as_json)


def _list_seen_once(everything: bool, as_json: bool) -> None:
    from review_memory.learn.seen_once import seen_once

    with open_store() as store:
        found = seen_once(store)
    shown = found if everything else found[:PAGE]
    if as_json:
        print_json({"lessons": shown, "total": len(found)})
        return
    if not found:
        say("No strong lesson stands alone. Lessons come from `review-memory learn` with a model.")
        return
    rows = []
    for each in shown:
        facts = [", ".join(each.labels), each.url]
        if each.held_back:
            facts.insert(0, f"a standing rule, but {each.author or 'its speaker'} is not a known maintainer")
        rows += [(each.item, each.lesson, "bold"), ("", "; ".join(filter(None, facts)), "dim")]
    print_rows(rows, indent=12)
    say()
    if len(found) > len(shown):
        say(f"The best {len(shown)} of {len(found):,}. `review-memory proposals --once --all` lists the rest.", "dim")
    say(f"To put one on a card: review-memory proposals --promote {shown[0].item}", "bold")
    say("To have a model propose those that today's code follows: review-memory distill --once", "bold")


def _list_proposals(status: Status, everything: bool, as_json: bool) -> None:
    with open_store() as store:
        proposals = store.proposals.ranked(status, limit=-1 if everything else PAGE)
        total = count_proposals(store, status)
    if as_json:
        print_json({"proposals": [listed(proposal) for proposal in proposals], "total": total})
    elif proposals:
        show_proposals(proposals, total)
    else:
        say(f"No proposal is {status}. `review-memory status` says what to do next.")


def show_proposals(proposals: Sequence[Proposal], total: int) -> None:
    print_rows(row for proposal in proposals for row in _rows(proposal))
    say()
    if total > len(proposals):
        say(f"The best {len(proposals)} of {total:,}. `review-memory proposals --all` lists the rest.", "dim")
    if any(proposal.draft for proposal in proposals):
        say("Drafts are reviewers' own sentences, picked without a model. For better rules,", "dim")
        say("run `review-memory learn` with --engine claude, codex, opencode or PROVIDER:MODEL.", "dim")
    if proposals[0].is_open:
        say("Next: review-memory review", "bold")


def announce(proposal: Proposal, as_json: bool) -> None:
    """Tell a person about the proposal that they just asked for."""
    if as_json:
        print_json(listed(proposal))
        return
    print_rows(_rows(proposal))
    if proposal.is_open:
        say(f"Proposed; nothing has changed yet. Next: review-memory review {proposal.key}", "bold")
    else:
        say(f"That is already {proposal.status}. See `review-memory show {proposal.key}`.")


def _rows(proposal: Proposal) -> Iterator[tuple[str, str, str]]:
    action = "" if proposal.kind in ("add", "edit") else f"{proposal.kind} {proposal.rule_id}: "
    yield proposal.candidate_id, action + proposal.rule_text, "bold"
    yield "", _facts(proposal), "dim"
    other_words = [cited.quote for cited in proposal.evidence if one_line(cited.quote) not in proposal.rule_text]
    if other_words:
        yield "", f'"{shorten(one_line(other_words[0]), 130)}"', "dim italic"
    for warning in proposal.warnings:
        yield "", warning, "yellow"
    for conflict in proposal.conflicts:
        yield "", f'conflicts with "{shorten(conflict.text, 100)}"', "yellow"


def _facts(proposal: Proposal) -> str:
    scope = "" if proposal.scope == "repository" else scope_words(proposal.scope)
    labels = f"an edit to {proposal.suggested_target}" if proposal.kind == "edit" else ", ".join(proposal.labels)
    facts = (str(support(proposal.evidence)), labels, scope, "draft" if proposal.draft else "")
    return "; ".join(filter(None, facts))


@click.command()
@click.argument("ids", nargs=-1, metavar="[ID]...")
@json_option
def integrate_command(ids: tuple[str, ...], as_json: bool) -> int:
    """Deliver approved proposals that are still waiting, and rebuild a rule branch that has come to conflict.

    `review` delivers what you accept, so this is needed only after a failure or when the base has moved. Name a
    delivered proposal to make its patch or its deleted branch again.
    """
    with open_store() as store:
        result = integrate(store, ids or None)
    if as_json:
        print_json(result)
    else:
        _show(result)
    if any(held.status not in ("approved", "integrated") for held in result.waiting):
        return 1
    return 3 if result.waiting else 0


def _show(result: Integration) -> None:
    for line in result.notes:
        note(line, "yellow")
    for shipped in result.delivered:
        say(f"{shipped.proposal}  {shipped.message}")
    for held in result.waiting:
        note(f"{held.proposal}  Not delivered. {held.reason}", "red")
    if result == Integration():
        say("Nothing is waiting to be delivered. `review-memory review` shows what you can approve.")


@click.command()
@click.argument("words", metavar="TEXT", nargs=-1, required=True)
@click.option("--scope", "globs", metavar="GLOB", multiple=True, help="Apply it only to these files.")
@click.option("--replaces", metavar="ID", help="Retire this rule in the same change.")
@json_option
def remember_command(words: tuple[str, ...], globs: tuple[str, ...], replaces: str | None, as_json: bool) -> None:
    """Propose a rule in your own words. It still needs your answer to its card."""
    with open_store() as store:
        scope = typed_globs(store.repo, globs, Path.cwd())
        announce(remember(store, " ".join(words), scope, replaces), as_json)


@click.command()
@click.argument("rule_id", metavar="ID")
@click.option("--reason", default="", help="Why, for the commit message.")
@json_option
def retire_command(rule_id: str, reason: str, as_json: bool) -> None:
    """Propose removing a rule. It stays active until you accept the card and the change is merged."""
    with open_store() as store:
        announce(retire(store, rule_id, reason), as_json)


@click.command()
@click.argument("rule_id", metavar="ID")
@click.argument("words", metavar="TEXT", nargs=-1, required=True)
@json_option
def reword_command(rule_id: str, words: tuple[str, ...], as_json: bool) -> None:
    """Propose new words for a rule, which keeps its id and evidence."""
    with open_store() as store:
        announce(reword(store, rule_id, " ".join(words)), as_json)
