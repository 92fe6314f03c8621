"""`review-memory proposals`."""

from collections.abc import Sequence
from typing import get_args

import click
from rich.table import Table

from review_memory.cli.output import console, json_option, open_store, plain, print_json, say
from review_memory.domain.proposal import Proposal, Status
from review_memory.domain.support import scope_words, support
from review_memory.domain.text import one_line, shorten
from review_memory.workflows.listing import PAGE, count_proposals, listed


@click.command()
@click.option("--status", type=click.Choice(get_args(Status)), default="pending", show_default=True)
@click.option("--all", "everything", is_flag=True, help="List all of them, not the best ten.")
@json_option
def command(status: Status, everything: bool, as_json: bool) -> None:
    """List proposals, best first."""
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
    table = Table.grid(padding=(0, 2))
    table.add_column(no_wrap=True)
    table.add_column(overflow="fold")
    for proposal in proposals:
        action = "" if proposal.kind in ("add", "edit") else f"{proposal.kind} {proposal.rule_id}: "
        table.add_row(plain(proposal.candidate_id, "cyan"), plain(action + proposal.rule_text, "bold"))
        table.add_row("", plain(_facts(proposal), "dim"))
        other_words = [cited.quote for cited in proposal.evidence if one_line(cited.quote) not in proposal.rule_text]
        if other_words:
            table.add_row("", plain(f'"{shorten(one_line(other_words[0]), 130)}"', "dim italic"))
        for conflict in proposal.conflicts:
            table.add_row("", plain(f'conflicts with "{shorten(conflict.text, 100)}"', "yellow"))
    console().print(table)
    say()
    if total > len(proposals):
        say(f"The best {len(proposals)} of {total:,}. `review-memory proposals --all` lists the rest.", "dim")
    if any(proposal.draft for proposal in proposals):
        say("Drafts are reviewers' own sentences, picked without a model. For better rules,", "dim")
        say("run `review-memory learn --engine opencode`, or --engine PROVIDER:MODEL.", "dim")
    if proposals[0].is_open:
        say("Next: review-memory review", "bold")


def _facts(proposal: Proposal) -> str:
    scope = "" if proposal.scope == "repository" else scope_words(proposal.scope)
    facts = (str(support(proposal.evidence)), ", ".join(proposal.labels), scope, "draft" if proposal.draft else "")
    return "; ".join(filter(None, facts))
