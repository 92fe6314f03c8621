"""What a proposal says, given an idea and its evidence."""

from collections import Counter
from collections.abc import Sequence

from review_memory.core.records.labeling import Label
from review_memory.core.records.proposal import Citation, Objection, Proposal
from review_memory.core.records.record import now
from review_memory.core.words import stems
from review_memory.engines.stage import Json
from review_memory.learn.ideas import Idea
from review_memory.learn.lessons import Lesson, spread, weight

NOT_VETTED = "The model has not read the code for this yet. `distill` has it do so for its own best proposals."


def is_touched(proposal: Proposal) -> bool:
    """Whether it is in any part a person's work."""
    return proposal.origin != "distill" or any(event.type != "superseded" for event in proposal.history)


def fresh(idea: Idea, lessons: Sequence[Lesson], earlier: Proposal | None) -> Proposal:
    proposal = Proposal(
        candidate_id=idea.id,
        created_at=earlier.created_at if earlier else now(),
        repository=lessons[0].repository,
        **_wording(idea, lessons),
    )
    return with_evidence(proposal, _citations(lessons, idea.rule_text))


def joined(proposal: Proposal, idea: Idea | None, lessons: Sequence[Lesson], kept: Sequence[Citation]) -> Proposal:
    """Change only the evidence and rank. A draft that was merely put off also gets a model's better words."""
    if idea and lessons and proposal.origin == "distill":
        unedited = all(event.type == "decided" for event in proposal.history)
        wording = _wording(idea, lessons)
        improves = proposal.draft and unedited and not idea.draft
        changes = wording if improves else {"rank": wording["rank"], "objection": _late_objection(proposal, idea)}
        proposal = proposal.model_copy(update=changes)
    by_item = {citation.item: citation for citation in kept}
    for citation in _citations(lessons, proposal.rule_text):
        by_item[citation.item] = citation
    return with_evidence(proposal, list(by_item.values()))


def with_evidence(proposal: Proposal, citations: Sequence[Citation]) -> Proposal:
    refs = tuple(citation.item for citation in citations)
    return proposal.model_copy(update={"evidence": tuple(citations), "evidence_refs": refs})


def _wording(idea: Idea, lessons: Sequence[Lesson]) -> Json:
    return {
        "rule_text": idea.rule_text,
        "labels": _labels(lessons),
        "scope": idea.scope,
        "confidence": idea.confidence,
        "rationale": _rationale(idea, lessons),
        "suggested_target": idea.target,
        "enforce_with": idea.enforce_with,
        "objection": _objection(idea),
        "draft": idea.draft,
        "rank": round(weight(lessons, idea.cohesion) * idea.confidence, 3),
    }


def _objection(idea: Idea) -> Objection | None:
    if idea.awaits_code:
        warning = NOT_VETTED
    elif idea.vetting and idea.vetting.warning:
        warning = idea.vetting.warning
    else:
        return None
    return Objection(rule_text=idea.rule_text, scope=idea.scope, warning=warning)


def _late_objection(proposal: Proposal, idea: Idea) -> Objection | None:
    """A person took it up while the model read the code. Its words stay, and the verdict stands beside them."""
    said = proposal.objection
    if not said or said.warning != NOT_VETTED or not idea.vetting or idea.awaits_code:
        return said
    if idea.withdrawn:
        return said.model_copy(update={"warning": idea.withdrawn})
    if (said.rule_text, said.scope) == (idea.rule_text, idea.scope):
        return _objection(idea)
    where = "" if idea.scope == "repository" else f" for {', '.join(idea.scope)}"
    warning = f"The model's words{where} are now: {idea.rule_text} {idea.vetting.warning}"
    return said.model_copy(update={"warning": warning.strip()})


def _citations(lessons: Sequence[Lesson], rule_text: str) -> list[Citation]:
    """A card shows the first few, so those are quotable, say the most of the rule, and are from different occasions."""
    topic = set(stems(rule_text))

    def place(lesson: Lesson) -> tuple[bool, bool, int, str]:
        said = lesson.citation
        return not said.quotable, not lesson.decision, -len(topic.intersection(stems(said.quote))), lesson.id

    return [lesson.citation for lesson in spread(sorted(lessons, key=place))]


def _labels(lessons: Sequence[Lesson]) -> tuple[Label, ...]:
    """Those that a third of the evidence has, the commonest first."""
    counts: Counter[Label] = Counter()
    for lesson in lessons:
        counts.update(lesson.labels)
    highest = max(counts.values(), default=0)
    return tuple(label for label, count in counts.most_common() if 3 * count >= len(lessons) or count == highest)


def _rationale(idea: Idea, lessons: Sequence[Lesson]) -> str:
    decision = next((lesson.citation for lesson in lessons if lesson.decision), None)
    if len({lesson.occasion for lesson in lessons}) > 1:
        return idea.rationale
    if idea.witnesses:
        return f"{idea.rationale} It was said once, and the model found it followed in {' and '.join(idea.witnesses)}."
    if not decision:
        return idea.rationale
    who = "a maintainer stated" if decision.url else "a person working in this repository gave"
    return f"{idea.rationale} One occasion is enough: {who} it as a standing decision."
