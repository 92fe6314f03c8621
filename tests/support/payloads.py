"""Small GitHub REST payloads, and a way to collect them."""

import io
import json

from review_memory.collect.ingest import ingest
from review_memory.collect.readers.formats import read_export
from tests.support.records import PROJECT


def comment(number=1, body="Please use pathlib here.", *, pr=7, by="ana", reply_to=None, **fields):
    return {
        "id": number,
        "body": body,
        "user": by and {"login": by, "type": "Bot" if by.endswith("[bot]") else "User"},
        "path": "shop/cart.py",
        "diff_hunk": "@@ -1 +1 @@\n+import os.path",
        "line": None,
        "original_line": 3,
        "created_at": f"2026-01-01T10:{number % 60:02}:00Z",
        "updated_at": f"2026-01-01T10:{number % 60:02}:00Z",
        "html_url": f"https://{PROJECT}/pull/{pr}#discussion_r{number}",
        **({"in_reply_to_id": reply_to} if reply_to else {}),
    } | fields


def pull(number=7, by="bo", **fields):
    header = {"number": number, "user": {"login": by}, "html_url": f"https://{PROJECT}/pull/{number}"}
    return header | {"merged_at": "2026-01-02T00:00:00Z"} | fields


def read(content):
    """The entries of a file that holds these bytes, this text or this JSON value."""
    content = content if isinstance(content, bytes | str) else json.dumps(content)
    stream = io.BytesIO(content.encode() if isinstance(content, str) else content)
    return read_export(io.BufferedReader(stream), PROJECT)


def take(store, *payloads):
    return ingest(store, read(list(payloads)))


def only_item(store):
    (item,) = store.items.all()
    return item


def everything_written(clone):
    """All that is on disk in the clone and its git folder, as text."""
    return "".join(path.read_bytes().decode(errors="ignore") for path in clone.root.rglob("*") if path.is_file())
