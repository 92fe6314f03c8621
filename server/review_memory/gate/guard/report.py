"""Telling the agent, the person and the journal what a shell command did to harness files."""

from review_memory.domain.record import Frozen
from review_memory.domain.text import counted
from review_memory.gate.guard.proposal import how_to_ask, review_command, shown, tolerate_broken_config
from review_memory.gate.guard.restore import Finding
from review_memory.journal.events import record_event
from review_memory.store.store import Store

_LISTED = 10


class Report(Frozen):
    message: str | None = None  # For the agent.
    notice: str | None = None  # For the person.
    proposals: tuple[str, ...] = ()


def not_compared(cause: str) -> Report:
    return Report(notice=f"Harness files were not compared after this command: {cause}")


def unwatched_notice(paths: list[str], where: str = "outside a watched command") -> str:
    return f"Left {_named(paths)}, changed {where}. If that was not you, check it with git."


def report(store: Store, findings: list[Finding], unwatched: list[str]) -> Report:
    """`unwatched` files may well be the person's own work, so the agent does not hear of them."""
    aside = unwatched_notice(unwatched) if unwatched else ""
    if not findings:
        return Report(notice=aside or None)
    _log(store, findings)
    proposals = [finding.proposal for finding in findings if finding.proposal]
    lines = _listed(findings)
    if not all(finding.restored for finding in findings):
        lines.append("Tell the person about these changes. Do not undo them or rewrite history unless they ask.")
    opening = "[review-memory] Files that steer agents changed while this command ran."
    if proposals:
        opening += " Such a change needs a person's yes."
    return Report(
        message="\n".join([opening, *lines, *how_to_ask(proposals)]),
        notice=f"{_notice(findings)} {aside}".strip(),
        proposals=tuple(proposal.candidate_id for proposal in proposals),
    )


def _listed(findings: list[Finding]) -> list[str]:
    outcomes: dict[str, list[str]] = {}
    for finding in findings:
        outcomes.setdefault(finding.path, []).append(finding.outcome)
    lines = [f"- {shown(path)}: {'; '.join(each)}." for path, each in outcomes.items()]
    rest = f"- {len(lines) - _LISTED} more. `review-memory proposals --all` and `git status` list them."
    return lines if len(lines) <= _LISTED else [*lines[:_LISTED], rest]


def _log(store: Store, findings: list[Finding]) -> None:
    tolerate_broken_config(store)
    record_event(
        store,
        "restored" if any(finding.restored for finding in findings) else "reported",
        tool="shell",
        paths=sorted({finding.path for finding in findings}),
        proposals=[finding.proposal.candidate_id for finding in findings if finding.proposal],
    )


def _named(paths: list[str]) -> str:
    names = sorted(set(map(shown, paths)))
    return ", ".join(names) if len(names) <= 3 else counted(len(names), "harness file")


def _notice(findings: list[Finding]) -> str:
    sentences = []
    if put_back := _named([each.path for each in findings if each.restored]):
        sentences.append(f"Put back {put_back}, changed during the agent's shell command.")
    if ids := [each.proposal.candidate_id for each in findings if each.proposal and each.proposal.is_open]:
        sentences.append(f"To keep the change, run `{review_command(ids)}`.")
    if left := _named([each.path for each in findings if not each.restored]):
        sentences.append(f"The agent's shell command changed, staged or committed {left}. Check it with git.")
    return " ".join(sentences)
