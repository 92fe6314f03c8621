"""What the report shows, from the sources of `status`, `rules` and `impact`. Each list is capped, and says so."""

from dataclasses import dataclass

from review_memory.check.unattended.calibration.result import Calibration, calibration_id, calibrations
from review_memory.check.unattended.matrix import Matrix
from review_memory.check.unattended.quality import stored_matrices
from review_memory.core.records.proposal import Proposal
from review_memory.core.store.store import Store
from review_memory.memory.report.evidence import Quoter
from review_memory.memory.report.journal import journal_lines
from review_memory.memory.report.proposals import ProposalEntry, proposal_entry
from review_memory.memory.report.rules import RuleEntry, rule_entries
from review_memory.memory.report.tasks import Chore, quality_tasks, rule_tasks, waiting_tasks
from review_memory.memory.status import Standing, project_name, status
from review_memory.rules.attention import Survey
from review_memory.rules.impact import impact
from review_memory.rules.inventory import RuleFile
from review_memory.rules.today import Today

_MOST_PROPOSALS = 200
_ROOM_FOR_QUOTES = 1500
_MOST_RUNS = 12
_MOST_CALIBRATIONS = 10
_SECONDS = 1.5  # For one search of the code, as in `rules`.


@dataclass(frozen=True)
class QualitySeries:
    kind: str
    latest: list[Matrix]  # Oldest first.
    count: int


@dataclass(frozen=True)
class Contents:
    project: str
    standing: Standing
    rule_tasks: list[Chore]
    other_tasks: list[Chore]
    flag_count: int
    ran_out_of_time: bool
    rules: list[RuleEntry]
    approved_count: int
    written_count: int
    files: list[RuleFile]
    budget: int
    proposals: list[ProposalEntry]
    trends: list[QualitySeries]
    calibrations: list[tuple[Calibration, bool]]  # With whether it is of today's prompts and corpus.
    events: list[tuple[str, str]]


def contents(store: Store) -> Contents:
    standing = status(store)
    survey = Survey(store, _SECONDS)
    concerns = survey.concerns()
    rules = {rule.id: rule for rule in [*survey.active, *survey.written]}
    measured = {each.id: each for each in impact(store, list(rules.values()))}
    quoter = Quoter(store, _ROOM_FOR_QUOTES)
    trends = _trends(store)
    return Contents(
        project=project_name(store),
        standing=standing,
        rule_tasks=rule_tasks(survey, measured, concerns),
        other_tasks=[*waiting_tasks(standing), *quality_tasks([trend.latest[-1] for trend in trends])],
        flag_count=len(concerns),
        ran_out_of_time=survey.code.ran_out_of_time,
        rules=rule_entries(survey, measured, concerns),
        approved_count=len(survey.active),
        written_count=len(survey.written),
        files=survey.files,
        budget=store.config.rules.file_tokens,
        proposals=[proposal_entry(proposal, rules, quoter) for proposal in _waiting(store)],
        trends=trends,
        calibrations=_calibrations(store),
        events=journal_lines(store, survey.active),
    )


def _waiting(store: Store) -> list[Proposal]:
    """Held against today's code again, as their cards would be."""
    stored = store.proposals.ranked("pending", "deferred", "approved", limit=_MOST_PROPOSALS)
    changed = {proposal.key: proposal for proposal in Today(store).held(stored)} if stored else {}
    return [changed.get(proposal.key, proposal) for proposal in stored]


def _trends(store: Store) -> list[QualitySeries]:
    stored = stored_matrices(store)
    trends = []
    for kind in ("run", "campaign"):
        if alike := [matrix for matrix in stored if matrix.kind == kind]:
            trends.append(QualitySeries(kind, alike[-_MOST_RUNS:], len(alike)))
    return trends


def _calibrations(store: Store) -> list[tuple[Calibration, bool]]:
    newest = sorted(calibrations(store).all(), key=lambda each: each.at, reverse=True)[:_MOST_CALIBRATIONS]
    return [(each, each.id == calibration_id(each.engine)) for each in newest]
