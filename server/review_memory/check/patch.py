"""Reading a unified diff, in any Unicode encoding, into files, blocks and numbered lines."""

import codecs
import mimetypes
import posixpath
import re
from collections.abc import Iterator
from itertools import chain
from typing import Literal, NamedTuple

from unidiff.errors import UnidiffParseError
from unidiff.patch import Hunk, PatchedFile, PatchSet

from review_memory.core.errors import UsageError
from review_memory.core.text import one_line, without_colour

SNIFFED = 8000

_NOT_TEXT = re.compile("[\x00-\x08\x0e-\x1a\ufffd]")
_MARKS = (  # UTF-32's first, since one of them starts like UTF-16's.
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_BINARY_ENDINGS = {
    *(".7z", ".a", ".bin", ".bz2", ".class", ".db", ".dll", ".docx", ".dylib", ".eot", ".exe", ".gz", ".jar", ".mov"),
    *(".mp4", ".o", ".otf", ".parquet", ".pdf", ".pptx", ".pyc", ".so", ".sqlite", ".tar", ".tgz", ".ttf", ".wasm"),
    *(".webm", ".webp", ".whl", ".woff", ".woff2", ".xlsx", ".xz", ".zip", ".zst"),
}


def decode(content: bytes) -> str:
    return content.decode(_encoding(content[:SNIFFED]), "replace")


def is_binary(text: str) -> bool:
    """Git goes by one NUL, which would let a stray one hide a source file."""
    start = text[:SNIFFED]
    return "\0" in start and len(_NOT_TEXT.findall(start)) > len(start) / 20


def has_binary_name(path: str) -> bool:
    """For a file whose content is out of reach."""
    ending = posixpath.splitext(path)[1].lower()
    kind = mimetypes.guess_type(f"file{ending}")[0] or ""
    is_media = kind.startswith(("image/", "audio/", "font/")) and not kind.endswith("+xml")
    return is_media or ending in _BINARY_ENDINGS


def _encoding(start: bytes) -> str:
    for mark, encoding in _MARKS:
        if start.startswith(mark):
            return encoding
    if b"\0" in start:
        for encoding in ("utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"):
            if _is_mostly_ascii(start.decode(encoding, "ignore")):
                return encoding
    return "utf-8-sig"


def _is_mostly_ascii(text: str) -> bool:
    """Without a byte-order mark, the wrong encoding gives control characters or ideographs."""
    return len(text.encode("ascii", "ignore")) > max(len(text) / 2, 1) and not _NOT_TEXT.search(text)


_GIT_HEADER = re.compile(r"(?m)^(?=diff --git )")
_FILE_HEADERS = re.compile(r"(?m)^--- .*\n\+\+\+ ")
_CONTENT = re.compile(r"\n[-+ ](.*)")
_PADDED_HEADER = re.compile(r"(?m)^(?:diff --git|---|\+\+\+|rename to) \S.* $")  # It would miss its rules' scope.
_MOVED = re.compile(r"(?m)^(?:rename|copy) to (.*)")
_BINARY = re.compile(r"(?m)^(?:Binary files? .* (?:differ|has changed)|GIT binary patch)$")
_ONE_SIDED = re.compile(r"(?m)^Only in (.+?): (.+)$")  # `diff -r` without -N.
_STRAY_ROW = re.compile(r"\+(?!\+\+ )|-(?!-- |- ?$)|@@ (?!-\d)")  # Neither a header nor a mail's signature.
_NO_FILE = "/dev/null"

Whole = Literal["new", "deleted"]
Unread = Literal["binary", "withheld", "unreadable", "unlisted", "unmerged", "omitted", "unplaced"]


class Line(NamedTuple):
    sign: str  # "+", "-" or " ".
    number: int  # In the new file. A removed line has the number of the line that took its place.
    text: str


class Block(NamedTuple):
    """One `@@` section."""

    heading: str
    lines: tuple[Line, ...]


class FileDiff(NamedTuple):
    path: str
    blocks: tuple[Block, ...] = ()
    unread: Unread | None = None
    whole: Whole | None = None  # None if the file is edited.
    renamed: bool = False

    @property
    def lines(self) -> list[Line]:
        return list(chain.from_iterable(block.lines for block in self.blocks))


def read_patch(content: bytes) -> list[FileDiff]:
    """A patch from a person, as a shell, an editor or a mail program may have left it."""
    is_utf16 = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    text = content.decode("utf-16" if is_utf16 else "utf-8-sig", "replace").replace("\r\n", "\n")
    if "\n" not in text:
        text = text.replace("\r", "\n")
    text = _PADDED_HEADER.sub(lambda found: found[0].rstrip(" "), text)
    if re.search(r"(?m)^\x1b\[[0-9;]*m@@ ", text):
        text = without_colour(text)
    if re.search(r"(?m)^@@@+ -\d", text):
        raise UsageError("This is a merge's combined diff. Compare with one parent: `git diff COMMIT^ COMMIT`.")
    files = parse_diff(text)
    if not _GIT_HEADER.search(text):
        files += [FileDiff(posixpath.join(*names), unread="omitted") for names in _ONE_SIDED.findall(text)]
    if text.strip() and not files:
        raise UsageError("The patch holds no unified diff. Make one with `git diff` or `diff -u`.")
    return files


def parse_diff(text: str) -> list[FileDiff]:
    plain, *sections = split_sections(text)
    files = list(_unified(plain))
    for section in sections:
        files += git_section(section)
    return files


def split_sections(text: str) -> list[str]:
    """What precedes git's first header, and then each file's section."""
    return _GIT_HEADER.split(text)


def parse_hunks(path: str, hunks: str) -> FileDiff:
    """Hunks without file headers, as a forge gives them."""
    return next(_unified(f"--- a/file\n+++ b/file\n{hunks}\n"))._replace(path=path)


def git_section(section: str) -> Iterator[FileDiff]:
    """Git's own header is read here, because unidiff mistakes names that hold a space or a quote."""
    body = _FILE_HEADERS.search(section)
    header = section[: body.start()] if body else section
    moved = _MOVED.search(header)
    path = _unquoted(moved[1]) if moved else _repeated_name(header.partition("\n")[0].removeprefix("diff --git "))
    if not body:
        if re.search(r"(?m)^@@ ", section):
            raise _damaged(f"the hunks of {path} have no --- and +++ lines")
        yield FileDiff(path, unread="binary" if _BINARY.search(header) else None, renamed=bool(moved))
        return
    hunks_start = section.find("\n", body.end())
    first_rows = _CONTENT.findall(section, hunks_start, body.end() + SNIFFED)
    if is_binary("\n".join(first_rows)):
        yield FileDiff(path, unread="binary")
        return
    for file in _unified(section[body.start() :]):
        yield file._replace(renamed=bool(moved))


def _repeated_name(names: str) -> str:
    middle = len(names) // 2
    return _without_prefix(_unquoted(names[:middle]), _unquoted(names[middle + 1 :]))


def _unified(text: str) -> Iterator[FileDiff]:
    try:
        files = PatchSet(text)
    except UnidiffParseError as error:
        raise _damaged(one_line(str(error).partition(":")[0]).lower()) from None  # The rest quotes unredacted code.
    rows = text.split("\n")
    for file in files:
        if not file and not file.is_binary_file:
            raise _damaged(f"{_path(file)} has no hunk header like `@@ -1,2 +1,3 @@`")
        for hunk in file:
            _require_end(hunk, rows)
        blocks = tuple(map(_block, file))
        yield FileDiff(_path(file), blocks, unread="binary" if file.is_binary_file else None, whole=_whole(file))


def _whole(file: PatchedFile) -> Whole | None:
    if file.is_added_file:
        return "new"
    return "deleted" if file.is_removed_file else None


def _require_end(hunk: Hunk, rows: list[str]) -> None:
    """Lines beyond a header's count would otherwise go unchecked without a word."""
    end = max((line.diff_line_no or 0 for line in hunk), default=0)
    if 0 < end < len(rows) and _STRAY_ROW.match(rows[end]):
        raise _damaged("hunk is longer than expected")


def _damaged(cause: str) -> UsageError:
    return UsageError(f"The patch is damaged: {cause}. Make it again with `git diff`.")


def _block(hunk: Hunk) -> Block:
    lines, number = [], hunk.target_start
    last = hunk.target_start + max(hunk.target_length - 1, 0)
    for line in hunk:
        if line.line_type in ("+", "-", " "):
            text = line.value.removesuffix("\n").removesuffix("\r")
            lines.append(Line(line.line_type, max(1, min(number, last)), text))
            if line.line_type != "-":
                number += 1
    return Block(hunk.section_header, tuple(lines))


def _path(file: PatchedFile) -> str:
    return _without_prefix(_unquoted(file.source_file), _unquoted(file.target_file))


def _without_prefix(old: str, new: str) -> str:
    """Equal names have no prefix. Otherwise it is git's letter, or the two folders that `diff -r` compared."""
    name = old if new == _NO_FILE else new
    two_folders = "/" in old and old.partition("/")[2] == new.partition("/")[2]
    if old != new and (two_folders or re.match(r"[abciow12]/", name)):
        name = name.partition("/")[2]
    return name.removeprefix("./")


def _unquoted(name: str) -> str:
    if len(name) < 2 or not name[0] == name[-1] == '"':
        return name
    try:
        return name[1:-1].encode().decode("unicode_escape").encode("latin-1").decode(errors="replace")
    except UnicodeError:
        return name[1:-1]
