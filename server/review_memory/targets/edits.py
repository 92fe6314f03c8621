"""The committed trace of a harness file that a person approved or `init` wrote, for `verify --base`."""

from review_memory.domain.record import now
from review_memory.domain.rule import RecordedEdit
from review_memory.domain.text import digest
from review_memory.store.baseline import write_approved
from review_memory.store.folder import Folder, encode
from review_memory.store.store import HOME, Store
from review_memory.targets.document import Document, markdown
from review_memory.targets.formatting import meaning
from review_memory.targets.lines import spoken
from review_memory.targets.splice import without_rules
from review_memory.targets.tree import Tree

EDITS_PATH = f"{HOME}/edits"


def record_edit(store: Store, path: str, content: bytes | None, *, by: str) -> str:
    """Vouch for this content of `path` (None: deleted), and return the record's path. A repeat writes nothing."""
    key = _key(path, content)
    file = f"{EDITS_PATH}/{key}.json"
    if not any(Folder(store.repo.root / EDITS_PATH, RecordedEdit, store.warnings).many([key])):
        record = RecordedEdit(id=key, path=path, digest=content_digest(path, content), by=by, at=now())
        write_approved(store, file, encode(record))
    return file


def is_recorded(tree: Tree, path: str) -> bool:
    """Whether a record in the tree vouches for what the file now says."""
    return tree.record(EDITS_PATH, RecordedEdit, _key(path, tree.read(path))) is not None


def content_digest(path: str, content: bytes | None) -> str | None:
    """Layout never counts. In Markdown neither do rule lines, which have records of their own."""
    if content is None:
        return None
    if not path.endswith((".md", ".mdc")):
        return digest(ascii(meaning(path, content)))[:32]
    document = Document(without_rules(content.decode(errors="surrogateescape")))
    header = meaning("header.yaml", (document.header or "").encode(errors="surrogateescape"))
    return digest(ascii(header), spoken(markdown(inline=True).parse(document.body)))[:32]


def _key(path: str, content: bytes | None) -> str:
    return digest(path, content_digest(path, content) or "")[:12]
