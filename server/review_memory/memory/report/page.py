"""One HTML page that needs no network. Every value is escaped, and only our own style and script may run."""

import base64
import hashlib
import re
from importlib.resources import files

from jinja2 import Environment, FunctionLoader, StrictUndefined
from markupsafe import Markup, escape

from review_memory.core.records.proposal import scope_words
from review_memory.core.records.record import now
from review_memory.core.text import counted, shorten, strip_hidden
from review_memory.memory.report.contents import Contents
from review_memory.memory.report.rules import reason_of, tag_of
from review_memory.memory.verdicts import VERDICTS

_LONGEST_TEXT = 1000
_MARKED_UP = re.compile(
    r"(?P<code>`[^`]*`)"
    r"|(?<![\w\]])\[(?P<link>[^\[\]]+)\]\([^()\s]+\)"
    r"|(?<![\w/*])\*\*(?P<bold>\w[^*]*)\*\*(?![\w/*])"
)


def render(contents: Contents) -> str:
    style, script = _asset("page.css"), _asset("search.js")
    templates = Environment(
        loader=FunctionLoader(_asset), autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    templates.filters |= {
        "code": _with_code,
        "counted": counted,
        "figure": "{:,}".format,
        "prose": _as_prose,
        "reason_of": reason_of,
        "scope_words": scope_words,
        "shorten": shorten,
        "tag_of": tag_of,
    }
    templates.globals["verdicts"] = VERDICTS
    page = templates.get_template("page.html").render(
        vars(contents),
        anchors={"proposals", "quality", *(f"rule-{entry.rule.id}" for entry in contents.rules)},
        today=now().date(),
        style=Markup(style),
        script=Markup(script),
        policy=f"default-src 'none'; base-uri 'none'; style-src {_hash(style)}; script-src {_hash(script)}",
    )
    return strip_hidden(page)


def _as_prose(text: str) -> str:
    """A rule from a Markdown file, with only the words of its links and bold type."""
    return _MARKED_UP.sub(lambda found: found["code"] or found["link"] or found["bold"], text)


def _with_code(text: str) -> Markup:
    """Backticks are the only Markdown that is honoured."""
    text = shorten(text, _LONGEST_TEXT)
    parts = text.split("`")
    if len(parts) % 2 == 0 and not text.endswith("…"):  # A shortened text may end inside its code.
        return escape(text)
    parts[1::2] = [Markup("<code>{}</code>").format(code) for code in parts[1::2]]
    return Markup().join(parts)


def _asset(name: str) -> str:
    return (files("review_memory.memory.report") / name).read_text("utf-8")


def _hash(source: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"
