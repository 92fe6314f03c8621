"""The committed records of what `init` wrote. They tell our files from edited ones, and satisfy `verify --base`."""

from review_memory.domain.rule import RecordedEdit
from review_memory.store.baseline import write_approved
from review_memory.store.folder import Folder
from review_memory.store.store import Store
from review_memory.targets.edits import EDITS_PATH, content_digest, record_edit, recorded_digests

_BY = "init"


def init_records(store: Store, path: str | None = None) -> list[RecordedEdit]:
    records = Folder(store.repo.root / EDITS_PATH, RecordedEdit, store.warnings).all()
    return [record for record in records if record.by == _BY and path in (None, record.path)]


def write_recorded(store: Store, path: str, content: bytes | None, *, undoing: bool) -> None:
    """The record comes first, so that a rerun after a crash still knows the file as ours."""
    needed = not (undoing and _is_as_committed(store, path, content))  # Undoing an uncommitted `init` leaves nothing.
    current = record_edit(store, path, content, by=_BY) if needed else None
    write_approved(store, path, content)
    for record in init_records(store, path):
        if (stale := f"{EDITS_PATH}/{record.id}.json") != current:
            write_approved(store, stale, None)


def finish_recording(store: Store, path: str, *, undoing: bool) -> None:
    """Drop the records that a run left behind when it was killed just after changing the file."""
    file, records = store.repo.root / path, init_records(store, path)
    current = recorded_digests(path, file.read_bytes() if file.exists() else None)
    stale = [record for record in records if record.digest not in current]
    for record in stale if undoing or len(stale) < len(records) else ():
        write_approved(store, f"{EDITS_PATH}/{record.id}.json", None)


def _is_as_committed(store: Store, path: str, content: bytes | None) -> bool:
    blob = store.repo.ask("rev-parse", "--quiet", "--verify", f"HEAD:{path}")
    committed = store.repo.output("cat-file", "blob", blob) if blob else None
    return content_digest(path, committed) == content_digest(path, content)
