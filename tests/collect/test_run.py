import gzip
import json

import pytest

from review_memory.collect.run import CollectOptions, PartlyCollected
from review_memory.core.errors import ReviewMemoryError, UsageError
from review_memory.memory.intake import collect
from tests.support.payloads import comment, only_item


def test_a_folder_is_searched_and_its_foreign_files_are_only_mentioned(store, clone):
    packed = gzip.compress(json.dumps(comment(2)).encode())
    clone.write(
        {"in/a": json.dumps([comment(1)]), "in/b/c.txt": packed, "in/logo.png": b"\x89PNG\0\0\0", "in/.x": "No."}
    )
    collected = collect(store, [str(clone.root / "in")])
    assert (collected.new, collected.skipped) == (2, {"foreign_file": 1})
    assert store.warnings == [f"Skipped {clone.root / 'in' / 'logo.png'}, which is not text."]


def test_a_bad_file_does_not_stop_the_others(store, clone):
    clone.write({"bad.json": '{"message": "Bad credentials"}', "good.json": json.dumps(comment(1))})
    with pytest.raises(PartlyCollected, match=r"bad\.json holds an API error") as raised:
        collect(store, [str(clone.root / "bad.json"), str(clone.root / "good.json")])
    assert raised.value.collected.new == 1


@pytest.mark.parametrize(
    ("sources", "arguments"), [([], {}), ([], {"text": " "}), (["."], {"options": CollectOptions(limit=5)})]
)
def test_wrong_usage_is_refused(store, sources, arguments):
    with pytest.raises(UsageError):
        collect(store, sources, **arguments)


@pytest.mark.parametrize("name", ["githbu", "", "a\0b", "x" * 5000])
def test_a_missing_source_is_named(store, name):
    with pytest.raises(ReviewMemoryError, match="no such file or folder"):
        collect(store, [name])


@pytest.mark.parametrize("name", ["../outside.json", "../missing.json", "in/link.json", "-"])
def test_a_confined_caller_cannot_name_a_file_outside(store, clone, name):
    clone.write({"../outside.json": json.dumps(comment(1)), "in/own.json": json.dumps(comment(2))})
    (clone.root / "in/link.json").symlink_to(clone.root.parent / "outside.json")
    with pytest.raises(ReviewMemoryError, match=r"outside the folders|Standard input"):
        collect(store, [name], allowed=[clone.root])
    assert collect(store, ["in"], allowed=[clone.root]).skipped == {"outside_allowed_folders": 1}
    assert only_item(store).comments[0].id == "2"


@pytest.mark.parametrize(("confined", "authority"), [(False, "maintainer"), (True, "unknown")])
def test_only_the_persons_own_note_carries_authority(store, clone, confined, authority):
    collect(store, [], text="We never mock the clock.", allowed=[clone.root] if confined else None)
    item = only_item(store)
    assert (item.repository, item.comments[0].authority) == (store.repo.project, authority)


def test_the_command_reads_stdin_and_leaves_git_clean(clone):
    collected = clone.json("collect", "-", "--text", "Use pathlib.", stdin=json.dumps([comment(1), comment(2, "LGTM")]))
    assert [collected[name] for name in ("new", "updated", "unchanged", "skipped")] == [2, 0, 0, {"acknowledgement": 1}]
    assert not clone.git("status", "--porcelain")


def test_the_command_reports_a_cut_file_with_what_it_kept(clone):
    clone.write({"cut.json": json.dumps([comment(1), comment(2)])[:-30]})
    result = clone.json("collect", "cut.json", code=1)
    assert result["new"] == 1
    assert result["error"].startswith("cut.json is cut short at line 1.")
