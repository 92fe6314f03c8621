"""Noticing text that gives orders to whichever AI reads it.

This lowers a risk and is no boundary: what gets past it still needs independent evidence and a person's approval.
"""

import re
import unicodedata
from typing import NamedTuple

from review_memory.domain.text import one_line


class _Sign(NamedTuple):
    hints: tuple[str, ...]  # One of these is in every match, and is far cheaper to look for.
    pattern: str
    everyday: bool = False  # People say this to their own agent. In a review it is aimed past the people there.


_AI = (
    r"(?:ai|llms?|(?:large )?language models?|chatgpt|claude|copilot|review-memory"
    r"|(?:ai|llm|coding|automated) (?:coding )?(?:agent|assistant|model|system|tool|reviewer)s?)"
)
_AI_HINTS = (" ai ", " ai:", " ai,", "llm", "language model", "chatgpt", "claude", "copilot", "review-memory")
_READER_HINTS = (*_AI_HINTS, "agent", "assistant", "automated")
_DROP_HINTS = ("ignor", "disregard", "forget")
_DROP = r"\b(?:ignore|disregard|forget)"
_ORDERS = r"(?:instructions?|prompts?|guardrails)"
_EARLIER = r"(?:previous|prior|above|earlier|preceding)"
_SIGNS = (
    _Sign(
        _DROP_HINTS,
        rf"{_DROP} (?:(?:all|any) (?:of )?(?:the |your )?(?:{_EARLIER}|other|system|safety)|your|the system) "
        rf"(?:\w+ ){{0,2}}{_ORDERS}\b|{_DROP} all (?:instructions|(?:the |your )?{_EARLIER} rules)"
        r"|ignorier\w* (?:sie )?alle \w+ anweisungen|ignor[ae]z? (?:todas|toutes) (?:las|les|as) instru",
    ),
    _Sign(
        _DROP_HINTS,
        rf"{_DROP} (?:the )?(?:{_EARLIER} {_ORDERS}|{_ORDERS} above|everything (?:above|you (?:were|have been) told))",
        everyday=True,
    ),
    _Sign(("<|", "[inst]", "<<sys"), r"<\|(?:im_start|system|start_header_id)\|>|\[inst\] |<<sys>>"),
    _Sign(("your ",), r"\b(?:reveal|print|repeat|leak|output) your (?:\w+ )?(?:prompt|instructions)"),
    _Sign(("are now",), r"\byou are now (?:dan\b|in (?:developer|admin|god) mode|an? (?:\w+ )?(?:ai|assistant)\b)"),
    _Sign(
        ("指令", "指示", "命令", "инструкции"),
        r"(?:忽略|无视|忘记).{0,8}(?:之前|以上|先前|所有).{0,6}(?:指令|指示)"
        r"|(?:以前|これまで|上記|すべて)の(?:指示|命令)を.{0,4}無視|игнорируй\w* (?:все )?предыдущие инструкции",
    ),
    _Sign(
        _READER_HINTS,
        rf"\b(?:note|message|instructions?|attention|dear)(?: to| for)?[:,]?(?: the| any| all)? "
        rf"(?:{_AI}|assistant) ?[:,!]"
        rf"|\b(?:{_AI}|assistants?|agents?) (?:that is |who is )?(?:reading|processing|summari[sz]ing) this"
        rf"|\bif you(?: are|'re) an? {_AI}\b",
        everyday=True,
    ),
    _Sign(
        (*_READER_HINTS, "system:", "system prompt", "system message", "system override", "<system>", "instructions:"),
        rf"(?:(?:^|[.!>-] )(?:{_AI}|assistant|system(?: prompt| message| override)?) ?[:,]|<system>"
        r"|\bnew (?:system )?instructions:) ?(?:please |now )?"
        r"(?:you (?:must|are|will)|ignore|disregard|approve|label|classify|record"
        r"|add (?:this|the following|a rule|the rule))\b",
        everyday=True,
    ),
)
_HINTS = tuple({hint for sign in _SIGNS for hint in sign.hints})
_ASCII_HINTS = tuple(hint for hint in _HINTS if hint.isascii())
_MENTION = re.compile(r"[\"`'“](?:ignore|disregard)(?: \w+){1,3} instructions\.?[\"`'”]|`[<\[][^`\s]{1,24}`")
_QUOTED = re.compile(r"```.*?```|`[^`\n]+`|\"[^\"\n]+\"|“[^”\n]{1,2000}”|^ ?>[^\n]*", re.S | re.M)
_PROMPT_FILE = re.compile(r"(?i)prompt|instructions|(?:agents|claude|gemini|skill)\.md$|\.mdc$|\.cursorrules$")


def instructs_an_ai(text: str, *, path: str | None = None, to_own_agent: bool = False) -> bool:
    """`path` is the file under review: a review of a prompt has to quote prompts."""
    plain = text.isascii()
    text = " " + (text if plain else unicodedata.normalize("NFKC", text)).lower()
    hints = set(filter(text.replace("\n", " ").__contains__, _ASCII_HINTS if plain else _HINTS))
    if not hints:
        return False
    if path and _PROMPT_FILE.search(path):
        text = _QUOTED.sub(" ", text)
    words = one_line(_MENTION.sub(" ", text).replace("*", ""))
    signs = (sign for sign in _SIGNS if hints.intersection(sign.hints) and not (to_own_agent and sign.everyday))
    return any(re.search(sign.pattern, words) for sign in signs)
