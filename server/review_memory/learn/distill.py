"""The distill stage: which groups of lessons make a rule, and in what words."""

import time
from collections import Counter
from collections.abc import Container, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from review_memory.core.errors import ReviewMemoryError
from review_memory.core.records.labeling import OFFLINE_ENGINE, Label
from review_memory.core.store.store import Store
from review_memory.core.text import one_line, shorten
from review_memory.engines.cache import strikes, strikes_key
from review_memory.engines.leases import open_packets
from review_memory.engines.stage import AGENT_ENGINE, Form, Json, Refusal, Task, Verdict
from review_memory.journal.pages import refresh
from review_memory.learn import vetting
from review_memory.learn.backlog import GroupQueue
from review_memory.learn.ideas import Considered, Group, Idea, considered
from review_memory.learn.lessons import Lessons, shortfall
from review_memory.learn.merge_answers import AnswerMerger
from review_memory.learn.reconcile import Reconciler
from review_memory.learn.written_context import WrittenContext
from review_memory.rules.files.choice import check_target, suggest_target
from review_memory.rules.files.wording import clean_rule_text
from review_memory.rules.scope import check_scope
from review_memory.rules.today import Today
from review_memory.rules.written import written_rules

_GROUPS_A_SEARCH = 200
_SEARCH_SECONDS = 20.0
_TEXT = {"type": "string"}
_TEXTS = {"type": "array", "items": _TEXT}
FORM = Form(
    name="distill",
    noun="group",
    tasks="groups",
    nothing="none",
    entries="rules",
    reference="group",
    entry_schema={
        "type": "object",
        "properties": {
            "group": _TEXT,
            "rule_text": {"type": "string", "maxLength": 500},
            "evidence_refs": _TEXTS | {"minItems": 1},
            "scope": {"anyOf": [{"const": "repository"}, _TEXTS]},
            "confidence": {"type": "number", "minimum": 0, "maximum": 1},
            "rationale": {"type": "string", "maxLength": 1000},
            "suggested_target": _TEXT,
            "same_as": _TEXT,
            "conflicts_with": {"anyOf": [_TEXT, _TEXTS]},
            "enforce_with": {"type": "string", "maxLength": 120},
            **vetting.ENTRY_FIELDS,
        },
        "required": ["group", "rule_text", "evidence_refs", "scope", "confidence", "rationale"],
    },
    shared="written_rules",
    most_tasks=40,
    answer_tokens=130,
)


@dataclass(frozen=True)
class DistillStage:
    store: Store
    form: Form = FORM

    def prepare(self, engine: str) -> None:
        GroupQueue(self.store, engine).prepare()

    def due(self, engine: str, skip: Container[str]) -> Iterator[Task]:
        waiting = GroupQueue(self.store, engine)
        names = [name for name in waiting.ids() if name not in skip]
        today, written = Today(self.store), WrittenContext(written_rules(self.store))
        for start in range(0, len(names), _GROUPS_A_SEARCH):
            groups = list(waiting.groups.many(names[start : start + _GROUPS_A_SEARCH]))
            found = today.code_for([(queued.group.repository, queued.shown["items"]) for queued in groups])
            for queued, code in zip(groups, found, strict=True):
                shown, facts = queued.shown | {"code": code}, queued.group.model_dump(mode="json")
                shared = written.for_group(queued.written)
                yield Task(id=queued.id, shown=shown, shared=shared, facts=facts, evidence=tuple(queued.group.lessons))
        if engine != OFFLINE_ENGINE and not self._groups_are_out():  # The best proposals are known only then.
            yield from self._in_time(vetting.tasks(self.store, skip, today, written), engine)

    def remaining(self, engine: str) -> int:
        groups = len(GroupQueue(self.store, engine).ids())
        return groups if engine == OFFLINE_ENGINE else groups + len(vetting.waiting(self.store))

    def check(self, task: Task, entries: Sequence[Json]) -> None:
        group = Group.model_validate(task.facts)
        nearby = {rule["id"] for rule in task.shown["nearby_rules"]}
        for entry in entries:
            if not nearby.issuperset(_named(entry, "same_as") + _named(entry, "conflicts_with")):
                nearby.update(self._written_ids)  # A packet lists them once, for all of its groups.
            _check_references(entry, group, nearby)
            if not entry["rationale"].strip():
                raise Refusal("The rationale is empty. Say in a sentence why the rule matters.")
            self._check_wording(entry)
        if vetting.is_draft(task):
            vetting.check(task, entries)
        else:
            self._check_support(group, entries)

    def save(self, verdicts: Sequence[Verdict]) -> Mapping[str, int]:
        looks = [verdict for verdict in verdicts if vetting.is_draft(verdict.task)]
        groups = [verdict for verdict in verdicts if not vetting.is_draft(verdict.task)]
        counts: Counter[str] = Counter()
        if looks:
            counts += self._save_looks(looks)
        if groups:
            counts += self._save_groups(groups)
        refresh(self.store)
        return counts

    def judge_offline(self, task: Task) -> Sequence[Json]:
        from review_memory.learn.offline_drafts import judge

        group = Group.model_validate(task.facts)
        lessons = Lessons(self.store).current(group.lessons)
        return [entry | {"group": task.id} for entry in judge(group, lessons)]

    def _in_time(self, drafts: Iterator[Task], engine: str) -> Iterator[Task]:
        """The store is locked while their searches run, so in a large tree the rest wait for the next packet."""
        deadline = time.monotonic() + _SEARCH_SECONDS
        for draft in drafts:
            yield draft
            may_be_parked = strikes(self.store).readable(strikes_key(self.form, draft, engine))
            if time.monotonic() >= deadline and not may_be_parked:  # Or it would hold up the others for good.
                return

    def _groups_are_out(self) -> bool:
        """With a model, whose run then goes on to the drafts. An agent may never answer, so nobody waits for one."""
        for packet in open_packets(self.store).all():
            is_call = packet.stage == self.form.name and packet.engine != AGENT_ENGINE
            if is_call and not all(map(vetting.is_draft, packet.tasks)):
                return True
        return False

    def _save_groups(self, verdicts: Sequence[Verdict]) -> Counter[str]:
        reconciler = Reconciler(self.store)
        merger = AnswerMerger(reconciler)
        seen_by_model = []
        for verdict in verdicts:
            group = Group.model_validate(verdict.task.facts)
            draft = verdict.engine == OFFLINE_ENGINE
            rules = []
            for entry in verdict.entries:
                idea = self._idea(entry, group, reconciler.lessons, draft=draft)
                if entry.get("search") and self._today.can_search(group.repository):
                    idea = idea.model_copy(update={"vetting": vetting.begun(entry)})
                rules.append((idea, entry.get("same_as")))
            merger.merge(group, rules, draft=draft)
            if not draft:
                keys = {lesson.id: lesson.key for lesson in reconciler.lessons.current(group.lessons)}
                seen_by_model.append(Considered(id=verdict.task.id, lessons=keys, checked=group.doubtful))
        counts = reconciler.write()
        considered(self.store).put_many(seen_by_model)
        answered = {verdict.task.id for verdict in verdicts}
        engines = {verdict.engine for verdict in verdicts}
        for engine in engines | {OFFLINE_ENGINE}:
            GroupQueue(self.store, engine).remove(answered)
        counts["declined"] = sum(not verdict.entries for verdict in verdicts)
        return counts

    def _save_looks(self, verdicts: Sequence[Verdict]) -> Counter[str]:
        reconciler = Reconciler(self.store)
        merger = AnswerMerger(reconciler)
        for verdict in verdicts:
            earlier = vetting.still_asked(verdict.task, reconciler.ideas)
            if earlier and verdict.entries:
                (entry,) = verdict.entries
                worded = self._idea(entry, Group.model_validate(verdict.task.facts), reconciler.lessons, draft=False)
                merger.reword(vetting.advanced(verdict.task, earlier, worded, entry), entry.get("same_as"))
            elif earlier:
                reconciler.put_idea(vetting.withdrawn(earlier))
                reconciler.reconcile([earlier.id])
        with GroupQueue(self.store, verdicts[0].engine).changing_ideas():
            counts = reconciler.write()
        del counts["updated"]  # Every look changes its proposal.
        return counts + Counter(looks=len(verdicts))

    @cached_property
    def _today(self) -> Today:
        return Today(self.store)

    @cached_property
    def _written_ids(self) -> set[str]:
        return {rule.id for rule in written_rules(self.store)}

    def _check_wording(self, entry: Json) -> None:
        try:
            clean_rule_text(entry["rule_text"])
            check_scope(entry["scope"])
            if entry.get("suggested_target"):
                check_target(self.store, entry["suggested_target"])
        except ReviewMemoryError as error:
            raise Refusal(str(error)) from None

    def _check_support(self, group: Group, entries: Sequence[Json]) -> None:
        """One thin rule beside a sound one is kept quiet until it has more evidence, which spares a second call."""
        lessons = Lessons(self.store)
        problems = []
        for entry in entries:
            if _named(entry, "same_as") or _named(entry, "conflicts_with"):
                return
            problems.append(shortfall(lessons.current(group.cited(entry["evidence_refs"]))))
        if problems and all(problems) and not shortfall(lessons.current(group.lessons)):
            raise Refusal(f"{problems[0]} Cite more items, or list the group in `none`.")

    def _idea(self, entry: Json, group: Group, lessons: Lessons, *, draft: bool) -> Idea:
        supporting = lessons.current(group.cited(entry["evidence_refs"]))
        text = clean_rule_text(entry["rule_text"])
        scope = check_scope(entry["scope"])
        if entry.get("suggested_target"):
            target = check_target(self.store, entry["suggested_target"])
        else:
            labels: set[Label] = set()
            for lesson in supporting:
                labels.update(lesson.labels)
            target = suggest_target(self.store, scope, tuple(sorted(labels)), text)
        return Idea(
            id="",
            rule_text=text,
            scope=scope,
            confidence=entry["confidence"],
            rationale=one_line(entry["rationale"]),
            target=target,
            repository=group.repository,
            cohesion=group.cohesion(entry["evidence_refs"]),
            draft=draft,
            support={lesson.id: lesson.key for lesson in supporting},
            enforce_with=one_line(entry.get("enforce_with", "")) or None,
            conflicts_with=tuple(_named(entry, "conflicts_with")),
        )


def _check_references(entry: Json, group: Group, nearby: Container[str]) -> None:
    for ref in entry["evidence_refs"]:
        if ref not in group.stands_for:
            raise Refusal(f"{shorten(ref, 40)!r} in evidence_refs is not an item of this group.")
    same, opposite = _named(entry, "same_as"), _named(entry, "conflicts_with")
    for name in same + opposite:
        if name not in nearby:
            raise Refusal(f"{shorten(name, 40)!r} is not among this group's nearby_rules or the written_rules.")
    if set(same) & set(opposite):
        raise Refusal("A rule cannot be both same_as and conflicts_with one rule. Choose one.")


def _named(entry: Json, field: str) -> list[str]:
    """The ids in a field that holds one or a list."""
    value = entry.get(field) or []
    return [value] if isinstance(value, str) else list(value)
