"""Steps that take a reader through a task once, such as setting up. They give orders, but no change can break them."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping

from review_memory.rules.files import cues
from review_memory.rules.files.cues import Said
from review_memory.rules.files.passages import Passage

_OPENING = re.compile(
    r"\W*(?:(?:first|next|then|now|finally|separately|please|you(?:'ll| will)? need to),? "
    r"|(?:from|in|inside|once|to) [^,.]{1,60}, )*"
)
_OPERATES = re.compile(
    r"(?:fork|clone|(?:re)?install|download|activate|launch|restart|click|press|navigate|visit|enter|cd|go (?:back )?to"
    r"|(?:log|sign) ?in|check ?out|wait for|push (?:to )?(?:your|the)|open (?!an? |issue|pull|pr)|select (?:§|\")"
    r"|(?:start|run) (?:the |a )?(?:\w+ )?(?:server|app)|(?:create|make) (?:a |your )(?:new )?(?:fork|directory))"
    r"(?![\w-])"
)
_GETS_READY = re.compile(r"\b(?:get(?:ting)? started|set(?:ting)? ?up|to (?:install|build|run|debug|develop))\b")
_PROCEDURE = re.compile(r"\b(?:steps|procedure|the way to|how to)\b")
_RECURS = re.compile(r"\b(?:before|after|when|whenever|every|each|must|always|never|adding|changing|updating)\b")
_TELLS_HOW = re.compile(r"\W*(?:to|in order to|if you (?:want|wish|would like)|you (?:can|may|might)|or|feel free)\b")
_EXPLAINS = re.compile(r"this (?:command|script|will)\b")
_COMMAND = re.compile(r"\b(?:run|running|execute|commands?)\b")
_SHARE_OF_STEPS = 3  # One item in so many makes a list a walk-through.


def steps(said: Mapping[Passage, Said]) -> set[Passage]:
    """Each passage that works a tool, and all of a list that mostly does, with whatever is nested in it."""
    found = {passage for passage in said if _operates(said[passage]) or _tells_how(said[passage])}
    lists = defaultdict(list)
    for passage in said:
        if passage.form == "item" and not (passage.lead and passage.lead.group == passage.group):
            lists[passage.group].append(passage)
    for items in lists.values():
        if _is_walkthrough(items, said):
            for item in items:
                found.update(_with_nested(item))
    return found


def _is_walkthrough(items: list[Passage], said: Mapping[Passage, Said]) -> bool:
    first = items[0]
    lead = said[first.lead].text if first.lead and first.lead in said else ""
    introduction = lead.rpartition(". ")[2]
    if _RECURS.search(introduction):
        return False
    if _GETS_READY.search(introduction):
        return True
    if first.is_numbered and _operates(said[first]):
        return True
    title = Said(" ".join(first.headings[1:]))
    may_be_routine = bool(_RECURS.search(title.text)) or cues.RULES_TITLE.within(title)
    worked = sum(_operates(said[item]) or (item.before_command and not may_be_routine) for item in items)
    if worked and _PROCEDURE.search(introduction) and not may_be_routine:
        return True
    return worked > 1 and worked * _SHARE_OF_STEPS >= len(items)


def _with_nested(item: Passage) -> Iterator[Passage]:
    yield item
    for nested in item.led:
        yield from _with_nested(nested)


def _operates(said: Said) -> bool:
    opening = _OPENING.match(said.text)
    return bool(_OPERATES.match(said.text, opening.end() if opening else 0)) and not _RECURS.search(said.text)


def _tells_how(said: Said) -> bool:
    """As "To build it, run…" does. "To avoid drift, run…" gives a reason instead."""
    if _EXPLAINS.match(said.text):
        return True
    return bool(_TELLS_HOW.match(said.text) and _COMMAND.search(said.text)) and not cues.BAN.within(said)
