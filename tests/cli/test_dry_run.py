import json

import pytest
from click.testing import CliRunner

from review_memory.cli.check.run import command as check_command
from review_memory.cli.learn.distill import distill_command, learn_command
from review_memory.cli.learn.label import label_command
from review_memory.learn.relabel import relabel
from tests.support import records
from tests.support.distilling import distill as distill_all
from tests.support.distilling import taught
from tests.support.rules import admit

RULE, LESSON = "Use pnpm, not npm.", "Store money as `Decimal`."
RUNS = {
    "distill": (distill_command, []),
    "label": (label_command, []),
    "learn": (learn_command, ["notes.md"]),
    "check": (check_command, []),
}


def files(root):
    """Locking touches the lock's file, and git may refresh its index."""
    found = [path for path in root.rglob("*") if path.name not in ("lock", "index")]
    return {path: (path.read_bytes(), path.stat().st_mtime_ns) if path.is_file() else None for path in found}


def dry_run(clone, monkeypatch, name):
    clone.write({"notes.md": "Always pass a timeout to outgoing HTTP calls.\n"})
    monkeypatch.chdir(clone.root)
    before = files(clone.root)
    command, arguments = RUNS[name]
    result = CliRunner().invoke(command, [*arguments, "--dry-run", "--json"], catch_exceptions=False)
    assert files(clone.root) == before
    return json.loads(result.stdout)


@pytest.mark.parametrize(("name", "tasks"), [("distill", 1), ("label", 1), ("learn", 2), ("check", 1)])
def test_a_dry_run_estimates_what_is_due_and_writes_nothing(clone, store, monkeypatch, name, tasks):
    admit(store, RULE)
    clone.commit({})
    cited = [taught(store, number, LESSON) for number in (11, 12)]
    distill_all(store)
    relabel(store, cited[0], ["noise"])  # A real run would end the proposal,
    store.labels.delete(cited[0])  # restore this label,
    taught(store, 13, RULE)  # and count this against the rule.
    taught(store, 14, "Sort the imports."), taught(store, 15, "Sort the imports.")
    store.items.put(records.item(16))
    estimate = dry_run(clone, monkeypatch, name)
    assert estimate.get("label", estimate)["tasks"] == tasks


@pytest.mark.parametrize("name", RUNS)
def test_a_dry_run_creates_no_store(clone, monkeypatch, name):
    dry_run(clone, monkeypatch, name)
