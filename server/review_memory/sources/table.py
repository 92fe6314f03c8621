"""One comment a row, under any of the usual column names: CSV, or the flat objects that `jq` makes of a payload."""

import csv
import io
import re
from collections.abc import Iterator
from typing import NamedTuple

from review_memory.domain.item import Comment, Found, Skip, Thread
from review_memory.domain.text import digest, is_web_link, shorten
from review_memory.sources.cells import Dates, plain_number
from review_memory.sources.decoding import Unreadable
from review_memory.sources.github import account, authority_of
from review_memory.sources.merging import UNNUMBERED, root_of, wording
from review_memory.sources.payload import Anchor, Payload, Place, is_bot, moment, place_of, thread_at

Row = dict[str, str]

# Earlier names win, when a table has several for one field.
_COLUMNS = {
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
_LINKED_ID = re.compile(r"#(?:discussion_r|r)(\d+)$|#((?:issuecomment-|pullrequestreview-|note_)\d+)$")
_TITLE_LINES = 20


class Header(NamedTuple):
    line: int  # Counted from 0.
    separator: str
    width: int
    columns: dict[str, int]


def find_header(text: str) -> Header | None:
    for number, line in enumerate(text[:20_000].split("\n")[:_TITLE_LINES]):
        for separator in ",;\t|":
            cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
            columns = _columns(cells)
            # One known word in a line of prose makes no header.
            if "text" in columns and (len(columns) > 1 or (number == 0 and re.fullmatch(r"[^ #]*[^ :]", line))):
                return Header(number, separator if len(cells) > 1 else "\x1f", len(cells), columns)
    return None


def read_table(text: str, header: Header, project: str) -> Iterator[Found]:
    problems: list[str] = []
    rows = list(_rows(text, header, problems))
    _settle_dates(rows, problems)
    by_id = {row["id"]: row for row in rows if row["id"]}
    parents = {row["id"]: row["parent"] for row in rows if row["id"] and row["parent"]}
    for row in rows:
        root = root_of(row["parent"], parents)
        first = by_id.get(root) or _stand_in(row, root)
        yield _thread(row, first, project) if row["text"] else Skip(reason="empty")
    if problems:
        raise Unreadable(problems[0])


def recognises(record: Payload) -> bool:
    """Much other JSON has a `body`, so it must also say where in a review it was said."""
    if "title" in record or not any(isinstance(record.get(name), str) for name in ("body", "comment")):
        return False
    row = _flat_row(record)
    placed = place_of(row["url"]) or (row["author"] and (row["path"] or row["pull"]))
    return bool(placed) and not any(isinstance(value, list) for value in record.values())


def read(record: Payload, place: Place) -> Iterator[Found]:
    row = _flat_row(record)
    yield _thread(row, _stand_in(row, row["parent"]), place.repository)


def _flat_row(record: Payload) -> Row:
    values = {name: value.get("login") if isinstance(value, dict) else value for name, value in record.items()}
    cells = {name: str(value) for name, value in values.items() if isinstance(value, str | int)}
    return _row(list(cells.values()), _columns(list(cells)))


def _row(cells: list[str], columns: dict[str, int]) -> Row:
    found = {field: _cell(field, cells[place].strip()) for field, place in columns.items() if place < len(cells)}
    return dict.fromkeys(_COLUMNS, "") | found


def _stand_in(row: Row, root: str) -> Row:
    """What a row tells of its thread's first comment."""
    return row | {"id": root, "url": row["url"].partition("#")[0]} if root else row


def _columns(cells: list[str]) -> dict[str, int]:
    names = [re.sub(r"[^a-z]", "", cell.lower()) for cell in cells]
    found = {field: [names.index(name) for name in known.split() if name in names] for field, known in _COLUMNS.items()}
    return {field: places[0] for field, places in found.items() if places}


def _rows(text: str, header: Header, problems: list[str]) -> Iterator[Row]:
    csv.field_size_limit(max(csv.field_size_limit(), len(text)))
    body = text.split("\n", header.line + 1)[header.line + 1 :]
    reader = csv.reader(io.StringIO("".join(body)), delimiter=header.separator, skipinitialspace=True, strict=True)
    while True:
        line = header.line + reader.line_num + 2
        try:
            cells = next(reader, None)
        except csv.Error:
            problems.append(f"is cut short or has a stray quotation mark at line {line:,}. Export it again.")
            continue
        if cells is None:
            return
        if any(cell.strip() for cell in cells[header.width :]):
            problems.append(f"has more cells than its header at line {line:,}. Put the comment in quotation marks.")
        elif re.search(r"[^\s:`-]", "".join(cells)) and _columns(cells) != header.columns:  # Pages repeat the header.
            yield _row(cells, header.columns)


def _settle_dates(rows: list[Row], problems: list[str]) -> None:
    dates = Dates(row["date"] for row in rows)
    for row in rows:
        date = dates.read(row["date"])
        if row["date"] and not date:
            problems.append(f"has a date, {shorten(row['date'], 30)!r}, that is unclear. Write dates like 2026-01-31.")
        row["date"] = date.isoformat() if date else ""


def _cell(field: str, value: str) -> str:
    if field == "text":
        return value
    if value.lower() in ("null", "none", "nan", "n/a", "na", "-"):
        return ""
    return plain_number(value) if field in ("id", "parent", "line", "pull") else value


def _thread(row: Row, first: Row, project: str) -> Thread:
    place = place_of(first["url"], first["pull"]) or Place(project, _number(first["pull"]))
    comment = Comment(
        id=_comment_id(row, place),
        text=row["text"],
        author=account(row["author"]),
        authority=authority_of(row["association"]),
        bot=is_bot(row["author"]),
        created_at=moment(row["date"]),
    )
    anchor = Anchor(first["path"].replace("\\", "/") or None, _number(first["line"]), first["hunk"])
    link = first["url"] if is_web_link(first["url"]) else None
    thread = thread_at(place, [comment], root=_comment_id(first, place), link=link, anchor=anchor)
    # Unlike a forge's export, a table may span any number of pull requests.
    return thread if place.number else thread.model_copy(update={"occasion": f"{project}#{UNNUMBERED}-{thread.id}"})


def _comment_id(row: Row, place: Place) -> str:
    """The forge's own id where the row shows it. A short one is a row number, which the next file will use again."""
    if linked := _LINKED_ID.search(row["url"]):
        return linked[1] or linked[2]
    if row["id"].isdecimal() and len(row["id"]) > 6:
        return row["id"]
    return f"row-{digest(place.occasion, *(wording(row[field]) for field in ('path', 'author', 'text')))[:16]}"


def _number(cell: str) -> int | None:
    return int(cell) if cell.isdecimal() and len(cell) < 12 else None
