"""A document as its paragraphs, list items and table rows, each with the words that introduce it."""

import re
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal

from review_memory.core.text import one_line, strip_hidden
from review_memory.rules.files.markdown import Document

if TYPE_CHECKING:
    from markdown_it.token import Token

Form = Literal["paragraph", "item", "row"]

COLONS = (":", "\uff1a")
_COMMENT = re.compile(r"<!--.*?-->", re.DOTALL)
_DECORATION = re.compile(r"^(?:\[![A-Z]+\]|\[[ xX]\])\s*")  # An alert's label, or a checkbox.
_ALL_BOLD = re.compile(r"\W{0,3}(\*\*|__)[^*_]+\1\W?")
_STOPS = (".", "!", "?", "。", "\uff01")
_SHELLS = ("sh", "bash", "zsh", "shell", "console", "powershell", "pwsh", "cmd", "bat")
_TITLE_WORDS = 4
_BELOW_ALL_HEADINGS = 7


@dataclass(eq=False)
class Passage:
    text: str  # On one line, without its bullet.
    line: int  # Counted from 1.
    last_line: int
    form: Form
    headings: tuple[str, ...]  # The outermost first.
    lead: "Passage | None" = None  # The item that it is nested in, or the paragraph that announces its list.
    group: int = 0  # Shared by the items of one list, or the rows of one table.
    columns: str = ""  # A row's table header.
    is_numbered: bool = False
    before_code: bool = False
    before_command: bool = False  # That code is for a shell.
    led: "list[Passage]" = field(default_factory=list)

    @property
    def announces(self) -> bool:
        return self.text.rstrip("*_ ").endswith(COLONS)


def passages(document: Document) -> list[Passage]:
    """Code, comments and frontmatter are no part of any."""
    reader = _Reader(document)
    for index, token in enumerate(document.blocks):
        reader.read(index, token)
    return reader.found


def _words(content: str) -> str:
    if "<!--" in content:
        content = _COMMENT.sub("", content)
    if not (content.isascii() and content.isprintable()):
        content = strip_hidden(content)
    return _DECORATION.sub("", one_line(content))


@dataclass
class _List:
    group: int
    lead: Passage | None
    item: Passage | None = None  # The one that is open.
    is_numbered: bool = False


class _Reader:
    def __init__(self, document: Document) -> None:
        self.found: list[Passage] = []
        self._tokens = document.blocks
        self._headings: dict[int, str] = {}
        self._lists: list[_List] = []
        self._previous: Passage | None = None  # The paragraph right above the next block.
        self._last_item: Passage | None = None  # Of a list that has just ended.
        self._numbered: _List | None = None  # The latest such list under this heading.
        self._table = _List(0, None)
        self._columns = ""

    def read(self, index: int, token: "Token") -> None:
        match token.type:
            case "heading_open":
                self._heading(int(token.tag[1]), _words(self._tokens[index + 1].content))
            case "bullet_list_open":
                self._lists.append(_List(index + 1, self._lead()))
            case "ordered_list_open":
                self._lists.append(self._numbered_list(index, resumes="start" in token.attrs))
            case "bullet_list_close" | "ordered_list_close":
                self._lists.pop()
                self._last_item, self._previous = self._previous, None
            case "list_item_open":
                self._lists[-1].item = self._previous = None
            case "paragraph_open" if token.map:
                self._paragraph(self._tokens[index + 1].content, token.map[0] + 1)
            case "table_open":
                self._table, self._columns = _List(index + 1, self._lead()), ""
                self._previous = None
            case "tr_open" if token.map:
                self._row(index, token.map[0] + 1)
            case "fence" | "code_block":
                self._code(token.info)
            case "html_block" if token.map and not self._lists:
                self._tagged(token.content, token.map[0])

    def _heading(self, level: int, text: str) -> None:
        self._headings = {above: words for above, words in self._headings.items() if above < level} | {level: text}
        self._previous = self._last_item = self._numbered = None

    def _numbered_list(self, index: int, *, resumes: bool) -> _List:
        """Code that is not indented ends a list for the parser, but its numbers go on."""
        opened = _List(index + 1, self._lead(), is_numbered=True)
        if self._lists:
            return opened
        if not (resumes and self._numbered):
            self._numbered = opened
        return self._numbered

    def _code(self, language: str) -> None:
        above = self._previous or self._last_item
        if self._previous:
            self._previous.before_code = True
        if above:
            above.before_command = language.strip().lower() in _SHELLS
        self._previous = self._last_item = None

    def _lead(self) -> Passage | None:
        if self._previous and self._previous.announces:
            return self._previous
        return self._lists[-1].item if self._lists else None

    def _paragraph(self, content: str, line: int) -> None:
        text = _words(content)
        last_line = line + content.count("\n")
        if not text:
            return
        if self._lists:
            within = self._lists[-1]
            self._previous = self._add(text, line, last_line, "item", within.item or within.lead, within.group)
            self._previous.is_numbered = within.is_numbered
            within.item = within.item or self._previous
        elif _is_title(text):
            self._heading(_BELOW_ALL_HEADINGS, text)
        elif _has_a_sentence_a_line(content):
            for number, sentence in enumerate(content.split("\n"), line):
                self._previous = self._add(_words(sentence), number, number, "paragraph")
        else:
            self._previous = self._add(text, line, last_line, "paragraph")

    def _row(self, index: int, line: int) -> None:
        cells = []
        while self._tokens[index].type != "tr_close":
            cells.append(_words(self._tokens[index].content))
            index += 1
        text = " | ".join(filter(None, cells))
        if self._columns:
            self._add(text, line, line, "row", self._table.lead, self._table.group).columns = self._columns
        else:
            self._columns = text or " "

    def _tagged(self, content: str, offset: int) -> None:
        """Prompts wrap Markdown in tags such as <rules>, which a parser takes for HTML."""
        inner = _COMMENT.sub(lambda comment: "\n" * comment[0].count("\n"), content)
        if "<!--" in inner or inner.lstrip().startswith(("<pre", "<script", "<style", "<example", "<code")):
            return
        inner = re.sub(r"(?m)^[ \t]*<.*$", "", inner)
        if not inner.strip():
            return
        nested = _Reader(Document("\n" * offset + inner))
        nested._headings = self._headings
        for index, token in enumerate(nested._tokens):
            nested.read(index, token)
        for passage in nested.found:
            passage.group *= -(offset + 1)
        self.found += nested.found

    def _add(
        self, text: str, line: int, last_line: int, form: Form, lead: Passage | None = None, group: int = 0
    ) -> Passage:
        passage = Passage(text, line, last_line, form, tuple(self._headings.values()), lead, group)
        if lead:
            lead.led.append(passage)
        self.found.append(passage)
        return passage


def _is_title(text: str) -> bool:
    """A few bare or bold words on their own line do a heading's job. With a colon they are a lead-in."""
    bare = text.strip("*_ ")
    if bare.endswith((*COLONS, *_STOPS)) or "`" in bare or not bare.isascii():
        return False
    return len(bare.split()) <= (_TITLE_WORDS if _ALL_BOLD.fullmatch(text) else 2)


def _has_a_sentence_a_line(content: str) -> bool:
    lines = content.split("\n")
    ended = all(line.rstrip("*_ ").endswith(_STOPS) for line in lines)
    return len(lines) > 2 and ended
