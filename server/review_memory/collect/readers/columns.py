"""Which column of a table holds what. Names suggest it, and for the comments the cells must bear it out."""

import re
from collections.abc import Sequence

from review_memory.collect.readers.decoding import Unreadable
from review_memory.core.text import shorten

# Earlier names win, when a table has several for one field.
NAMES = {
    "text": "body commentbody commenttext reviewcomment comment text message note content feedback review comments",
    "id": "commentid id",
    "parent": "inreplytoid inreplyto replyto parentid parent",
    "author": "reviewer userlogin authorlogin commenter author user login username",
    "association": "authorassociation",
    "path": "path filepath file filename",
    "line": "originalline line linenumber",
    "hunk": "diffhunk hunk",
    "url": "htmlurl commenturl url link weburl prurl pullrequesturl",
    "pull": "pr prnumber pullrequest pullrequestnumber pullnumber mr mergerequest number",
    "date": "createdat created date timestamp time",
}
RENAME = "Name the column of comments comment_body"

_EXPLICIT = ("commentbody", "commenttext", "reviewcomment")
_USUAL = (*_EXPLICIT, "body", "comment")
# A count, a date, a link, an id, one plain word, or a review's verdict.
_NO_SENTENCE = re.compile(r"(?i)[\W\d]*|https?://\S+|(?a:[\w/-]+)|changes requested|request(?:ed)? changes|needs work")


def named_columns(header: Sequence[str]) -> dict[str, int]:
    names = list(map(_plain, header))
    columns = {}
    for field, known in NAMES.items():
        for name in known.split():
            if name in names:
                columns[field] = names.index(name)
                break
    return columns


def settled_columns(header: Sequence[str], rows: Sequence[Sequence[str]]) -> dict[str, int]:
    """Raises `Unreadable` when the comments could be in more than one place."""
    columns, names = named_columns(header), list(map(_plain, header))
    cells = [_column(rows, place) for place in range(len(header))]
    worded = [place for place, column in enumerate(cells) if not all(map(_NO_SENTENCE.fullmatch, column))]
    candidates = [place for place in worded if names[place] in _EXPLICIT]
    candidates = candidates or [place for place in worded if names[place] in NAMES["text"].split()]
    if len({cells[place] for place in candidates}) > 1:
        raise Unreadable(f"could have its comments in any of {listed(header, candidates)}. {RENAME}.")
    if candidates:
        return columns | {"text": candidates[0]}
    chosen = columns["text"]
    unknown = [place for place in worded if place not in columns.values()]
    is_credible = names[chosen] in _USUAL and any(map(str.isalpha, "".join(cells[chosen])))
    if unknown and not is_credible:
        raise Unreadable(
            f"has no sentences under {listed(header, [chosen])}, but has under {listed(header, unknown)}. {RENAME}."
        )
    return columns


def choice_made(header: Sequence[str], rows: Sequence[Sequence[str]], columns: dict[str, int]) -> str | None:
    """Words that follow the source's name, if a column that is not read could hold the comments as well."""
    chosen = columns["text"]
    if _plain(header[chosen]) in _EXPLICIT:
        return None
    comments, unread = _column(rows, chosen), []
    for place in range(len(header)):
        cells = _column(rows, place)
        if place not in columns.values() and cells != comments and any(map(_is_prose, cells)):
            unread.append(place)
    if not unread:
        return None
    read = listed(header, [chosen])
    return f"had its comments read from {read}, not from {listed(header, unread)}. {RENAME} to choose."


def _is_prose(cell: str) -> bool:
    """Some scripts put no spaces between words."""
    return (" " in cell or not cell.isascii()) and not _NO_SENTENCE.fullmatch(cell)


def listed(header: Sequence[str], places: Sequence[int]) -> str:
    return ", ".join(repr(shorten(header[place].strip(), 30)) for place in places[:12])


def _column(rows: Sequence[Sequence[str]], place: int) -> tuple[str, ...]:
    return tuple(_cell(row, place) for row in rows)


def _cell(row: Sequence[str], place: int) -> str:
    return row[place].strip() if place < len(row) else ""


def _plain(name: str) -> str:
    return re.sub(r"[^a-z]", "", name.lower())
