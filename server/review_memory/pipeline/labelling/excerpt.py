"""The part of an item that a labeller needs: where it was said, the request, and how the thread ended.

Each comment is one line that starts with its speaker, so no comment can pass for another speaker's.
"""

import re

from review_memory.domain.dialogue import render_dialogue
from review_memory.domain.item import Comment, Item
from review_memory.domain.text import one_line, shorten

_OPENING = 750
_REPLY = 240
_LAST_REPLIES = 2
_TYPED = 2400  # A person's own words are rare and are the whole evidence.
_CODE = 140
_TERSE = 200  # A shorter remark is hard to follow without the line that it points at.

_FENCE = re.compile(r"^[ \t]*(?:```+|~~~+)([^\n`]*)\n(.*?)(?:^[ \t]*(?:```+|~~~+)|\Z)", re.DOTALL | re.MULTILINE)
_QUOTED = re.compile(r"^[ \t]*>.*\n?", re.MULTILINE)
_IMAGE = re.compile(r"!\[[^\]\n]{0,200}\]\([^)\s]*\)|<img\b[^<>]*>")
_LINK = re.compile(r"\[([^\]\[\n]{1,200})\]\(https?://[^)\s]*\)")
_URL = re.compile(r"https?://[^\s)>\]]+")
_COMMIT = re.compile(r"\b([0-9a-f]{7})[0-9a-f]{33}\b")
_SPEAKER = re.compile(r"^(?:reviewer|maintainer|PR author|person|agent|bot)(?: \d+)?: ")


def excerpt(item: Item) -> str:
    comments = item.comments
    if not comments:
        return shorten(item.raw_text, _OPENING)
    kept = sorted({*range(len(comments))[:2], *range(len(comments))[-_LAST_REPLIES:]})
    said = render_dialogue(_trimmed(comments[number], reply=number > 0) for number in kept).split("\n")
    if len(kept) < len(comments):
        said.insert(2, "…")
    return "\n".join(filter(None, [_place(item, terse=len(said[0]) < _TERSE), *said]))


def without_speaker(quote: str) -> str:
    return _SPEAKER.sub("", one_line(quote)) or quote


def words_of(text: str, *speakers: str) -> list[str]:
    """The lines of an excerpt that these speakers wrote."""
    return [line for line in text.split("\n") if _SPEAKER.match(line) and line.startswith(speakers)]


def _place(item: Item, *, terse: bool) -> str:
    path = "/".join(one_line(item.path or "").split("/")[-3:])
    last = item.hunk.rstrip().rpartition("\n")[2]
    code = shorten(one_line(last[1:]), 80) if terse and not last.startswith("@@") else ""
    return f"[{': '.join(filter(None, [shorten(path, 80), code]))}]" if path or code else ""


def _trimmed(comment: Comment, *, reply: bool) -> Comment:
    limit = _TYPED if comment.role == "person" else _REPLY if reply and comment.role != "agent" else _OPENING
    return comment.model_copy(update={"text": _cut(_condense(comment.text, reply=reply), limit)})


def _condense(text: str, *, reply: bool) -> str:
    text = _FENCE.sub(_code, text)
    # A reply quotes what is already shown, but an opening remark quotes a guideline or the words it objects to.
    text = _QUOTED.sub("" if reply else lambda quoted: shorten(quoted[0], _CODE) + "\n", text).strip() or text
    text = _LINK.sub(r"\1", _IMAGE.sub("(image)", text))
    return one_line(_COMMIT.sub(r"\1", _URL.sub(_address, text)))


def _code(fence: re.Match[str]) -> str:
    lines = fence[2].split("\n")
    if fence[1].strip() == "diff":
        lines = [line for line in lines if line.startswith(("+", "-")) and not line.startswith(("+++", "---"))]
    kind = "suggests " if fence[1].startswith("suggestion") else ""
    return f"{kind}`{shorten(one_line(' '.join(lines)), _CODE)}`"


def _address(url: re.Match[str]) -> str:
    """A link's end names what it cites, such as `style.md#naming`."""
    return f"…/{shorten(url[0].rstrip('/').rpartition('/')[2], 40)}"


def _cut(text: str, limit: int) -> str:
    """Keep both ends: a long remark often closes with what it asks for."""
    if len(text) <= limit:
        return text
    head, tail = text[: limit * 2 // 3], text[-(limit // 3) :]
    return f"{re.sub(r' [^ ]{0,20}$', '', head)} … {re.sub(r'^[^ ]{0,20} ', '', tail)}"
