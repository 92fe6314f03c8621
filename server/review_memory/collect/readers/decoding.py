"""From bytes, however they were saved, to a stream of text."""

import codecs
import gzip
import io
import zlib
from collections.abc import Callable, Iterator
from itertools import chain

from review_memory.core.errors import ReviewMemoryError

MAX_BYTES = 2 * 1024**3
MAX_EXPANSION = 500  # Real exports shrink 5 to 50 times; only padding comes near gzip's limit of 1,030.

Warn = Callable[[str], None]  # Takes words that follow the source's name.

_CHUNK = 1024**2
# What Windows and spreadsheets save in, by region.
_CODE_PAGES = (
    *("cp1250", "cp1251", "cp1252", "cp1253", "cp1254", "cp1255", "cp1256", "cp1257"),
    *("cp874", "cp932", "cp949", "gb18030", "big5", "koi8-r", "euc-jp"),
)
_CLEAR_LEAD = 1.3
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
    (codecs.BOM_UTF8, "utf-8-sig"),
)


class Unreadable(ReviewMemoryError):
    """Says what is wrong with a source, in words that follow its name."""


class Foreign(Unreadable):
    """The source is of no kind that holds reviews."""

    def __init__(
        self, what: str, step: str = "Give a forge's JSON export, CSV, notes or an agent's transcript."
    ) -> None:
        super().__init__(f"is {what}. {step}")


def text_chunks(stream: io.BufferedReader, warn: Warn | None = None) -> Iterator[str]:
    """The first chunk is long enough to tell the format by. Every line ends in LF."""
    chunks = _limited(
        _expanded(stream) if stream.peek(2)[:2] == b"\x1f\x8b" else iter(lambda: stream.read(_CHUNK), b"")
    )
    head = next(chunks, b"")
    encoding = _encoding(head)
    if warn and not encoding.startswith("utf"):
        warn(f"is not UTF-8, and was read as {encoding}. If letters look wrong, save it as UTF-8.")
    decoder = io.IncrementalNewlineDecoder(codecs.getincrementaldecoder(encoding)("replace"), translate=True)
    line = 1
    for chunk in chain([head], chunks):
        text = decoder.decode(chunk)
        if warn and "\ufffd" in text and "\ufffd".encode() not in chunk:
            line += text.count("\n", 0, text.index("\ufffd"))
            warn(f"has bytes that are not {encoding} at line {line:,}, so some letters are lost. Save it as UTF-8.")
            warn = None
        line += text.count("\n")
        yield text
    yield decoder.decode(b"", final=True)


def too_large() -> Unreadable:
    return Unreadable(f"holds more than {MAX_BYTES // 1024**3} GiB. Split it into several files.")


def _limited(chunks: Iterator[bytes]) -> Iterator[bytes]:
    size = 0
    for chunk in chunks:
        size += len(chunk)
        if size > MAX_BYTES:
            raise too_large()
        yield chunk


class _Counting(io.RawIOBase):
    """Counts what gzip takes, since a pipe cannot tell its position."""

    def __init__(self, stream: io.BufferedReader) -> None:
        self._stream, self.taken = stream, 0

    def read(self, size: int = -1) -> bytes:
        content = self._stream.read(size)
        self.taken += len(content)
        return content


def _expanded(stream: io.BufferedReader) -> Iterator[bytes]:
    packed, pending, size = _Counting(stream), bytearray(), 0
    try:
        with gzip.GzipFile(fileobj=packed, mode="rb") as unpacked:
            while piece := unpacked.read1(_CHUNK):
                pending += piece
                size += len(piece)
                if size > 8 * _CHUNK and size > MAX_EXPANSION * packed.taken:
                    raise Unreadable(f"expands more than {MAX_EXPANSION} times. If it is real, unpack it first.")
                if len(pending) >= _CHUNK:
                    yield bytes(pending)
                    pending.clear()
    except (EOFError, zlib.error, gzip.BadGzipFile):
        if pending:
            yield bytes(pending)
        raise Unreadable("is a gzip file that is cut short or damaged. Copy or export it again.") from None
    yield bytes(pending)


def _encoding(head: bytes) -> str:
    if marked := next((name for mark, name in _MARKS if head.startswith(mark)), None):
        return marked
    sample = head[:4096]
    if sample.count(0) > 1 or sample.startswith((b"%PDF", b"PK\x03\x04")):
        for name, high, low in (("utf-16-le", sample[1::2], sample[::2]), ("utf-16-be", sample[::2], sample[1::2])):
            if high.count(0) > len(high) / 2 and low.count(0) <= len(low) / 50:
                return name
        raise Foreign(
            "a zip archive or a workbook, to be unpacked or saved as CSV" if head[:2] == b"PK" else "not text"
        )
    decoded = codecs.getincrementaldecoder("utf-8")("replace").decode(head)
    wrong = decoded.count("\ufffd") - head.count("\ufffd".encode())
    # A few bad bytes among many good ones are damage, not another encoding.
    return "utf-8" if 2 * wrong <= len(decoded) - len(decoded.encode("ascii", "ignore")) else _legacy_encoding(head)


def _legacy_encoding(head: bytes) -> str:
    """Western text has a stray accent here and there, which fits several code pages about equally."""
    from chardet import detect_all

    telling = b"\n".join(line for line in head.splitlines() if not line.isascii())
    guesses = detect_all(telling, ignore_threshold=True, include_encodings=_CODE_PAGES)
    scores = {codecs.lookup(guess["encoding"]).name: guess["confidence"] for guess in guesses if guess["encoding"]}
    best = max(scores, key=scores.__getitem__, default="cp1252")
    return best if scores.get(best, 0) > _CLEAR_LEAD * scores.get("cp1252", 0) else "cp1252"
