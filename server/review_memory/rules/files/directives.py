"""Telling the passages that ask for something from tours, API notes and examples.

A passage speaks for itself by its grammar: a word of duty, or a verb that gives an order. One that does neither, as
most do in a language whose grammar is not known here, is judged by its shape, its lead-in, its heading and its list.
"""

import re
from collections import Counter
from collections.abc import Iterator
from functools import lru_cache
from typing import Literal

from review_memory.core.text import split_sentences
from review_memory.rules.files import cues
from review_memory.rules.files.cues import Said
from review_memory.rules.files.markdown import Document
from review_memory.rules.files.passages import COLONS, Passage, passages
from review_memory.rules.files.rule_lines import Directive
from review_memory.rules.files.walkthroughs import steps

Voice = Literal["duty", "order", "plain"]
Topic = Literal["rules", "tour", "how-to", "aside", "example", "open"]

_CLAUSE = re.compile(r"[.!?;:]\s+|\s[-\u2013\u2014]+\s|\u2014|\s\|\s")
_CONDITION = re.compile(r"(?:if|when|whenever|before|after|for|in|to|on|unless|once|while|where)\b[^,]*,\s*")
_ENGLISH_OPENINGS = (cues.VERBS | {"never", "always", "avoid", "prefer", "must", "don't"}) - {"do", "be", "test"}
_OCCASIONS = ("when", "before", "after")
_INSTRUCTING = ("how-to", "aside")
_DESCRIBING = ("tour", *_INSTRUCTING)
_SOFTENERS = ("only", "also", "then", "first", "just", "and", "but", "explicitly")
_SUBJECTS = ("you", "we", "i", "they", "this", "that", "no", "some")
_COPULAS = frozenset(("is", "are", "was", "has", "have", "can", "will", "of"))
# An entry of a glossary opens with the thing that it explains: a name in code, a path or a link.
_THING = r"(?:`[^`]+`|\[[^\]]+\]\([^)]*\)|(?a:[\w.@-]*[/.][\w./*-]+))"
_ENTRY = re.compile(
    rf"\W{{0,3}}?[*_]*{_THING}[*_]*(?:\s*[,/]\s*{_THING})*\s*(?:\([^)]*\)\s*)?(?:[-:|\u2013\u2014\uff1a→]|$)"
)
_COMMAND = re.compile(r"[^`.]{0,40}[:\uff1a][*_]*\s*`[^`]+ [^`]+`[^.]{0,25}\.?")
_INDEX_ROW = re.compile(r"\| `?(?a:[\w./-]+\.[a-z]+)`?$")  # It ends in a file to read.
_PROGRAM_TEXT = re.compile(r"[{};]\s*$|[{;] .*[{};]")
_ABOUT_THE_PAGE = re.compile(r"\W*(?:this|these|here|the following|below|see|by following|for more|thank)\b", re.I)
_POINTING = frozenset(("these", "following", "follows", "below", "example"))
_RESTRICTION = re.compile(r"(?:^|[.;] )(?:no|keep|put|place) ")
# Said of every case, of the team, or of where things go, a plain statement is a custom.
_CUSTOM = re.compile(
    r"(?:each|every|we (?:use|keep|want|follow|write|require))\b|.*\b(?:live|go|goes|belongs?) (?:in|under)\b"
)
_LABEL = re.compile(r"([a-z]+)(?: (?!(?:the|an?|all|every|each|your|with|for|in|before|after)\b)[a-z]+){1,2}: ")
# Japanese gives an order as a plain statement: an object and a verb, but no subject and no state.
_JAPANESE_ORDER = re.compile(r"(?:^|。)(?:[^。はがを]|[にでてと]は)*を[^。]*(?:ません|[うくぐすつぶむる]|こと)(?:。|$)")
_JAPANESE_STATE = re.compile(r"(?:です|[てで]い(?:ます|る)|あ(?:ります|る)|でき(?:ます|る)|れ(?:ます|る))(?:。|$)")
_DESCRIPTION = re.compile(r"(?:the|this) (?:[\w§-]+ ){1,3}(?:uses|supports|provides|manages|contains|implements)\b")
_FIRM = re.compile(r"\b(?:must|shall|should|never|always|avoid|prefer|do not|don't)\b")
_SENDS_ELSEWHERE = re.compile(r"(?:for [^.,]*, )?(?:please )?(?:see|refer to|visit)\b")
_ON_A_CHANGE = re.compile(
    r"\b(?:if|when|whenever|after) (?:you(?:'ve| have|'re| are)? )?(?:add|chang|modif|remov|renam|touch|updat|introduc)"
    r"|\bbefore (?:you |each |every )?(?:commit|push|submit|open|merg)"
    r"|\b(?:ensure|make sure)\b.*\b(?:pass|passes|lints?)\b"
)
# The end of a sentence that only hands over to a block of code.
_SHOWS = re.compile(r"\b(?:following|follows|below|example|like (?:this|so)|(?:run|running|with|use|using|via) ?:)")
_ONLY_A_LINK = re.compile(r"\W*\[[^\]]+\]\([^)]*\)\W*")
_SHORTEST = 8  # Bytes, so that a few Chinese characters are enough.
_LEAD_IN_LENGTH = 160


def directives(document: Document, *, skip: frozenset[int] = frozenset()) -> list[Directive]:
    """`skip` holds the first lines of passages that are known already."""
    page = _Page([passage for passage in passages(document) if passage.line not in skip])
    return [page.directive(passage) for passage in page.passages if page.asks(passage)]


class _Page:
    def __init__(self, found: list[Passage]) -> None:
        self.passages = found
        self._said = {passage: Said(passage.text) for passage in found}
        self._voice = {passage: _voice(said) for passage, said in self._said.items()}
        self._steps = steps(self._said)
        self._size = Counter(passage.group for passage in found)
        self._asking = Counter(passage.group for passage in found if self._voice[passage] != "plain")
        prose = [said for said in self._said.values() if len(said.text.encode()) > 20]
        self._is_english = sum(_reads_as_english(said) for said in prose) >= len(prose) / 4
        self._knows_grammar = self._is_english or "duty" in self._voice.values()

    def asks(self, passage: Passage) -> bool:
        if len(passage.text.encode()) < _SHORTEST or _PROGRAM_TEXT.search(self._said[passage].text):
            return False
        if passage.announces and passage.led:  # Its words go with each of its items.
            return passage not in self._steps and self._stands_alone(passage)
        topic = self._topic(passage)
        voice = self._voice[passage]
        if self._only_shows_how(passage, topic):
            return False
        if topic != "rules" and _only_informs(self._said[passage]):
            return False
        if topic == "example" or passage.text.endswith("?"):
            return voice == "duty" and self._is_emphatic(passage)
        if voice == "duty":
            return topic not in _DESCRIBING or self._is_emphatic(passage) or not _ENTRY.match(passage.text)
        if voice == "order":
            return self._is_standing_order(passage, topic)
        return self._is_rule_by_place(passage, topic)

    def _only_shows_how(self, passage: Passage, topic: Topic) -> bool:
        """A walk-through may still hold a rule, which then insists, or names the change that it is for."""
        said = cues.without_idle_words(self._said[passage])
        if cues.INSISTING.within(said) or _ON_A_CHANGE.search(said.text):
            return False
        if passage.lead and cues.INSISTING.within(Said(_last_sentence(passage.lead.text))):
            return False
        if _ONLY_A_LINK.fullmatch(passage.text):
            return True
        nearest = _title_topic(passage.headings[-1]) if passage.headings else "open"
        if nearest == "rules":
            return False
        if topic == nearest == "aside" and self._is_english:
            return True
        if passage in self._steps:
            return "should" not in said.words
        if passage.before_code and passage.announces and _SHOWS.search(Said(_last_sentence(passage.text)).text):
            return _voice(Said(passage.text.removesuffix(_last_sentence(passage.text)))) == "plain"
        return False

    def _stands_alone(self, lead: Passage) -> bool:
        """Whether a lead-in asks for something even without its list."""
        opening = Said(lead.text.removesuffix(_last_sentence(lead.text)))
        if _voice(opening) != "plain":
            return self._topic(lead) not in _INSTRUCTING or _voice(opening) == "duty"
        words = self._said[lead].words
        is_whole = len(words) > 5 and _POINTING.isdisjoint(words) and words[-1] not in cues.NOT_VERBS
        is_firm = len(words) > 10 and words[-1] not in cues.NOT_VERBS and self._is_emphatic(lead)
        return is_firm or (is_whole and lead.form == "item" and self._voice[lead] != "plain")

    def _is_emphatic(self, passage: Passage) -> bool:
        return not self._said[passage].terms.isdisjoint(("must", "never", "always", "do not", "don't"))

    def _is_standing_order(self, passage: Passage, topic: Topic) -> bool:
        """A how-to gives orders too, but they are commands to type, under a heading such as "Setup"."""
        if topic == "rules":
            return True
        if _COMMAND.fullmatch(passage.text) and not (passage.lead and self._binds(passage.lead)):
            return False
        if _ENTRY.match(passage.text):
            return bool(_RESTRICTION.search(self._said[passage].text))
        if topic in _DESCRIBING and "を" in passage.text:  # "It provides X" reads just as "Provide X" does.
            return passage.form == "item" and self._asking[passage.group] == self._size[passage.group] > 2
        if topic in _INSTRUCTING:
            return not passage.before_code and bool(_RESTRICTION.search(self._said[passage].text))
        return not (passage.before_code and self._said[passage].words[0] in ("run", "to", "start", "create"))

    def _is_rule_by_place(self, passage: Passage, topic: Topic) -> bool:
        if passage.announces or (passage.led and _is_label(passage)):
            return False
        if passage.lead and passage.lead.announces and self._binds(passage.lead):
            return True
        if topic in _DESCRIBING or _ABOUT_THE_PAGE.match(passage.text):
            return False
        if passage.form == "paragraph":
            is_right_under = bool(passage.headings) and _title_topic(passage.headings[-1]) == "rules"
            is_introduction = len(passage.headings) == 1
            if not self._is_english:
                return topic == "rules" or not self._knows_grammar
            return is_right_under and not is_introduction
        if _ENTRY.match(passage.text):
            return False
        if passage.lead and self._binds(passage.lead) and not _COMMAND.fullmatch(passage.text):
            return True
        if topic == "rules":
            return True
        if _COMMAND.fullmatch(passage.text):
            return False
        if not self._is_english and not _INDEX_ROW.search(passage.text):
            return True
        return self._asking[passage.group] * 2 >= self._size[passage.group]

    def _binds(self, lead: Passage) -> bool:
        """Whether a lead-in makes rules of whatever follows it, as "Never:" does."""
        said = Said(_last_sentence(lead.text))
        voice = _voice(said)
        if voice == "order":
            return self._topic(lead) not in _INSTRUCTING and said.words[0] != "run"
        return voice == "duty" or (len(said.words) <= 3 and cues.BAN.within(said))

    def _topic(self, passage: Passage) -> Topic:
        """What the nearest title that says anything calls it. A page's own title says little about any one part."""
        titles = list(passage.headings[1:] or passage.headings)
        titles += [lead.text for lead in reversed(list(_leads(passage))) if _is_label(lead)]
        titles += [column for column in passage.columns.split("|") if _title_topic(column) == "rules"]
        if passage.text.lower().lstrip("*_").startswith(("example", "e.g.", "for example")):
            return "example"
        for title in reversed(titles):
            topic = _title_topic(title)
            if topic != "open":
                return topic
        return "open"

    def directive(self, passage: Passage) -> Directive:
        heading = passage.headings[-1] if passage.headings else ""
        leads = [_last_sentence(lead.text) for lead in _leads(passage) if lead.announces or _is_label(lead)]
        leads = [lead for lead in leads if not _only_points(lead)]
        if passage.columns.strip():
            leads.insert(0, passage.columns)
        if heading and self._needs_heading(passage, heading, has_lead=bool(leads) and passage.form != "row"):
            leads.append(heading)
        lead_in = " ".join(map(_with_colon, reversed(leads)))
        return Directive(passage.text, lead_in, heading, passage.line, passage.last_line)

    def _needs_heading(self, passage: Passage, heading: str, *, has_lead: bool) -> bool:
        """Under "Never", an order means its opposite. In another language, any heading may be that word."""
        said = self._said[passage]
        title = Said(heading)
        if cues.BAN.within(title):
            return not cues.BAN.within(said) or self._voice[passage] != "duty"
        if title.words and title.words[0] in (*_OCCASIONS, "if", "ask", "only"):
            return True
        if self._voice[passage] == "duty" or (has_lead and self._is_english):
            return False
        return self._voice[passage] == "plain" or not self._is_english


def _only_informs(said: Said) -> bool:
    """A description or a pointer may hold "instead of" or "please", and still ask for nothing."""
    if not (_DESCRIPTION.match(said.text) or _SENDS_ELSEWHERE.match(said.text)):
        return False
    orders = (clause for clause in _CLAUSE.split(said.text)[1:] if not _CUSTOM.match(clause))
    return not _FIRM.search(said.text) and not any(map(_is_order, orders))


def _reads_as_english(said: Said) -> bool:
    return cues.ENGLISH.within(said) or not _ENGLISH_OPENINGS.isdisjoint(said.words[:2])


def _only_points(lead_in: str) -> bool:
    """As "We keep the following conventions:" does. Repeating it would cost tokens and add nothing."""
    said = Said(lead_in)
    if _POINTING.isdisjoint(said.words) or not cues.RULES_TITLE.within(said):
        return False
    return not cues.BAN.within(said) and said.terms.isdisjoint((*_OCCASIONS, "if", "for", "only", "unless"))


def _leads(passage: Passage) -> Iterator[Passage]:
    """The nearest first."""
    while passage.lead:
        passage = passage.lead
        yield passage


def _is_label(lead: Passage) -> bool:
    return len(lead.text.split()) <= 4 and not lead.text.endswith(".")


def _last_sentence(text: str) -> str:
    return split_sentences(text, openers="*")[-1] if len(text) > _LEAD_IN_LENGTH or ". " in text else text


def _with_colon(text: str) -> str:
    return text if text.rstrip("*_ ").endswith(COLONS) else f"{text}:"


@lru_cache(maxsize=1024)
def _title_topic(title: str) -> Topic:
    said = Said(title)
    if cues.EXAMPLE_TITLE.within(said) and len(said.words) <= 4:
        return "example" if _voice(said) == "plain" else "open"
    if cues.RULES_TITLE.within(said):
        return "rules"
    if said.words and said.words[0] in _OCCASIONS:
        return "rules"
    if cues.ASIDE_TITLE.within(said):
        return "aside"
    if cues.HOW_TO_TITLE.within(said):
        return "how-to"
    return "tour" if cues.TOUR_TITLE.within(said) else "open"


def _voice(said: Said) -> Voice:
    if cues.DUTY.within(said):
        said = cues.without_idle_words(said)
    if cues.DUTY.within(said):
        return "duty"
    if "を" in said.text and _JAPANESE_ORDER.search(said.text) and not _JAPANESE_STATE.search(said.text):
        return "order"
    label = _LABEL.match(said.text)
    text = said.text[label.end() :] if label and label[1] in cues.ALSO_NOUNS else said.text
    return "order" if any(map(_is_order, _CLAUSE.split(text))) else "plain"


def _is_order(clause: str) -> bool:
    if _CUSTOM.match(clause):
        return True
    condition = _CONDITION.match(clause)
    start = condition.end() if condition else 0
    words = [word for word in clause[start:].split()[:5] if word.isascii()]
    if words and words[0] in _SOFTENERS:
        del words[0]
    if len(words) < 2 and "§" not in clause:
        return False
    first, second = [*words, "", ""][:2]
    if second == "and" and words[2:] and words[2] in cues.VERBS and not first.endswith("s"):
        return True
    if first in cues.VERBS or first == "no":
        return _COPULAS.isdisjoint(words[1:3]) or second in cues.DETERMINERS
    is_bare_word = first.isalpha() and not first.endswith(("s", "ed", "ing", "ly")) and first not in cues.NOT_VERBS
    if is_bare_word and condition and clause.startswith(("if", "when")):
        return first not in _SUBJECTS and _COPULAS.isdisjoint(words[1:3])
    return is_bare_word and second in cues.DETERMINERS and second not in ("a", "an", "it")
