import json
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from review_memory.core.errors import NewerFormat
from review_memory.core.store.store import Store
from tests.support import records


def test_opening_a_store_writes_nothing(clone, store):
    assert list(store.rules.all()) == []
    assert not (clone.root / ".agent-memory").exists()


def test_local_records_leave_git_status_clean(clone, store):
    store.items.put(records.item())
    store.proposals.put(records.proposal())
    assert clone.git("status", "--porcelain") == ""


@pytest.mark.parametrize("damage", [None, b"", b"not a database" * 100, "middle"])
def test_a_deleted_or_corrupt_index_loses_nothing(store, damage):
    store.items.put_many(records.item(number) for number in range(1, 200))
    index = store.state_dir / "index.sqlite"
    if damage is None:
        index.unlink()
    else:
        whole = index.read_bytes()
        index.write_bytes(whole[:4096] + b"\xff" * (len(whole) - 4096) if damage == "middle" else damage)
    assert len(list(store.items.select())) == 199


def test_a_file_removed_by_hand_leaves_the_index(store):
    store.items.put_many([records.item(1), records.item(2)])
    store.items.file(records.item(1).id).unlink()
    assert store.index.count("items") == 1


def test_a_damaged_record_is_named_and_the_others_are_kept(store):
    store.items.put_many([records.item(1), records.item(2)])
    damaged = store.items.file(records.item(1).id)
    damaged.write_text('{"id": ', encoding="utf-8")
    assert list(store.items.select()) == [records.item(2)]
    assert [str(damaged) in warning for warning in store.warnings] == [True]

    store.items.put(records.item(1))
    assert damaged.with_suffix(".damaged").read_text(encoding="utf-8") == '{"id": '
    assert store.index.count("items") == 2


def test_a_newer_record_is_refused_and_untouched(store):
    store.items.put(records.item())
    file = store.items.file(records.item().id)
    file.write_text('{"format": 2, "shape": "unknown"}', encoding="utf-8")
    with pytest.raises(NewerFormat, match="Upgrade review-memory"):
        store.items.put(records.item())
    assert json.loads(file.read_bytes()) == {"format": 2, "shape": "unknown"}


def test_an_id_cannot_name_a_file_in_another_folder(store):
    store.proposals.put(records.proposal())
    assert store.items.get(f"../proposals/{records.proposal().key}") is None


def test_decisions_survive_git_clean(clone, store):
    rejected = records.decided(records.proposal(), "reject")
    store.proposals.put_many([rejected, records.proposal("Another idea.")])
    clone.git("clean", "-fdx")
    assert store.proposals.ranked("pending", "rejected") == [rejected]


def test_editing_the_readable_copy_approves_nothing(store):
    forged = records.decided(records.proposal())
    store.proposals.put(records.proposal())
    store.proposals.file(forged.key).write_text(forged.model_dump_json(), encoding="utf-8")
    assert store.proposals.require(forged.key).status == "pending"


def test_evidence_from_a_linked_worktree_outlives_it(clone, store, tmp_path):
    clone.git("worktree", "add", "-q", tmp_path / "linked")
    with Store.open(tmp_path / "linked") as linked:
        linked.items.put(records.item())
    clone.git("worktree", "remove", tmp_path / "linked")
    assert list(store.items.select()) == [records.item()]


@pytest.mark.slow
def test_32_writers_leave_32_records(clone, store, pytestconfig):
    script = (
        "import sys; from pathlib import Path; from review_memory.store.store import Store;"
        "from tests.support.records import item; Store.open(Path(sys.argv[1])).items.put(item(int(sys.argv[2])))"
    )
    writers = [
        subprocess.Popen([sys.executable, "-c", script, clone.root, str(number)], cwd=pytestconfig.rootpath)
        for number in range(1, 33)
    ]
    assert [writer.wait() for writer in writers] == [0] * 32
    assert len(list(store.items.select())) == 32


def test_an_index_with_other_columns_is_built_again(store):
    store.items.put_many([records.item(1), records.item(2)])
    with closing(sqlite3.connect(store.state_dir / "index.sqlite")) as database:
        database.executescript("DROP TABLE items; CREATE TABLE items (id); UPDATE stamps SET columns = 'id'")
    assert store.index.count("items WHERE set_aside IS NULL") == 2


def test_finding_unlabelled_items_takes_one_pass_and_no_second_lookup(store):
    query = "SELECT id FROM items LEFT JOIN labels USING (id, revision) WHERE set_aside IS NULL AND engine IS NULL"
    items, labels = (step[-1] for step in store.index.query(f"EXPLAIN QUERY PLAN {query}"))
    assert "COVERING INDEX" in items
    assert "PRIMARY KEY" in labels
