"""One comment a row, under any of the usual column names: CSV, or the flat objects that `jq` makes of a payload."""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime, timedelta
from itertools import product
from typing import NamedTuple

from review_memory.collect.readers.columns import NAMES, RENAME, choice_made, listed, named_columns, settled_columns
from review_memory.collect.readers.decoding import Foreign, Unreadable, Warn
from review_memory.core.records.item import Comment, Found, Skip, Thread
from review_memory.core.text import digest, is_web_link, shorten
from review_memory.forges.github.payloads import account, authority_of
from review_memory.forges.payload import Anchor, Payload, Place, is_bot, moment, place_of, thread_at
from review_memory.forges.threads import UNNUMBERED, root_of, wording

_NUMBER = re.compile(r"(?i)(?:pr|mr)? ?[#!]?(?:(\d{1,3}(?:[,.'\s]\d{3})+)|(\d+)(?:[.,]0+)?)")
_EXPONENT = re.compile(r"(\d)[.,](\d+)[eE]\+?(\d{1,2})")
_SERIAL_DAY = re.compile(r"[3-6]\d{4}(?:[.,]\d+)?")
_DAY_ZERO = datetime(1899, 12, 30, tzinfo=UTC)
_SLASHED = re.compile(r"(\d\d?)/(\d\d?)/")
_DAYS = ("%Y/%m/%d", "%Y-%m-%d", "%d.%m.%Y", "%d %b %Y", "%d %B %Y", "%d-%b-%Y", "%d-%b-%y", "%b %d %Y", "%B %d %Y")
_TIMES = ("", " %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p")


def plain_number(cell: str) -> str:
    """`#1,207`, `1207.0` and `1.207E+3` are all `1207`. A number that was rounded is blank, and other text is kept."""
    if short := _EXPONENT.fullmatch(cell):
        digits, length = short[1] + short[2], int(short[3]) + 1
        return digits[:length] if len(digits) >= length else ""
    found = _NUMBER.fullmatch(cell)
    return re.sub(r"\D", "", found[1] or found[2]) if found else cell


class Dates:
    """One column. `01/02/2026` is read only when another of its dates shows which number is the day."""

    def __init__(self, cells: Iterable[str]) -> None:
        pairs = [found for found in map(_SLASHED.match, cells) if found]
        day_first = any(int(pair[1]) > 12 for pair in pairs)
        month_first = any(int(pair[2]) > 12 for pair in pairs)
        slashed = []
        if day_first != month_first:
            order = "%d/%m" if day_first else "%m/%d"
            slashed = [f"{order}/%Y", f"{order}/%y"]
        self._formats = [day + time for day, time in product((*slashed, *_DAYS), _TIMES)]

    def read(self, cell: str) -> datetime | None:
        if not cell:
            return None
        if _SERIAL_DAY.fullmatch(cell):
            return _DAY_ZERO + timedelta(seconds=round(float(cell.replace(",", ".")) * 86400))
        return moment(cell) or self._written(cell.replace(",", ""))

    def _written(self, cell: str) -> datetime | None:
        for form in self._formats:
            try:
                found = datetime.strptime(cell, form).replace(tzinfo=UTC)
            except ValueError:
                continue
            self._formats.insert(0, self._formats.pop(self._formats.index(form)))  # The next row is likely the same.
            return found
        return None


Row = dict[str, str]

_LINKED_ID = re.compile(r"#(?:discussion_r|r)(\d+)$|#((?:issuecomment-|pullrequestreview-|note_)\d+)$")
_TITLE_LINES = 20
_QUOTE = "Put the comment in quotation marks, or in Markdown write | as \\|."
_ONE_COLUMN = "\x1f"
_MARKDOWN_RULE = re.compile(r"(?=.*\|)[\s|:]*-[\s|:-]*")
_QUOTED_ROW = re.compile(r'^".*"$', re.MULTILINE)
# Below a title: a gap, an underline, a list, or a sentence that runs on to the next line.
_LAID_OUT = re.compile(r"\A(?:\s*\n|[=-]{3}|\s*(?:[-*+•]|\d+[.)])\s)|\n\s*\n|^[A-Z].*[^\W\d],?\n[a-z]", re.MULTILINE)


class TableRow(NamedTuple):
    number: int
    cells: list[str]


class Header(NamedTuple):
    line: int  # Counted from 0.
    separator: str
    cells: list[str]


def find_header(text: str) -> Header | None:
    """None for notes, whose own reader finds any Markdown tables in them."""
    lines = text[:20_000].split("\n")
    for number, line in enumerate(lines[:_TITLE_LINES]):
        below = [each for each in lines[number + 1 :] if each.strip()]
        if below and _MARKDOWN_RULE.fullmatch(below[0]):
            return None
        for separator in ",;\t|":
            cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
            if _heads_rows(cells, separator, below[:5]) and (below or number == 0):
                return Header(number, separator, cells)
    if "text" in named_columns(lines[:1]) and _is_one_column(lines):
        return Header(0, _ONE_COLUMN, lines[:1])
    return None


def _heads_rows(cells: list[str], separator: str, below: list[str]) -> bool:
    """A sentence may list a few known words, but then no rows follow it."""
    columns = named_columns(cells)
    if len(cells) < 2 or (below and not any(separator in line for line in below)):
        return False
    if len(cells) - 1 in columns.values() and cells[-1].endswith("."):
        return False
    if "text" in columns and len(columns) > 1:
        return True
    first_row = next(csv.reader(below, delimiter=separator, skipinitialspace=True), [])
    is_tidy = len(first_row) == len(cells) and all(len(cell.split()) <= 2 for cell in cells)
    return is_tidy and ("text" in columns or len(columns) > 1) and not cells[0].startswith(("# ", "##", "- ", "* "))


def _is_one_column(lines: list[str]) -> bool:
    """`Feedback` may as well be the title of some notes."""
    body = "\n".join(lines[1:]).rstrip()
    if not re.fullmatch(r"[^ #]*[^ :]", lines[0]):
        return False
    return body.lstrip().startswith('"') or bool(_QUOTED_ROW.search(body)) or not _LAID_OUT.search(body)


def read_table(text: str, header: Header, project: str, warn: Warn | None = None) -> Iterator[Found]:
    if "text" not in named_columns(header.cells):
        names = listed(header.cells, range(len(header.cells)))
        raise Foreign(f"a table with no known column of comments among {names}", f"{RENAME}.")
    problems: list[str] = []
    above = text.split("\n", header.line)[: header.line]
    sentences = sum(line.rstrip().endswith((".", "!", "?", "。")) for line in above)
    if sentences:
        yield Skip(reason="above_the_header", count=sentences)
    yield from read_rows(header.cells, list(_csv_rows(text, header, problems)), project, problems, warn)
    if problems:
        raise Unreadable(problems[0])


def read_rows(
    header: list[str], lines: list[TableRow], project: str, problems: list[str], warn: Warn | None
) -> Iterator[Found]:
    """What is wrong with a row costs only that row, and is added to `problems`."""
    named = named_columns(header)
    lines = [line for line in lines if re.search(r"[^\s:`+-]", "".join(line.cells))]
    lines = [line for line in lines if named_columns(line.cells) != named]  # Pages repeat the header.
    table = [line.cells for line in lines]
    columns = settled_columns(header, table)
    choice = choice_made(header, table, columns)
    if warn and choice:
        warn(choice)
    rows = []
    for number, cells in lines:
        if any(cell.strip() for cell in cells[len(header) :]):
            problems.append(f"has more cells than its header at line {number:,}. {_QUOTE}")
        elif len(cells) <= columns["text"] and _is_stray(cells):
            problems.append(f"has words outside the column of comments at line {number:,}. {_QUOTE}")
        else:
            rows.append(_row(cells, columns))
    _settle_dates(rows, problems)
    _settle_ids(rows)
    for row, first in zip(rows, _first_rows(rows), strict=True):
        yield _thread(row, first, project) if row["text"] else Skip(reason="empty")


def _is_stray(cells: list[str]) -> bool:
    """The rest of a comment that ran over its line, or a remark below the table, but not a count of the rows."""
    return any(len(re.findall(r"[^\W\d]+", cell)) > 2 or cell.rstrip().endswith((".", "。")) for cell in cells)


def _settle_ids(rows: list[Row]) -> None:
    """An id that different comments share is a review's or a thread's, and must not make one replace another."""
    taken: dict[str, tuple[str, str]] = {}
    for row in rows:
        said = (row["author"], wording(row["text"]))
        key = _forge_id(row)
        if key and row["text"] and taken.setdefault(key, said) != said:
            row["shares_id"] = key


def _first_rows(rows: list[Row]) -> Iterator[Row]:
    """For each row, the one that opens its thread. Row numbers may start again in each pull request."""
    by_id: dict[str, Row] = {}
    for row in rows:
        if row["id"]:
            by_id.setdefault(row["id"], row)
            by_id.setdefault(f"{row['pull']}/{row['id']}", row)

    def key(row: Row, field: str) -> str:
        in_its_pull = f"{row['pull']}/{row[field]}"
        return in_its_pull if in_its_pull in by_id else row[field]

    parents = {name: key(row, "parent") for name, row in by_id.items() if row["parent"]}
    for row in rows:
        root = root_of(key(row, "parent"), parents)
        if not root and _LINKED_ID.search(row["url"]):
            yield row | {"shares_id": ""}  # Replies often carry the link of their thread.
        else:
            yield by_id.get(root) or _stand_in(row, root)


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
    cells = {}
    for name, value in record.items():
        plain = value.get("login") if isinstance(value, dict) else value
        if isinstance(plain, str | int):
            cells[name] = str(plain)
    return _row(list(cells.values()), named_columns(list(cells)))


def _row(cells: list[str], columns: dict[str, int]) -> Row:
    found = {field: _cell(field, cells[place].strip()) for field, place in columns.items() if place < len(cells)}
    return dict.fromkeys(NAMES, "") | found


def _stand_in(row: Row, root: str) -> Row:
    """What a row tells of its thread's first comment."""
    return row | {"id": root, "url": row["url"].partition("#")[0], "shares_id": ""} if root else row


def _csv_rows(text: str, header: Header, problems: list[str]) -> Iterator[TableRow]:
    csv.field_size_limit(max(csv.field_size_limit(), len(text)))
    body = text.split("\n", header.line + 1)[header.line + 1 :]
    reader = csv.reader(io.StringIO("".join(body)), delimiter=header.separator, skipinitialspace=True, strict=True)
    while True:
        line = header.line + reader.line_num + 2
        try:
            yield TableRow(line, next(reader))
        except StopIteration:
            return
        except csv.Error:
            problems.append(f"is cut short or has a stray quotation mark at line {line:,}. Export it again.")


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
    key = _forge_id(row)
    if key and not row.get("shares_id"):
        return key
    return f"row-{digest(place.occasion, *(wording(row[field]) for field in ('path', 'author', 'text')))[:16]}"


def _forge_id(row: Row) -> str | None:
    """The forge's own id where the row shows it. A short one is a row number, which the next file will use again."""
    if linked := _LINKED_ID.search(row["url"]):
        return linked[1] or linked[2]
    return row["id"] if row["id"].isdecimal() and len(row["id"]) > 6 else None


def _number(cell: str) -> int | None:
    return int(cell) if cell.isdecimal() and len(cell) < 12 else None
