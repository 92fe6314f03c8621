"""How often reviewers made each rule's complaint, before and after the rule merged. It shows no cause."""

import math
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Sequence
from datetime import UTC, date, datetime, timedelta
from functools import cache
from typing import Literal, NamedTuple

from pydantic import AwareDatetime

from review_memory.core.git import Repository
from review_memory.core.records.record import Frozen, now
from review_memory.core.store.queries import first_pull_threads, labelled_pull_threads, unlabelled_occasions
from review_memory.core.store.store import RULES_PATH, Store
from review_memory.core.tree import default_commit
from review_memory.rules.active import active_rules
from review_memory.rules.view import RuleView


class Landing(NamedTuple):
    commit: str
    at: datetime
    changed_at: datetime  # When it was last reworded, or `at`.


def landings(repo: Repository) -> dict[str, Landing]:
    """By rule id. Following first parents dates a rule by its merge, not by its approval."""
    options = (
        "--first-parent",
        "--no-renames",
        "--no-show-signature",
        "--diff-filter=AM",
        "--name-status",
        "--reverse",
    )
    log = repo.ask("log", *options, "--format=%x00%H %ct %P", "--", RULES_PATH) or ""
    found: dict[str, Landing] = {}
    for entry in log.split("\0")[1:]:
        header, *changes = filter(None, entry.split("\n"))
        commit, seconds, *parents = header.split()
        if not parents and repo.ask("rev-parse", "--is-shallow-repository") == "true":
            continue  # A shallow clone's first commit seems to add every file.
        at = datetime.fromtimestamp(int(seconds), UTC)
        for change in changes:
            name = change.rpartition("/")[2].removesuffix(".json")
            if change.startswith("M") and name in found:
                found[name] = found[name]._replace(changed_at=at)
            else:
                found[name] = Landing(commit, at, at)
    return found


_Z = 1.96  # For 95% intervals.
_LEAST_PULLS = 20
_LEAST_EXPECTED = 3  # With fewer expected at the earlier rate, even silence says nothing.
_RECENTLY = timedelta(days=180)

Trend = Literal["too early", "no baseline", "fewer", "more", "no clear change"]


class Rate(Frozen):
    complaints: int  # Pull requests that drew the complaint, each counted once.
    pull_requests: int
    per_100: float | None
    interval: tuple[float, float] | None


class Month(Frozen):
    month: str
    complaints: int
    pull_requests: int


class RuleImpact(Frozen):
    id: str
    rule_text: str
    merged_at: AwareDatetime
    before: Rate
    after: Rate
    verdict: Trend
    months: tuple[Month, ...]
    location: str = ""
    pulls_needed: int = 0  # While it is too early: how many more reviewed pull requests a verdict takes.
    look_again: date | None = None  # When those will have come, at the recent pace.


class _Pull(NamedTuple):
    repository: str
    first_reviewed: datetime


class _Timeline(NamedTuple):
    """The pull requests of some projects, counted once for all the rules about them."""

    dates: list[datetime]  # In order.
    months: dict[str, Month]  # In order, and with no complaints.


def impact(store: Store, rules: Sequence[RuleView] | None = None) -> list[RuleImpact]:
    """Of these rules, or of all that are active."""
    rules = active_rules(store) if rules is None else rules
    if not rules:
        return []
    landed = landings(store.repo)
    pulls, occasion_of = _reviewed_pulls(store)
    matched = defaultdict(set)
    for match in store.matches.all():
        if not match.contradicts:
            matched[match.rule_id].add(match.occasion)
    timeline = cache(lambda projects: _timeline(pulls, projects))
    whole_timeline = cache(lambda projects: _timeline(_collected_pulls(store), projects))
    unfinished = unlabelled_occasions(store)
    finished = {occasion: pull for occasion, pull in pulls.items() if occasion not in unfinished}
    finished_timeline = cache(lambda projects: _timeline(finished, projects))
    worded = written_on(store.repo, [rule for rule in rules if rule.standing == "written"])
    measured = []
    for rule in rules:
        cited = {occasion_of[item] for item in rule.evidence if item in occasion_of}
        merged_at = landed[rule.id].at if rule.id in landed else worded.get(rule.id, rule.since)
        complained = [pulls[occasion] for occasion in cited | matched[rule.id] if occasion in pulls]
        projects = frozenset(pull.repository for pull in complained)
        result = _measure(rule, merged_at, complained, timeline(projects))
        if result.verdict in ("fewer", "more"):
            # Threads that resemble a known lesson are labelled first, so the rest are no random sample. A trend must
            # hold if they have no complaint at all, and among the pull requests that are labelled in full.
            in_finished = [finished[occasion] for occasion in cited | matched[rule.id] if occasion in finished]
            readings = ((complained, whole_timeline(projects)), (in_finished, finished_timeline(projects)))
            if any(_measure(rule, merged_at, *reading).verdict != result.verdict for reading in readings):
                result = result.model_copy(update={"verdict": "too early"})
        measured.append(result)
    return measured


def written_on(repo: Repository, rules: Sequence[RuleView]) -> dict[str, datetime]:
    """By id, when the oldest of a rule's lines reached this branch. Before a shallow clone's start, it is unknown."""
    if not rules:
        return {}
    is_shallow = repo.ask("rev-parse", "--is-shallow-repository") == "true"
    default = default_commit(repo)
    blamed = cache(lambda path, guarded: _line_times(repo, path, None if guarded else default, is_shallow=is_shallow))
    dates = {}
    for rule in rules:
        times = blamed(rule.target, rule.guarded)[rule.line.line - 1 : rule.line.last_line]
        dates[rule.id] = datetime.fromtimestamp(min(times), UTC) if times else now()
    return dates


def _line_times(repo: Repository, path: str, commit: str | None, *, is_shallow: bool) -> list[int]:
    options = ("--line-porcelain", "--first-parent", "-w", "-M", "-C", "--no-root", *([commit] if commit else []))
    times = []
    for line in (repo.ask("blame", *options, "--", path) or "").split("\n"):
        if line.startswith("committer-time "):
            times.append(int(line.split()[1]))
        elif line == "boundary" and is_shallow:
            times[-1] = 0
    return times


def rate(complaints: int, pulls: int) -> Rate:
    """With Wilson's interval, which stays honest at small counts and at zero."""
    if not pulls:
        return Rate(complaints=0, pull_requests=0, per_100=None, interval=None)
    centre = (complaints + _Z**2 / 2) / (pulls + _Z**2)
    spread = _Z * math.sqrt(complaints * (pulls - complaints) / pulls + _Z**2 / 4) / (pulls + _Z**2)
    low = round(100 * max(0.0, centre - spread), 1)
    high = round(100 * (centre + spread), 1)
    return Rate(
        complaints=complaints, pull_requests=pulls, per_100=round(100 * complaints / pulls, 1), interval=(low, high)
    )


def _reviewed_pulls(store: Store) -> tuple[dict[str, _Pull], dict[str, str]]:
    """Only pull requests with a labelled thread count, since a complaint in any other could not have been seen."""
    threads = labelled_pull_threads(store)
    pulls = {thread.occasion: _Pull(thread.repository, thread.said_at) for thread in threads}
    return pulls, {thread.id: thread.occasion for thread in threads}


def _collected_pulls(store: Store) -> dict[str, _Pull]:
    return {thread.occasion: _Pull(thread.repository, thread.said_at) for thread in first_pull_threads(store)}


def _timeline(pulls: dict[str, _Pull], projects: frozenset[str]) -> _Timeline:
    dates = sorted(pull.first_reviewed for pull in pulls.values() if not projects or pull.repository in projects)
    counts = Counter(map(_month, dates))
    return _Timeline(dates, {month: Month(month=month, complaints=0, pull_requests=n) for month, n in counts.items()})


def _month(moment: datetime) -> str:
    return moment.isoformat()[:7]


def _measure(rule: RuleView, merged_at: datetime, complained: list[_Pull], timeline: _Timeline) -> RuleImpact:
    earlier_pulls = bisect_left(timeline.dates, merged_at)
    earlier_complaints = sum(pull.first_reviewed < merged_at for pull in complained)
    before = rate(earlier_complaints, earlier_pulls)
    after = rate(len(complained) - earlier_complaints, len(timeline.dates) - earlier_pulls)
    months = dict(timeline.months)
    for month, count in Counter(_month(pull.first_reviewed) for pull in complained).items():
        months[month] = months[month].model_copy(update={"complaints": count})
    verdict = _verdict(before, after)
    needed = _pulls_needed(before, after) if verdict == "too early" else 0
    return RuleImpact(
        id=rule.id,
        rule_text=rule.rule_text,
        merged_at=merged_at,
        before=before,
        after=after,
        verdict=verdict,
        months=tuple(months.values()),
        location=rule.location,
        pulls_needed=needed,
        look_again=_when_reviewed(needed, timeline.dates),
    )


def _pulls_needed(before: Rate, after: Rate) -> int:
    to_expect_some = math.ceil(_LEAST_EXPECTED * before.pull_requests / before.complaints) if before.complaints else 0
    return max(_LEAST_PULLS, to_expect_some) - after.pull_requests


def _when_reviewed(needed: int, dates: list[datetime]) -> date | None:
    recent = dates[bisect_left(dates, now() - _RECENTLY) :]
    if not needed or len(recent) < 2:
        return None
    days_each = max((now() - recent[0]).days, 1) / len(recent)
    return (now() + timedelta(days=math.ceil(needed * days_each))).date()


def _verdict(before: Rate, after: Rate) -> Trend:
    if after.pull_requests < _LEAST_PULLS or not after.interval:
        return "too early"
    if not before.complaints or not before.interval:
        return "no baseline"
    if after.interval[0] > before.interval[1]:
        return "more"
    if after.interval[1] < before.interval[0]:
        return "fewer"
    expected = after.pull_requests * before.complaints / before.pull_requests
    return "too early" if expected < _LEAST_EXPECTED else "no clear change"
