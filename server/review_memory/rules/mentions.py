"""The names and paths in a sentence, and what it says about each.

Only English is read for that. Where it is unclear, a name is merely mentioned, which draws no warning.
"""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Literal, NamedTuple

# "limited" is forbidden in some cases only: "no `VERIFY_CHECK` for a caller's arguments".
Stance = Literal["needed", "forbidden", "limited", "mentioned"]

_SPAN = re.compile(r"`+([^`\n]+)`+|\[[^\]\n]*\]\(([^)\s]+)\)|https?://\S+|(?<![\w/.@-])([\w.][\w./-]*\w/?)(\(\))?")
_NAME = re.compile(r"[@#]?([A-Za-z_]\w*(?:(?:\.|::|-)\w+)*)(\(.*\)|<.*>)?;?", re.ASCII)
_PATH = re.compile(r"(?:\.{0,2}/)*\.?\w[\w.+-]*(?:/[\w.+-]+)*/?", re.ASCII)
_CODE_LIKE = re.compile(r"\w_|_\w|[a-z][A-Z]|\w\w(?:\.|::)[A-Za-z_]|/")
_BARE = re.compile(r"[A-Za-z]\w*_\w+|[a-z]{2,}[A-Z][a-z]\w+|[\w.-]+(?:/[\w.-]+)*/(?:[\w-]+\.[a-z]{1,4})?", re.ASCII)
_NAMING_STYLE = re.compile(
    r"(?:(?:upper|lower|screaming)[_-]?)?(?:snake|camel|pascal|kebab|title|train|upper|lower|mixed)[_-]?cased?"
    r"|(?:upper|screaming)_snake|all_caps",
    re.I,
)
_LONGEST = 120

_HERE = "\0"  # Stands for a name while the words around it are read.
_CLAUSE_END = re.compile(
    r"[;.!?](?:\s|$)| [-\u2013\u2014]+ |\u2014|\)|,? (?:but|because|since|so|which) "
    r"|[,:] (?:and )?(?=(?:use|prefer|always|call|put|write|run)\b)",
    re.I,
)
_SENTENCE_END = re.compile(r"[;.!?](?:\s|$)|,? (?:because|since|so|which) ")
_AGAINST = r"instead of|rather than|in place of|not|never|no|avoid|stop|\w+n['\u2019]t|replace|over"
_NEGATION = re.compile(rf"\b(?:{_AGAINST}|without|remove|drop|delete|rename|old|former\w*|legacy|deprecated)\b", re.I)
_BAN = re.compile(
    rf"\b(?:{_AGAINST})\b[:*]* (?:(?:use|using|call|calling|import|rely on|with|the|an?|raw|bare|plain) )*"
    rf"(?:{_HERE}(?:,? or |,? and |, | ?/ ?))*$",
    re.I,
)
_DESCRIBES = re.compile(
    r"\b(?:(?:does|did|is|are|has|will) not|(?:ca|wo|does|did|is|are|has)n['\u2019]t|(?:\w+s|are) no)\b", re.I
)
_WITH_VALUES = re.compile(r"\(.*(?:[='\"]|\b(?:\d+|true|false|none|null|nil)\b)", re.I)  # Not just any call.
_PAST = re.compile(r"\b(?:removed|deleted|renamed|replaced|deprecated|gone|no longer|moved|must not)\b", re.I)
_CASE = re.compile(
    r"\b(?:when\w*|if|unless|where|inside|within|outside|except|for|to|on|from|after|before|that|directly"
    r"|them|these|those|such|as (?:an?|the)"
    r"|in(?! (?:\w+ ){0,2}(?:code|codebase|repository|project|library)\b))\b|:$",
    re.I,
)


class Mention(NamedTuple):
    name: str
    stance: Stance
    is_call: bool = False

    @property
    def is_distinct(self) -> bool:
        """Whether it could not be a word in a comment, as `any` or `print` could."""
        return self.is_call or bool(_CODE_LIKE.search(self.name))


@lru_cache(maxsize=8192)  # A rule is read for what it needs, and again for what it forbids.
def mentions(text: str) -> tuple[Mention, ...]:
    """Each name once. One that is both asked for and warned against is merely mentioned."""
    spans = [span for span in _SPAN.finditer(text) if any(_names(span))]
    between, start = [], 0
    for span in spans:
        between.append(text[start : span.start()])
        start = span.end()
    between.append(text[start:])
    found: dict[str, Mention] = {}
    for place, span in enumerate(spans, 1):
        stance = _stance(_HERE.join(between[:place]), _HERE.join(between[place:]))
        if stance == "forbidden" and _WITH_VALUES.search(span[1] or ""):
            stance = "limited"
        for name, is_call in _names(span):
            if name in found and found[name].stance != stance:
                found[name] = Mention(name, "mentioned", is_call)
            else:
                found[name] = Mention(name, stance, is_call)
    return tuple(found.values())


def may_be_path(name: str) -> bool:
    return "/" in name or "." in name


def _names(span: re.Match[str]) -> Iterator[tuple[str, bool]]:
    code, link, word, brackets = span.groups()
    if len(span[0]) > 4 * _LONGEST or _NAMING_STYLE.fullmatch((code or word or "").strip("_ ")):
        return
    if code:
        yield from _in_code(code.strip())
    elif link and _PATH.fullmatch(link.partition("#")[0]):
        yield link.partition("#")[0], False
    elif word and word.isascii() and len(word) <= _LONGEST and (brackets or _BARE.fullmatch(word)):
        yield word, bool(brackets)


def _in_code(code: str) -> Iterator[tuple[str, bool]]:
    name = _NAME.fullmatch(code)
    if name:
        if 3 <= len(name[1]) <= _LONGEST:
            yield name[1], (name[2] or "").startswith("(")
        return
    words = code.split()
    for word in words:  # Of a command, only its paths.
        path = re.sub(r"(?<=/)\*[*/]*(?:\.\w+)?$|:\d+(?:-\d+)?$|::.*", "", word)
        is_path = "/" in path or (len(words) == 1 and "." in path)
        if is_path and len(path) <= _LONGEST and _PATH.fullmatch(path):
            yield path, False


def _stance(before: str, after: str) -> Stance:
    opening, closing = _CLAUSE_END.split(before)[-1], _CLAUSE_END.split(after)[0]
    if re.match(r",? (?:instead of|rather than|in place of) ", closing):
        return "needed"
    if _BAN.search(opening) and not _DESCRIBES.search(opening):
        sentence = _SENTENCE_END.split(before)[-1] + _HERE + _SENTENCE_END.split(after)[0]
        return "limited" if _CASE.search(re.sub(_AGAINST + "|rely on", "", sentence)) else "forbidden"
    if re.search(rf"\b(?:replace|rename)\b.*{_HERE}.* (?:with|by|to) $", opening, re.I):
        return "needed"
    if _NEGATION.search(opening) or _PAST.search(closing):
        return "mentioned"
    return "needed"
