"""The distiller's second look: its rule comes back with what its own searches find in today's code.

Only an answer that asks for searches gets one, so a program that knows nothing of this never meets it.
"""

from collections.abc import Container, Iterator, Mapping, Sequence
from itertools import islice

from review_memory.core.records.record import Identified
from review_memory.core.store.folder import Folder
from review_memory.core.store.store import Store
from review_memory.core.text import digest, one_line, shorten
from review_memory.engines.stage import Json, Refusal, Task, printed_size, prompt
from review_memory.learn.drafting import is_touched
from review_memory.learn.existing_rules import Knowledge, from_files, from_proposals
from review_memory.learn.group_question import add_reasons, nearby_rules, shown_items
from review_memory.learn.ideas import Group, Idea, Vetting, ideas
from review_memory.learn.lessons import Lesson, Lessons, spread
from review_memory.learn.written_context import WrittenContext
from review_memory.rules.code_search import Search
from review_memory.rules.today import Today

BEST = 20  # The others wait until a decision, or a verdict on one of these, moves them up.
_MOST_LOOKS = 3
_MOST_SEARCHES = 4
_MOST_ITEMS = 6
_MOST_CONTEXT = 30  # Lines.
_ROOM = 5600  # Characters of new samples in one look.
_ROOM_AGAIN = 200  # For each search that was shown before, since a call remembers nothing.
_LEAST_FOLLOWING = 2  # Files.
# With the instructions, a draft must fit an agent's packet by itself.
_DRAFT_BYTES = 17_000
_ITEM_BYTES = 7_000
_NEARBY_BYTES = 4_000
_LISTS = ("samples", "by_file", "matched", "pattern_is_nowhere_in")
_SAW_NO_CODE = "The model could not check this, since none of its searches read any code."
_LOOKS_RAN_OUT = "The model still wanted to search the code when its last look ended."

_PATTERN = {"type": "string", "maxLength": 300}
_LINES = {"type": "integer", "minimum": 0}
ENTRY_FIELDS = {
    "search": {
        "type": "array",
        "items": {
            "type": "object",
            "properties": {
                "pattern": _PATTERN | {"minLength": 1},
                "files": _PATTERN,
                "skip": _PATTERN,
                "before": _LINES,
                "after": _LINES,
                "unless": _PATTERN,
            },
            "required": ["pattern"],
        },
    },
    "warning": {"type": "string", "maxLength": 300},
    "followed_in": {"type": "array", "items": {"type": "string"}},
}


def picked_once(store: Store) -> Folder[Identified]:
    """The ids of ideas that wait with no proposal to rank them."""
    return store.state("picked-once", Identified)


def waiting(store: Store) -> list[Idea]:
    best = [proposal.key for proposal in store.proposals.ranked("pending", limit=BEST) if not is_touched(proposal)]
    names = dict.fromkeys([*best, *sorted(picked_once(store).keys())])
    lessons = Lessons(store)
    return [idea for idea in ideas(store).many(names) if idea.awaits_code and lessons.current(idea.support)]


def tasks(store: Store, skip: Container[str], today: Today, written: WrittenContext) -> Iterator[Task]:
    due = [idea for idea in waiting(store) if _task_id(idea) not in skip]
    if not due:
        return
    lessons, header = Lessons(store), {"draft_instructions": prompt("distill-drafts")}
    proposals = {proposal.key: proposal for proposal in store.proposals.all()}
    existing = Knowledge([*from_files(store), *from_proposals(proposals.values())])
    for idea in due:
        vetting = _vetting(idea)
        shown_lessons = spread(lessons.current(idea.support))[:_MOST_ITEMS]
        items = _first_within(shown_items(shown_lessons), _ITEM_BYTES)
        shown_lessons = shown_lessons[: len(items)]
        nearby = [rule for rule in nearby_rules(shown_lessons, existing, (), ()) if rule["id"] != idea.id]
        add_reasons(nearby, proposals)
        draft = {"rule_text": idea.rule_text, "scope": idea.scope, "confidence": idea.confidence}
        shown: Json = {
            "items": items,
            "nearby_rules": _first_within(nearby, _NEARBY_BYTES),
            "code": today.code_for([(idea.repository, [{"lesson": idea.rule_text}])])[0],
            "draft": draft | {"rationale": idea.rationale},
            "found": _found(vetting, today),
            "looks_left": _looks_left(vetting),
        }
        _trim(shown["found"], _DRAFT_BYTES - printed_size(shown | {"found": []}))
        shared: tuple[Json, ...] = ()
        if vetting.seen_once:
            shown["seen_once"] = True
            if not vetting.looks:  # No group has been held against the written rules for it.
                shared = written.for_group(rule.id for rule in existing.near([idea.rule_text], idea.repository))
        facts = _group(idea, shown_lessons).model_dump(mode="json") | {"idea": idea.id}
        evidence = tuple(idea.support)
        yield Task(id=_task_id(idea), shown=shown, shared=shared, header=header, facts=facts, evidence=evidence)


def is_draft(task: Task) -> bool:
    return "draft" in task.shown


def check(task: Task, entries: Sequence[Json]) -> None:
    if len(entries) > 1:
        raise Refusal("A draft becomes one rule at most. Give the one that the code bears out best.")
    for entry in entries:
        goes_on = entry.get("search") and task.shown["looks_left"]
        if goes_on or entry.get("same_as") or not task.shown.get("seen_once"):
            continue
        following = set(entry.get("followed_in", ()))
        if strange := following - _files_in(task.shown["found"]):
            raise Refusal(f"{shorten(min(strange), 80)!r} in followed_in is not a file that `found` names.")
        if len(following) < _LEAST_FOLLOWING:
            raise Refusal("It was seen once, so name two files in followed_in, or `search` for them, or choose `none`.")


def begun(entry: Json) -> Vetting:
    return Vetting(asked=_searches(entry))


def still_asked(task: Task, known: Mapping[str, Idea]) -> Idea | None:
    """The task's idea, unless another answer has moved it on."""
    idea = known.get(task.facts["idea"])
    return idea if idea and idea.awaits_code and _task_id(idea) == task.id else None


def withdrawn(idea: Idea) -> Idea:
    ended = Vetting(is_done=True, withdrawn="The model withdrew it after reading today's code.")
    return idea.model_copy(update={"vetting": ended})


def advanced(task: Task, earlier: Idea, worded: Idea, entry: Json) -> Idea:
    """The new wording, on the evidence that the idea had."""
    before = _vetting(earlier)
    asked = _searches(entry) if _looks_left(before) else ()
    named = _files_in(task.shown["found"])
    following = tuple(path for path in dict.fromkeys(entry.get("followed_in", ())) if path in named)
    vetting = Vetting(
        asked=asked,
        answered=(*before.answered, *before.asked) if asked else (),
        looks=before.looks + 1,
        is_done=not asked,
        seen_once=before.seen_once,
        warning=_warning(task, entry),
        followed_in=following[:_LEAST_FOLLOWING] if len(following) >= _LEAST_FOLLOWING else (),
    )
    conflicts = tuple(dict.fromkeys([*earlier.conflicts_with, *worded.conflicts_with]))
    kept = {"id": earlier.id, "support": earlier.support, "cohesion": earlier.cohesion, "conflicts_with": conflicts}
    enforce_with = worded.enforce_with or earlier.enforce_with  # A draft does not show it.
    return worded.model_copy(update=kept | {"vetting": vetting, "enforce_with": enforce_with})


def _warning(task: Task, entry: Json) -> str:
    said = one_line(entry.get("warning", ""))
    if not any("lines" in result and result["files_searched"] for result in task.shown["found"]):
        return f"{_SAW_NO_CODE} {said}".strip()
    if said:
        return f"The model notes: {said}"
    return _LOOKS_RAN_OUT if entry.get("search") else ""


def _vetting(idea: Idea) -> Vetting:
    return idea.vetting or Vetting()


def _looks_left(vetting: Vetting) -> int:
    """After the one that is due. The first look at a lesson that was seen once shows no code."""
    return _MOST_LOOKS - vetting.looks - (not vetting.seen_once)


def _task_id(idea: Idea) -> str:
    return "d" + digest(idea.id, idea.rule_text, _vetting(idea).model_dump_json())[:9]


def _searches(entry: Json) -> tuple[Search, ...]:
    searches = []
    for asked in entry.get("search", ())[:_MOST_SEARCHES]:
        around = {side: min(asked.get(side, 0), _MOST_CONTEXT) for side in ("before", "after")}
        searches.append(Search.model_validate(asked | around))
    return tuple(searches)


def _found(vetting: Vetting, today: Today) -> list[Json]:
    found: list[Json] = []
    for search in vetting.answered:
        if search not in vetting.asked:
            again = today.search.run(search, _ROOM_AGAIN)
            again.pop("matched", None)
            found.append(again | {"shown_before": True})
    room = _ROOM
    for place, search in enumerate(vetting.asked):
        found.append(today.search.run(search, room // (len(vetting.asked) - place)))
        room -= sum(map(len, found[-1].get("samples", ())))
    return found


def _first_within(things: Sequence[Json], room: int) -> list[Json]:
    kept = list(things)
    while len(kept) > 1 and printed_size(kept) > room:
        kept.pop()
    return kept


def _trim(found: Sequence[Json], room: int) -> None:
    """Long paths and other scripts take many bytes. The counts stay, and what is new is cut last."""
    for results in ([result for result in found if "shown_before" in result], found):
        while printed_size({"found": found}) > room:
            lists = [(result, name) for result in results for name in _LISTS if result.get(name)]
            if not lists:
                break
            result, name = max(lists, key=lambda each: printed_size(each[0][each[1]]))
            result[name] = _halved(result[name])
            result["lists_cut_short"] = True


def _halved(listed: Json | list[str]) -> Json | list[str]:
    if isinstance(listed, dict):
        return dict(islice(listed.items(), len(listed) // 2))
    if len(listed) == 1 and "\n" in listed[0]:  # One sample loses its last lines.
        return [listed[0].rpartition("\n")[0]]
    return listed[: len(listed) // 2]


def _files_in(found: Sequence[Json]) -> set[str]:
    files: set[str] = set()
    for result in found:
        files.update(result.get("by_file", ()))
        files.update(sample.partition("\n")[0].rpartition(":")[0] for sample in result.get("samples", ()))
    return files


def _group(idea: Idea, shown: Sequence[Lesson]) -> Group:
    stands_for: dict[str, tuple[str, ...]] = {lesson.id: (lesson.id,) for lesson in shown}
    return Group(repository=idea.repository, lessons=idea.support, stands_for=stands_for, likeness=(), opposed=())
