"""Writing the record of an approved edit, so that the guard accepts it. `rules.files.edits` reads it."""

from review_memory.core.records.record import now
from review_memory.core.records.rule import RecordedEdit
from review_memory.core.store.folder import Folder, encode
from review_memory.core.store.store import Store
from review_memory.guard.baseline import write_approved
from review_memory.rules.files.edits import EDITS_PATH, content_digest, edit_key


def record_edit(store: Store, path: str, content: bytes | None, *, by: str) -> str:
    """Vouch for this content of `path` (None: deleted), and return the record's path. A repeat writes nothing."""
    of_content = content_digest(path, content)
    key = edit_key(path, of_content)
    file = f"{EDITS_PATH}/{key}.json"
    records = Folder(store.repo.root / EDITS_PATH, RecordedEdit, store.warnings)
    if not any(records.many([key])):
        record = RecordedEdit(id=key, path=path, digest=of_content, by=by, at=now())
        write_approved(store, file, encode(record))
    return file
