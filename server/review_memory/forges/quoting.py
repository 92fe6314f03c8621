"""Our marker, and outside text made safe to post: it mentions nobody, closes nothing and runs no quick action."""

import re
from urllib.parse import quote, unquote

from review_memory.core.records.item import OWN_MARKER
from review_memory.core.text import is_web_link, one_line, strip_hidden

_MARKER = re.compile(rf"{OWN_MARKER} ([a-z-]+)((?: [a-z]+=[\w.%~-]*)*) -->")
_CLOSING = r"(?<![a-z])(?:clos|fix|resolv|implement)(?:e|es|ed|s|ing)?[\W_]+(?:issues? )?"
# Code spans are no protection: GitLab finds closing words in the raw text, and a squash merge copies it to a commit.
_DEFUSED = (
    (r"(?<![A-Za-z0-9])@(?=\S)", "(at)"),
    (r"(?:#|(?<![a-z])G[HL]-)(?=\d)", " no. "),
    (rf"({_CLOSING})(?=https?://|issue:|[A-Z][A-Z0-9_]*-\d)", r"\1the link "),
    (r"\b(\w+-by|change-id|skip-checks|breaking[ -]change) ?:", r"\1"),
    (r"\[((?:skip|no)[ _-](?:ci|actions)|(?:ci|actions)[ _-]skip)\]", r"(\1)"),
    (r"<!--", "<! --"),
)
_CODE_SPAN = re.compile(r"(?<![`\\])(`+)(?!`).+?(?<!`)\1(?!`)")
_SYNTAX = re.compile(r"[\\`<\[\]]|&(?=#?\w+;)")
_COMMAND = re.compile(r"(?m)(^|\r)([ \t]*)/(?=[A-Za-z])")


def marker(kind: str, **facts: str) -> str:
    """The first line of everything that we post."""
    listed = "".join(f" {name}={quote(value, safe='')}" for name, value in facts.items())
    return f"{OWN_MARKER} {kind}{listed} -->"


def read_marker(text: str, kind: str) -> dict[str, str] | None:
    """The facts of a leading marker of this kind. One further down is only quoted."""
    found = _MARKER.match(text.lstrip())
    if not found or found[1] != kind:
        return None
    facts = {}
    for pair in found[2].split():
        name, _, value = pair.partition("=")
        facts[name] = unquote(value)
    return facts


def defuse(text: str) -> str:
    """One line that mentions nobody, closes no issue, skips no check and adds no trailer."""
    line = one_line(strip_hidden(text))
    for pattern, replacement in _DEFUSED:
        line = re.sub(pattern, replacement, line, flags=re.IGNORECASE)
    return one_line(line)


def prose(text: str) -> str:
    """One line of Markdown that keeps its code spans and can hold no link, image or HTML."""
    text = defuse(text)
    line, start = "", 0
    for span in _CODE_SPAN.finditer(text):
        line += _escaped(text[start : span.start()]) + span[0]
        start = span.end()
    line += _escaped(text[start:])
    return f"\\{line}" if line.startswith(("/", "#", ">", "~")) else line


def code(text: str) -> str:
    """One line shown as it was typed."""
    text = defuse(text)
    if "`" not in text:
        return f"`{text or ' '}`"
    longest_run = max(re.findall("`+", text), key=len)
    fence = f"{longest_run}`"
    return f"{fence} {text} {fence}"


def link(label: str, url: str | None) -> str:
    if not url or not is_web_link(url):
        return prose(label)
    return f"[{prose(label)}]({quote(url, safe=':/?&=#%+,;', errors='replace')})"


def without_commands(text: str) -> str:
    """GitLab runs a line that starts with a slash."""
    return _COMMAND.sub(r"\1\2\\/", text)


def _escaped(text: str) -> str:
    return _SYNTAX.sub(r"\\\g<0>", text)
