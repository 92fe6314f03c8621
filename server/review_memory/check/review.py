"""One change's way from hunks through suspects and votes to findings. It asks nobody; `judging` does."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Literal

from review_memory.check.change import Change, Hunk
from review_memory.check.context import Context, Origin
from review_memory.check.formats import Lint
from review_memory.check.inquiry import Inquiry
from review_memory.check.lens_review import LensReview
from review_memory.check.overview import Overview
from review_memory.check.passes import CheckForm, Pass
from review_memory.check.results import PARTLY_JUDGED, Checked, CheckOutcome, Coverage, Signal
from review_memory.check.rule_review import RuleReview
from review_memory.check.signals import inspect
from review_memory.check.suspects import Suspect, finding_key, findings_of, merged
from review_memory.core.store.store import Store
from review_memory.core.text import counted
from review_memory.engines.stage import Task

__all__ = ["Review", "finding_key"]


class Review:
    def __init__(
        self,
        store: Store,
        change: Change,
        lints: Sequence[Lint] | None = None,  # None if no linter's log was given.
        limit: int | None = None,
        origin: Origin | None = None,  # Without one, the change is taken for a patch.
    ) -> None:
        self.store, self.change = store, change
        origin = origin or Origin(is_patch=True)
        self._signals: list[Signal] = []
        self._certain: list[Suspect] = []
        if change.standard.lenses:
            self._signals, self._certain = inspect(change, lints)
        self._signals += change.signals
        context = Context(change, origin)
        overview = Overview(change, origin, context, self._signals)
        self._inquiry = Inquiry(store, change, overview.in_order(change.hunks[:limit]), lints or (), context, overview)
        self._rules, self._lenses = RuleReview(self._inquiry), LensReview(self._inquiry)
        self._advice = RuleReview(self._inquiry)

    @property
    def suspects(self) -> list[Suspect]:
        return [*self._certain, *self._rules.suspects, *self._lenses.suspects, *self._advice.suspects]

    def stage(self, name: str) -> Pass:
        """An empty pass of this name, to take answers with."""
        forms = {form.name: form for form in (*self._rules.forms, *self._lenses.forms)}
        return self._inquiry.stage(forms.get(name, self._rules.forms[0]))

    def first_passes(self) -> list[Pass]:
        """Those that wait for no answer, the costlier first."""
        passes = [self._lenses.first_pass()] if self.change.standard.lenses else []
        return [*passes, self._rules.first_pass()]

    def passes(self, *, has_second_engine: bool = False, is_capped: bool = False) -> Iterator[Pass]:
        """Let each be answered, as far as it can be, before taking the next. Each call starts afresh.

        Under a cap, the hunks that can fail nothing get only what the verdict leaves of it.
        """
        inquiry = self._inquiry
        inquiry.unanswered.clear()
        inquiry.unadvised.clear()
        later = self.change.optional if is_capped else set()
        self._rules = RuleReview(replace(inquiry, hunks=[hunk for hunk in inquiry.hunks if hunk.id not in later]))
        self._advice = RuleReview(replace(inquiry, hunks=[hunk for hunk in inquiry.hunks if hunk.id in later]))
        self._lenses = LensReview(inquiry)
        yield from self._rules.finding()
        yield from self._lenses.finding()
        yield from self._rules.verifying()
        yield from self._lenses.verifying(has_second_engine=has_second_engine)
        yield from self._advice.finding()
        yield from self._advice.verifying()

    def report(self, why_unanswered: Callable[[CheckForm, Task], str]) -> Checked:
        standard = self.change.standard
        linted = [*self._rules.linted, *self._advice.linted]
        kept = [suspect for suspect in self.suspects if suspect.stands is not False]
        findings = merged(findings_of(kept))
        hunks = [*self._coverage(why_unanswered), *self.change.left_out]
        hunks.sort(key=lambda hunk: (hunk.path, hunk.line or 0))
        counts = Counter(hunk.status for hunk in hunks)
        outcome: CheckOutcome = "findings" if findings else "clean"
        if counts["unavailable"]:
            outcome = "incomplete"
        return Checked(
            outcome=outcome,
            change=self.change.name,
            findings=tuple(findings),
            hunks=tuple(hunks),
            coverage={status: counts[status] for status in ("covered", "skipped", "unavailable")},
            refuted=len(self.suspects) - len(kept),
            linted=len(linted),
            lenses=standard.lenses,
            fail_on=standard.config.check.fail_on,
            summary=self._lenses.summary,
            signals=tuple(self._signals),
            raised=tuple(findings_of(kept + linted)),
            risk=self.change.hunks[0].risk if self.change.hunks else "low",
        )

    def _coverage(self, why_unanswered: Callable[[CheckForm, Task], str]) -> Iterator[Coverage]:
        asked = {hunk.id for hunk in self._inquiry.hunks}
        doubts, unadvised = {}, set(self._inquiry.unadvised)
        for each in self.suspects:
            if not each.doubt or each.stands is not None:
                continue
            if each.rule and each.rule.id in self._inquiry.advisory_rules and each.hunk.id not in self.change.optional:
                unadvised.add(each.hunk.id)
            else:
                doubts[each.hunk.id] = each.doubt
        for hunk in self.change.hunks:
            if hunk.id not in asked:
                yield _covering(hunk, "unavailable", "It is beyond --limit.")
            elif hunk.id in self._inquiry.unanswered:
                yield _covering(hunk, "unavailable", why_unanswered(*self._inquiry.unanswered[hunk.id]))
            elif hunk.id in doubts:
                yield _covering(hunk, "unavailable", f"A finding is not verified. {doubts[hunk.id]}")
            elif hunk.id in unadvised:
                yield _covering(hunk, "covered", PARTLY_JUDGED)
            else:
                yield _covering(hunk, "covered", f"judged against {self._judged_against(hunk)}")

    def _judged_against(self, hunk: Hunk) -> str:
        parts = [counted(len(hunk.rules), "rule")] if hunk.rules else []
        if self.change.standard.lenses:
            parts.append("the lenses")
        return " and ".join(parts)


def _covering(hunk: Hunk, status: Literal["covered", "unavailable"], reason: str) -> Coverage:
    return Coverage(
        id=hunk.id, path=hunk.path, line=hunk.changed[0].number, status=status, reason=reason, risk=hunk.risk
    )
