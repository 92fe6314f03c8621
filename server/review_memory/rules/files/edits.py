"""The committed trace of a harness file that a person approved or `init` wrote, for `verify --base`."""

from review_memory.core.markdown import markdown
from review_memory.core.records.rule import RecordedEdit
from review_memory.core.store.store import HOME
from review_memory.core.text import digest
from review_memory.core.tree import Tree
from review_memory.rules.files.formatting import meaning
from review_memory.rules.files.markdown import Document
from review_memory.rules.files.rule_lines import spoken
from review_memory.rules.files.splice import without_rules

EDITS_PATH = f"{HOME}/edits"

_MARKDOWN = (".md", ".mdc")
# The first release's plugin: its digest today, and the one that `init` recorded then.
_FIRST_PLUGIN: dict[str | None, str] = {"556c3f5f813f2b30ec303065268627f4": "34b17c4bd340de6541077d70f9233cc2"}


def is_recorded(tree: Tree, path: str) -> bool:
    """Whether a record in the tree vouches for what the file now says."""
    keys = (edit_key(path, each) for each in recorded_digests(path, tree.read(path)))
    return any(tree.record(EDITS_PATH, RecordedEdit, key) for key in keys)


def content_digest(path: str, content: bytes | None) -> str | None:
    """The layout of Markdown and data files never counts. Nor do rule lines, which have records of their own."""
    if content is None:
        return None
    if path.endswith(_MARKDOWN):
        content = without_rules(content.decode(errors="surrogateescape")).encode(errors="surrogateescape")
    return digest(ascii(meaning(path, content)))[:32]


def recorded_digests(path: str, content: bytes | None) -> set[str | None]:
    """What a record of this content may hold: today's digest, or the first release's looser one."""
    current = content_digest(path, content)
    if content is None or not path.endswith(_MARKDOWN):
        return {current, _FIRST_PLUGIN.get(current, current)}
    document = Document(without_rules(content.decode(errors="surrogateescape")))
    header = meaning("header.yaml", (document.header or "").encode(errors="surrogateescape"))
    return {current, digest(ascii(header), spoken(markdown(inline=True).parse(document.body)))[:32]}


def edit_key(path: str, of_content: str | None) -> str:
    return digest(path, of_content or "")[:12]
