"""Whether a pull request may be merged. One pure function decides, and whatever is unknown is a no."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from review_memory.check.results import Checked
from review_memory.check.run import Run, RunKey
from review_memory.check.unattended.merging.touched import Touched
from review_memory.core.config import CONFIG_PATH, Merge
from review_memory.core.text import counted, one_line, shorten, spell_hidden
from review_memory.forges.merge_state import Check, MergeState, required_check

NEEDED_LENSES = ("correctness", "security", "tests")

_MOST_NAMED = 3
_LONGEST_REASON = 600
_INPUTS = {
    "head": "head",
    "base": "base branch",
    "diff": "diff",
    "rules": "rules",
    "settings": "settings or flags",
    "prompt": "prompts or lenses",
    "model": "engine",
}


@dataclass(frozen=True)
class Facts:
    settings: Merge  # The base branch's.
    state: MergeState
    base_tip: str | None  # From git, since a forge's may lag. None if it could not be fetched.
    inputs: RunKey  # What a review would be of now.
    run: Run | None
    why_poor: str | None  # What the run's quality matrix has against it.
    why_uncalibrated: str | None
    files: Sequence[Touched]
    unasked_rules: int  # Written rules that did not fit the question.


class Objection(NamedTuple):
    reason: str
    needs_person: bool = True  # Otherwise it is up to CI, the author or the next run.


def objections(facts: Facts) -> list[Objection]:
    """Every reason not to merge, each as one harmless line. It may be merged only if there is none."""
    found = [*_of_settings(facts), *_of_files(facts.files), *_of_review(facts), *_of_checks(facts), *_of_forge(facts)]
    doubts = list(_doubts(facts))
    if doubts and not facts.state.maintainer_approved:
        found.append(Objection(f"it needs a maintainer's approval at this head, since {_some(doubts)}"))
    return [each._replace(reason=sentence(each.reason)) for each in found]


def sentence(text: str) -> str:
    """Paths, the names of checks and a forge's reasons are outside text."""
    line = shorten(one_line(spell_hidden(text)), _LONGEST_REASON).rstrip(".")
    return f"{line[:1].upper()}{line[1:]}."


def _of_settings(facts: Facts) -> Iterator[Objection]:
    if not facts.settings.enabled:
        yield Objection(f"merging is off: the base branch's {CONFIG_PATH} lacks `enabled = true` under [merge]")
    if facts.settings.calibrated and facts.why_uncalibrated:
        yield Objection(f"a passed calibration is needed. {facts.why_uncalibrated}")


def _of_files(files: Sequence[Touched]) -> Iterator[Objection]:
    reserved = [f"{file.path} {file.reserved}" for file in files if file.reserved]
    if reserved:
        yield Objection(f"only a person may merge it, since {_some(reserved)}")
    unreviewed = [f"{file.path} {file.unreviewed}" for file in files if file.unreviewed]
    if unreviewed:
        yield Objection(f"the review does not speak for all of it: {_some(unreviewed)}")
    if not files:
        yield Objection("it changes no file")


def _of_review(facts: Facts) -> Iterator[Objection]:
    run, pull = facts.run, facts.state.pull
    if facts.base_tip is None:
        yield Objection("the base branch could not be fetched, so its tip and its settings are unknown")
    if (pull.head, pull.base_branch) != (facts.inputs.head, facts.inputs.base):
        yield Objection("its head or base branch changed while it was being read", needs_person=False)
    if run is None or run.inputs.head != pull.head:
        yield Objection("no review of this head is stored here, so check it first", needs_person=False)
        return
    changed = [words for name, words in _INPUTS.items() if getattr(run.inputs, name) != getattr(facts.inputs, name)]
    if run.inputs != facts.inputs:
        yield Objection(f"the stored review differs in its {', '.join(changed)}, so check it again", needs_person=False)
    if facts.base_tip and run.base_commit != facts.base_tip:
        yield Objection("the base branch has moved since the review, so check it again", needs_person=False)
    if facts.why_poor:
        yield Objection(facts.why_poor, needs_person=not run.result.has_gaps)
    yield from _of_result(run.result)


def _of_result(result: Checked) -> Iterator[Objection]:
    off = [lens for lens in NEEDED_LENSES if lens not in result.lenses]
    if off:
        yield Objection(f"the review lacked the lenses {', '.join(off)}: add `--lenses {','.join(NEEDED_LENSES)}`")
    if result.has_gaps or any(hunk.status == "unavailable" for hunk in result.hunks):
        yield Objection("a model has not judged every hunk", needs_person=False)
    standing = [each for each in (*result.raised, *result.findings) if each.severity != "nit"]
    places = [f"{each.path}:{each.line} ({each.severity})" for each in standing]
    if places:  # One that fails the check is told as such, but a lesser one would wait unnoticed.
        yield Objection(f"a finding above a nit stands at {_some(places)}", needs_person=not result.failing)


def _of_checks(facts: Facts) -> Iterator[Objection]:
    """These come on top of the branch's own required checks, which are among the forge's obstacles."""
    wanted, state = facts.settings.checks, facts.state
    if wanted == "required":
        if state.protection.required == ():
            yield Objection("the branch requires no check: protect it, or set `checks` under [merge]")
    elif wanted == "reported":
        if state.checks is None:
            yield Objection("the forge did not say which checks have reported")
        elif not state.checks:
            yield Objection("no check has reported on this head", needs_person=False)
        yield from _unpassed(state.checks or ())
    elif wanted != "none":
        for name in wanted:
            reported = state.checks and [check for check in state.checks if check.name == name]
            yield from _unpassed([required_check(name, reported)])


def _unpassed(checks: Iterable[Check]) -> Iterator[Objection]:
    for check in checks:
        if check.state != "pass":
            yield Objection(f"the check {check.name} has not passed ({check.state})", check.state == "unknown")


def _of_forge(facts: Facts) -> Iterator[Objection]:
    state, method = facts.state, facts.settings.method
    protection = state.protection
    lasting = (*protection.unmet, *protection.unknown)
    is_misconfigured = method not in (state.methods or ()) or protection.required is None or state.verdicts is None
    for obstacle in state.obstacles(method):
        yield Objection(obstacle, needs_person=is_misconfigured or obstacle in lasting)


def _doubts(facts: Facts) -> Iterator[str]:
    """Why a model's "clean" is not enough."""
    state = facts.state
    if state.pull.from_fork:
        yield "it comes from a fork"
    if not state.author_can_push:
        yield "its author is not known to be able to push"
    if state.files_cut:
        yield "the forge's list of its files is cut"
    if facts.unasked_rules:
        yield f"{counted(facts.unasked_rules, 'written rule')} went unchecked"
    by_path = {}
    for hunk in facts.run.result.hunks if facts.run else ():
        if hunk.status == "skipped":
            by_path[hunk.path] = f"was skipped ({hunk.reason})"
        elif hunk.risk == "high":
            by_path[hunk.path] = "is high-risk"
    by_path |= {file.path: file.delicate for file in facts.files if file.delicate}
    for path, why in by_path.items():
        yield f"{path} {why}"


def _some(clauses: Iterable[str]) -> str:
    distinct = list(dict.fromkeys(clauses))
    named = "; ".join(distinct[:_MOST_NAMED])
    return f"{named}; and {len(distinct) - _MOST_NAMED:,} more" if len(distinct) > _MOST_NAMED else named
