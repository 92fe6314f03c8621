"""Removing what an earlier redaction missed from every local store, without losing a label or a decision.

A label names its thread by a digest of the text, and distill names a lesson by a digest of both. Those digests are
carried over to the scrubbed text. Items are written last, so a run that is cut short finds its secrets again.
"""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from review_memory.core.records.item import Item, render_dialogue
from review_memory.core.records.journal import RATINGS_PATH, is_our_page
from review_memory.core.records.record import FORMAT
from review_memory.core.redaction.redactor import Redactor, occurrences, secrets_at
from review_memory.core.store.brought_back import digests
from review_memory.core.store.files import write_atomically
from review_memory.core.store.search_index import discard_search_index
from review_memory.core.store.store import Store
from review_memory.core.text import counted
from review_memory.engines.cache import answer_key, answers
from review_memory.journal.folder import journal_dir, pages, read_plain, write_plain
from review_memory.learn.label import FORM, label_task
from review_memory.learn.lessons import Lessons

# Fields that hold somebody's words. The rest are ids and digests, which a team's pattern might also match.
_WORDS = frozenset(
    """text raw_text hunk quote evidence lesson explanation rationale rule_text reason fix title goal summary todos
    source_reference url comment sentiment_summary warning warnings samples""".split()  # noqa: SIM905
)
_COMMITTED = ("integrated", "retired")


def scrub_store(store: Store) -> set[str]:
    """Returns the ids of the items that changed. Hold the store's lock."""
    scrub = _Scrub(store)
    items = scrub.items()
    lessons = _lesson_keys(store, [old.id for old, _ in items])
    for old, new in items:
        scrub.rename(old, new)
    changed = [file for file in _stored_files(store) if scrub.file(file)]
    changed += scrub.journal()
    store.items.put_many(new for _, new in items)
    scrub.carry_over(lessons, _lesson_keys(store, list(lessons)))
    redacted = sum(old.raw_text != new.raw_text or old.hunk != new.hunk for old, new in items)
    if changed or redacted:
        discard_search_index(store)
        store.index.erase_deleted_rows()
        store.warnings.append(
            f"Redacted what had been stored in clear, in {counted(redacted, 'thread')} and "
            f"{counted(len(changed), 'other record')}. Labels are kept. Earlier exports and model requests "
            "still hold it, so change any secret that is real."
        )
    store.warnings.extend(scrub.out_of_reach())
    return {new.id for _, new in items}


class _Scrub:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._redactor = Redactor(store.config.collect.redact)
        self._secrets: set[str] = set()  # A quote or a lesson may repeat one without the name that gave it away.
        self._renamed: dict[str, str] = {}

    def items(self) -> list[tuple[Item, Item]]:
        """Each item that changes, before and after."""
        suspects = set()
        for item in self._store.items.all():
            for text in _texts(item):
                if spans := self._redactor.missed(text):
                    suspects.add(item.id)
                    self._secrets |= secrets_at(text, spans)
        if self._secrets:
            suspects |= {item.id for item in self._store.items.all() if self._repeats_one("\n".join(_texts(item)))}
        pairs = [(item, self._item(item)) for item in self._store.items.many(sorted(suspects))]
        return [(old, new) for old, new in pairs if old != new]

    def rename(self, old: Item, new: Item) -> None:
        self._renamed[old.revision] = new.revision
        self._renamed.update(zip(digests(old.comments), digests(new.comments), strict=True))
        paid = answers(self._store)
        before, after = _answer_key(old), _answer_key(new)
        if before == after:
            return
        if answer := paid.readable(before):
            paid.put(answer.model_copy(update={"id": after}))
            paid.delete(before)

    def carry_over(self, before: dict[str, str], after: dict[str, str]) -> None:
        """So that the distiller is not asked again about lessons that it has weighed."""
        self._renamed = {before[item]: key for item, key in after.items() if key != before[item]}
        if self._renamed:
            for name in ("ideas", "considered"):
                for file in sorted((self._store.cache_dir / name).glob("*.json")):
                    self.file(file)

    def file(self, file: Path) -> bool:
        try:
            content = file.read_bytes()
        except FileNotFoundError:  # Capture writes and renames without the lock.
            return False
        scrubbed = self._json(content, indent=1)
        if scrubbed != content:
            write_atomically(file, scrubbed)
        return scrubbed != content

    def journal(self) -> Iterator[Path]:
        """Pages are scrubbed where they lie, since one may have outlived its record. Another tool's are left alone."""
        journal = journal_dir(self._store)
        for page in pages(journal):
            content = read_plain(page)
            if not is_our_page(content):
                continue
            scrubbed = self._bytes(content)
            if scrubbed != content:
                write_plain(page, scrubbed)
                yield page
        ratings = journal / RATINGS_PATH
        if ratings.is_file():
            lines = ratings.read_bytes().splitlines(keepends=True)
            kept = [self._rating(line) for line in lines]
            if kept != lines:
                write_atomically(ratings, b"".join(kept))
                yield ratings
        yield from filter(self.file, sorted(journal.glob("STATE/review-memory.json")))

    def out_of_reach(self) -> Iterator[str]:
        """What a person approved is theirs to change."""
        for rule in self._store.rules.all():
            if any(self._text(text) != text for text in (rule.rule_text, rule.rationale)):
                yield f"Rule {rule.id} seems to hold a secret, and is committed. Reword or retire it."
        for patch in sorted((self._store.reviews_dir / "patches").glob("*.patch")):
            if self._repeats_one(patch.read_text("utf-8", errors="replace")):
                yield f"{patch} quotes a secret. Edit or delete it before you share it."

    def _rating(self, line: bytes) -> bytes:
        return self._json(line) if b'"generator": "review-memory"' in line else line

    def _item(self, item: Item) -> Item:
        comments = tuple(each.model_copy(update={"text": self._text(each.text)}) for each in item.comments)
        raw_text = self._text(item.raw_text) if comments == item.comments else render_dialogue(comments)
        fields = {"hunk": self._text(item.hunk), "source_reference": self._text(item.source_reference)}
        return item.model_copy(update={"comments": comments, "raw_text": raw_text, **fields})

    def _json(self, content: bytes, indent: int | None = None) -> bytes:
        try:
            record = json.loads(content)
        except (ValueError, RecursionError):  # A damaged record, a torn write or a report.
            return self._bytes(content)
        if not isinstance(record, dict) or record.get("format", FORMAT) != FORMAT:
            return content
        scrubbed = self._value(record, "")
        if record.get("status") in _COMMITTED and "history" in record:  # Its words must stay those of the rule.
            scrubbed["rule_text"] = record.get("rule_text")
        if scrubbed == record:
            return content
        return json.dumps(scrubbed, indent=indent, ensure_ascii=False).encode(errors="backslashreplace") + b"\n"

    def _value(self, value: Any, field: str) -> Any:
        if isinstance(value, dict):
            return {name: self._value(each, name) for name, each in value.items()}
        if isinstance(value, list):
            inner = "" if field == "evidence" else field  # A list of strings under `evidence` holds ids.
            return [self._value(each, inner) for each in value]
        if not isinstance(value, str):
            return value
        return self._text(value) if field in _WORDS else self._renamed.get(value, value)

    def _bytes(self, content: bytes) -> bytes:
        return self._text(content.decode(errors="surrogateescape")).encode(errors="surrogateescape")

    def _text(self, text: str) -> str:
        spans = self._redactor.missed(text)
        self._secrets |= secrets_at(text, spans)
        return self._redactor.without(text, [*spans, *occurrences(text, self._secrets)])

    def _repeats_one(self, text: str) -> bool:
        return any(occurrences(text, self._secrets))


def _answer_key(item: Item) -> str:
    return answer_key(FORM, label_task(item), "")


def _texts(item: Item) -> list[str]:
    said = [comment.text for comment in item.comments] or [item.raw_text]
    return [*said, item.hunk, item.source_reference]


def _lesson_keys(store: Store, ids: list[str]) -> dict[str, str]:
    return {lesson.id: lesson.key for lesson in Lessons(store).many(ids)}


def _stored_files(store: Store) -> Iterator[Path]:
    for folder in (store.reviews_dir, store.ledger_dir, store.cache_dir, store.state_dir):
        for file in sorted(folder.rglob("*")):
            is_item = file.parent == store.items.path and file.suffix == ".json"
            if file.suffix in (".json", ".damaged", ".tmp", ".html") and not is_item and file.is_file():
                yield file
