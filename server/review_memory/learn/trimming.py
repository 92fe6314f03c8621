"""What to leave out of a comment first, and what to keep of a reply."""

import re

from review_memory.core.text import shorten, split_sentences

# Code is matched only to be passed over: a tag in it is the subject of the remark.
_MARKUP = re.compile(r"(?s:```.*?```)|`[^`\n]*`|(?P<hidden><!--(?s:.*?)(?:-->|\Z))|<(?P<tag>/?)details\b[^<>]*>", re.I)
_WRAPPERS = re.compile(
    r"((?s:```.*?```)|`[^`\n]*`)|</?(?:details|summary|sub|sup)\b[^<>]*>|!\[[^\]\n]*badge\]\([^)\s]*\)", re.I
)
_SIGN_OFF = re.compile(
    r"[-*_]{3,}|[*_]+(?:—|--).{0,120}[*_]|<sub>.*</sub>"
    r"|[\W_]*(?:generated|posted|reviewed) (?:by|with) \[.{0,120}|.{0,60}react with 👍.{0,60}",
    re.I,
)
_LEAST_REMARK = 15  # Anything shorter only points at the folded part.

_GIVES_REASON = re.compile(
    r"\b(?:because|since|otherwise|so that|reason|due to|intentional\w*|deliberate\w*|on purpose|by design"
    r"|convention|policy|we (?:always|never|don['\u2019]t|do not))\b",
    re.I,
)


def without_boilerplate(text: str) -> str:
    """Drop folded blocks, hidden comments, badges and a tool's sign-off, unless they are all that was said."""
    remark = _without_sign_off(_unfolded_part(text))
    if len(remark) < _LEAST_REMARK and "<details" in text.lower():
        remark = _without_sign_off(text)
    return _WRAPPERS.sub(lambda found: found[1] or " ", remark).strip() or text


def _unfolded_part(text: str) -> str:
    kept, depth, start = [], 0, 0
    for found in _MARKUP.finditer(text):
        if found["hidden"] is None and found["tag"] is None:
            continue
        if not depth:
            kept.append(text[start : found.start()])
        start = found.end()
        if found["tag"] == "":
            depth += 1
        elif found["tag"] == "/":
            depth = max(depth - 1, 0)
    if not depth:
        kept.append(text[start:])
    return "".join(kept)


def _without_sign_off(text: str) -> str:
    lines = text.strip().splitlines()
    while lines and (not lines[-1].strip() or _SIGN_OFF.fullmatch(lines[-1].strip())):
        lines.pop()
    return "\n".join(lines)


def cut(text: str, limit: int) -> str:
    """Keep both ends: a long remark often closes with what it asks for."""
    if len(text) <= limit:
        return text
    head = re.sub(r" [^ ]{0,20}$", "", text[: limit * 2 // 3])  # Without the word that was cut through.
    tail = re.sub(r"^[^ ]{0,20} ", "", text[-(limit // 3) :])
    return f"{head} … {tail}"


def cut_reply(text: str, limit: int) -> str:
    """Keep both ends and the first reason given between them, which tells a refusal from a convention."""
    ends = cut(text, limit)
    for sentence in split_sentences(text):
        cue = _GIVES_REASON.search(sentence)
        if not cue:
            continue
        if sentence in ends:
            break
        at = text.find(sentence)
        start = at + max(sentence.rfind(" ", 0, max(cue.start() - limit // 4, 0)), 0)
        end = at + len(sentence)
        before, reason, after = text[:start].strip(), text[start:end].strip(), text[end:].strip()
        if len(after) > limit // 3:
            after = "… " + after[-(limit // 3) :].partition(" ")[2]
        return " ".join(filter(None, [shorten(before, limit // 2), shorten(reason, limit), after]))
    return ends
