"""What the report opens with: each thing that needs a person, and its command."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from review_memory.check.unattended.matrix import Area, Matrix
from review_memory.core.text import counted
from review_memory.memory.report.rules import reason_of, tag_of
from review_memory.memory.status import Standing
from review_memory.rules.attention import Concern, Survey
from review_memory.rules.fixes import fix_for
from review_memory.rules.impact import RuleImpact

_MOST_TASKS = 100


@dataclass(frozen=True)
class Chore:
    kind: str
    text: str
    command: str = ""
    does: str = ""  # To follow "to".
    quote: str = ""
    place: str = ""
    anchor: str = ""  # Where the page says more.
    urgent: bool = False


def rule_tasks(survey: Survey, measured: Mapping[str, RuleImpact], concerns: Sequence[Concern]) -> list[Chore]:
    """The flags of `rules`, behind the rules whose complaint `impact` finds more often than before."""
    rising = {name: result for name, result in measured.items() if result.verdict == "more"}
    first, rest = [], []
    for concern in concerns[:_MOST_TASKS]:
        rule_id = concern.rules[0].id if concern.line and concern.rules else ""
        rise = rising.pop(rule_id, None) if concern.kind == "still_asked" else None
        sentences = [reason_of(concern)]
        if rise:
            sentences.append(_rise(rise))
        task = Chore(
            kind="Getting worse" if rise else tag_of(concern, measured.get(rule_id)),
            text=" ".join(sentences),
            command=concern.command,
            does=fix_for(survey, concern).does,
            quote=concern.quote,
            place=concern.location,
            anchor=rule_id and f"rule-{rule_id}",
            urgent=rise is not None,
        )
        if rise:
            first.append(task)
        else:
            rest.append(task)
    first += map(_only_rising, rising.values())
    return [*first, *rest][:_MOST_TASKS]


def _only_rising(result: RuleImpact) -> Chore:
    return Chore(
        kind="Getting worse",
        text=_rise(result),
        command=f"review-memory impact {result.id}",
        quote=result.rule_text,
        place=result.location,
        anchor=f"rule-{result.id}",
        urgent=True,
    )


def _rise(result: RuleImpact) -> str:
    return f"Complaints rose from {result.before.per_100} to {result.after.per_100} per 100 pull requests."


def waiting_tasks(standing: Standing) -> Iterator[Chore]:
    """What `status` counts."""
    for branch in standing.waiting[:_MOST_TASKS]:
        text = f"{counted(len(branch.rules), 'accepted rule')} on `{branch.branch}`, which no agent sees yet."
        yield Chore("Not merged", f"{text} Merge {branch.url} first." if branch.url else text, branch.command)
    if approved := standing.proposals.get("approved"):
        text = f"{counted(approved, 'accepted proposal')} not delivered yet."
        yield Chore("Not delivered", text, "review-memory integrate", anchor="proposals")
    if pending := standing.proposals.get("pending"):
        text = f"{counted(pending, 'proposal')} waiting for a decision."
        yield Chore("To decide", text, "review-memory review", anchor="proposals")
    if standing.unlabelled:
        share = f"{standing.unlabelled:,} of {counted(standing.items, 'thread')}"
        text = f"{share} not labelled yet, and so missing from the complaints and proposals below."
        yield Chore("Unlabelled", text, "review-memory learn")
    elif not standing.items:
        yield Chore("No reviews", "No review is collected in this clone, so no complaint is counted.", standing.next)
    elif standing.lessons and not standing.proposals:
        yield Chore("No proposals", f"{counted(standing.lessons, 'lesson')}, and no proposal yet.", standing.next)
    if standing.conversations_waiting:
        text = f"{counted(standing.conversations_waiting, 'conversation')} not collected yet."
        yield Chore("Uncollected", text, "review-memory learn opencode")
    if standing.set_aside_count:
        text = f"{counted(standing.set_aside_count, 'thread')} set aside until a person relabels them."
        yield Chore("Set aside", text, "review-memory status", does="list them")


def quality_tasks(latest: Sequence[Matrix]) -> Iterator[Chore]:
    for matrix in latest:
        failing = [area.name for area in matrix.failing]
        fallen = [area.name for area in matrix.areas if _passes_but_fell(area)]
        faults = {"failed in": failing, "fell below its baseline in": fallen}
        said = ", and ".join(f"{verb} {' and '.join(areas)}" for verb, areas in faults.items() if areas)
        if said:
            command = "review-memory check --all-open" if matrix.kind == "campaign" else "review-memory check"
            text = f"The latest {matrix.kind} of `check` {said}."
            yield Chore("Review quality", text, command, does="measure it again", anchor="quality")


def _passes_but_fell(area: Area) -> bool:
    return area.status == "pass" and any(measure.fell for measure in area.measures)
