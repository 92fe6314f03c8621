"""Telling text, in any Unicode encoding, from binary content."""

import codecs
import mimetypes
import posixpath
import re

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
