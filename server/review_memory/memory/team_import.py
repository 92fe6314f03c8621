"""Taking in the labels and proposals of a teammate's export, once its threads are in the inbox.

The file is outside data: its text is redacted and checked like a model's answer, and it can decide nothing.
"""

import re
from collections import Counter
from collections.abc import Sequence

from review_memory.collect.ingest import Collected
from review_memory.collect.readers.team import AsExported, Distilled, Judgment, is_item_id
from review_memory.core.errors import ReviewMemoryError
from review_memory.core.records.labeling import OFFLINE_ENGINE, PERSON, LabelEvidence, Labeling
from review_memory.core.records.proposal import Objection, Proposal
from review_memory.core.redaction.injection import instructs_an_ai
from review_memory.core.redaction.redactor import Redactor, could_give, occurrences, secrets_at
from review_memory.core.store.queries import pull_thread_revisions
from review_memory.core.store.store import Store
from review_memory.core.text import counted, digest, one_line
from review_memory.engines.stage import AGENT_ENGINE
from review_memory.learn.backlog import GroupQueue
from review_memory.learn.drafting import NOT_VETTED, is_touched, with_evidence
from review_memory.learn.ideas import Considered, considered, considered_lessons
from review_memory.learn.lessons import Lessons
from review_memory.learn.reconcile import Reconciler
from review_memory.rules.files.choice import check_target
from review_memory.rules.files.wording import clean_rule_text
from review_memory.rules.scope import check_scope

_TEAMMATE = "teammate"
_CANDIDATE_ID = re.compile(r"[0-9a-f]{8}")


def import_judgments(store: Store, judgments: Sequence[Judgment]) -> Collected:
    importer = _Importer(store)
    with store.lock():
        importer.note_redactions([each for each in judgments if isinstance(each, AsExported)])
        labels = importer.labels([each for each in judgments if isinstance(each, Labeling)])
        offered = [each for each in judgments if isinstance(each, Proposal)]
        proposals = importer.proposals(offered)
        _spare_distilling(store, [each for each in judgments if isinstance(each, Distilled)], offered)
    news = f"Imported {counted(labels, 'label')} and {counted(proposals, 'pending proposal')}."
    return Collected(skipped=+importer.skipped, notes=(news,) if labels or proposals else ())


def _spare_distilling(store: Store, distilled: Sequence[Distilled], offered: Sequence[Proposal]) -> None:
    """What the teammate's model weighed is not asked about again, unless its proposal did not get in."""
    unplaced = {ref for proposal in offered for ref in proposal.evidence_refs}
    for proposal in store.proposals.all():
        if not proposal.draft:
            unplaced.difference_update(proposal.evidence_refs)
    seen, checked_here = considered_lessons(store)
    checked = {item for each in distilled for item in each.checked}
    claimed = {}
    for each in distilled:
        for item, key in each.lessons.items():
            weighed_here = checked_here if item in checked else seen
            if is_item_id(item) and item not in unplaced and (item, key) not in weighed_here:
                claimed[item] = key
    lessons = {each.id: each.key for each in Lessons(store).current(claimed)}
    if lessons:
        for engine in (AGENT_ENGINE, OFFLINE_ENGINE):
            GroupQueue(store, engine).reset()
        compared = tuple(sorted(checked & lessons.keys()))
        name = f"team-{digest(*lessons, *lessons.values(), *compared)[:12]}"
        considered(store).put(Considered(id=name, lessons=lessons, checked=compared))


class _Importer:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._redactor = Redactor(store.config.collect.redact)
        self._redacted_revisions: dict[tuple[str, str], str] = {}
        self._secrets: set[str] = set()  # A lesson may repeat one without the name that gave it away.
        self.skipped: Counter[str] = Counter()

    def note_redactions(self, exported: Sequence[AsExported]) -> None:
        """A thread that differs from the exported one only by what was redacted here keeps its label."""
        texts = {each.id: each.text for each in exported}
        for item in self._store.items.many(texts):
            text = texts[item.id]
            if text != item.raw_text and could_give(text, item.raw_text):
                as_exported = item.model_copy(update={"raw_text": text})
                self._redacted_revisions[item.id, as_exported.revision] = item.revision
                self._secrets |= secrets_at(text, self._redactor.missed(text))

    def labels(self, offered: Sequence[Labeling]) -> int:
        revisions = pull_thread_revisions(self._store)
        current = {each.id: each for each in offered if revisions.get(each.id) == self._revision(each)}
        for ours in self._store.labels.many(list(current)):
            if ours.engine == PERSON or (
                ours.revision == revisions[ours.id] and (not ours.draft or current[ours.id].draft)
            ):
                del current[ours.id]
        for key in self._store.corrections.keys():  # noqa: SIM118 - a folder is no mapping
            current.pop(key, None)
        taken = [self._labeling(each) for each in current.values() if self._is_sound(each.lesson, each.confidence)]
        self._store.labels.put_many(taken)
        return len(taken)

    def proposals(self, offered: Sequence[Proposal]) -> int:
        """The reconciler then applies what this clone knows: its rules, refusals and conflicts."""
        if not offered:
            return 0
        reconciler, taken = Reconciler(self._store), []
        for each in offered:
            if not _is_news(reconciler, each):
                continue
            if proposal := self._proposal(reconciler, each):
                reconciler.proposals[proposal.key] = proposal
                taken.append(proposal.key)
        reconciler.reconcile(taken)
        changes = reconciler.write()
        return changes["proposed"] + changes["updated"]

    def _revision(self, offered: Labeling) -> str:
        return self._redacted_revisions.get((offered.id, offered.revision), offered.revision)

    def _labeling(self, offered: Labeling) -> Labeling:
        return Labeling(
            id=offered.id,
            revision=self._revision(offered),
            labels=tuple(
                LabelEvidence(label=each.label, evidence=self._text(each.evidence)) for each in offered.labels
            ),
            engine=_TEAMMATE if offered.engine == PERSON else one_line(offered.engine)[:100],
            labeled_at=offered.labeled_at,
            confidence=offered.confidence,
            lesson=self._text(offered.lesson),
            policy=offered.policy,
            explanation=self._text(offered.explanation),
        )

    def _proposal(self, reconciler: Reconciler, offered: Proposal) -> Proposal | None:
        """Built anew, so that it is pending and cites this store's own items whatever the file says."""
        citations = [lesson.citation for lesson in reconciler.lessons.many(offered.evidence_refs)]
        if not citations:
            self.skipped["proposal_without_evidence"] += 1
            return None
        warning = _warning(offered)
        if not self._is_sound(f"{offered.rule_text}\n{offered.rationale}\n{warning}", offered.confidence):
            return None
        try:
            proposal = Proposal(
                candidate_id=offered.candidate_id,
                rule_text=clean_rule_text(self._text(offered.rule_text)),
                labels=offered.labels,
                scope=check_scope(offered.scope),
                confidence=offered.confidence,
                rationale=self._text(offered.rationale),
                suggested_target=check_target(self._store, offered.suggested_target),
                created_at=offered.created_at,
                repository=offered.repository,
                rank=offered.rank,
                draft=offered.draft,
                enforce_with=self._text(offered.enforce_with or "") or None,
            )
        except ReviewMemoryError:
            self.skipped["unsound_judgment"] += 1
            return None
        if warning:
            objection = Objection(rule_text=proposal.rule_text, scope=proposal.scope, warning=self._text(warning))
            proposal = proposal.model_copy(update={"objection": objection})
        return with_evidence(proposal, citations)

    def _is_sound(self, text: str, confidence: float) -> bool:
        sound = 0 <= confidence <= 1 and not instructs_an_ai(text)
        self.skipped.update(unsound_judgment=not sound)
        return sound

    def _text(self, text: str) -> str:
        text = self._redactor.clean(text)
        return one_line(self._redactor.without(text, list(occurrences(text, self._secrets))))


def _warning(proposal: Proposal) -> str:
    said = proposal.objection
    return said.warning if said and (said.rule_text, said.scope) == (proposal.rule_text, proposal.scope) else ""


def _is_news(reconciler: Reconciler, offered: Proposal) -> bool:
    if offered.kind not in ("add", "replace") or not _CANDIDATE_ID.fullmatch(offered.key):
        return False
    if ours := reconciler.proposals.get(offered.key):
        untouched = ours.status == "pending" and not is_touched(ours) and offered.key not in reconciler.ideas
        is_vetted_now = _warning(ours) == NOT_VETTED and _warning(offered) != NOT_VETTED and not offered.draft
        has_more = set(ours.evidence_refs) < set(offered.evidence_refs)
        return untouched and (ours.draft > offered.draft or is_vetted_now or has_more)
    known = reconciler.existing
    return offered.key not in known.by_id and not known.saying("same", offered.rule_text, offered.repository)
