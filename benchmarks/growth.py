"""Each command at ten times the rules, the proposals or the size of an instruction file."""

from functools import partial

from benchmarks.measure import product, require, warm_medians
from benchmarks.quick import RECALL, write_rules
from benchmarks.scale import MOST_GROWTH
from benchmarks.table import ratio, seconds
from review_memory.core.store.store import Store
from tests.support import records

SIZES = (500, 5000)
REPEATS = 3
CONFIG = {".agent-memory/config.toml": "[rules]\nfile_tokens = 900000\n"}
VERIFY = ("verify", "--base", "HEAD~1")
REMEMBER = ("remember", "Close every cursor that you open.")
WITHIN_TEN_SECONDS = ("rules", "verify", "report")


def rules(space):
    clones = [with_rules(space.repository(f"rules-{count}"), count) for count in SIZES]
    require(len(clones[-1].json("rules")["rules"]) == SIZES[-1], "some rules are not active")
    commands = [("rules",), VERIFY, ("report",), RECALL, ("impact",), ("status",), ("check", "--dry-run"), REMEMBER]
    for command in commands:
        small, large = _runs(clones, command)
        yield ratio(f"`{command[0]}`, 5,000 rules against 500", large, small, MOST_GROWTH, "500")
        if command[0] in WITHIN_TEN_SECONDS:
            yield seconds(f"`{command[0]}`, 5,000 rules", large, ("at most", 10))


def proposals(space):
    clones = [with_proposals(space.repository(f"proposals-{count}"), count) for count in SIZES]
    require(len(clones[-1].json("proposals", "--all")["proposals"]) == SIZES[-1], "some proposals are not pending")
    for command in [("proposals", "--all"), ("status",), ("report",), REMEMBER]:
        small, large = _runs(clones, command)
        yield ratio(f"`{command[0]}`, 5,000 proposals against 500", large, small, MOST_GROWTH, "500")


def file_size(space):
    clones = [with_prose(space.repository(f"prose-{count}"), count) for count in SIZES]
    for command in [("rules",), VERIFY, ("report",), RECALL, REMEMBER]:
        small, large = _runs(clones, command)
        yield ratio(f"`{command[0]}`, AGENTS.md of 5,000 items against 500", large, small, MOST_GROWTH, "500")


def growth(space):
    for part in (rules, proposals, file_size):
        yield from part(space)


def _runs(clones, command):
    return warm_medians(*(partial(product, clone, *command) for clone in clones), repeats=REPEATS)


def with_rules(clone, count):
    """Each scoped rule has a folder of its own. Half of the names that rules cite are in the code."""
    code = {f"src/part{number}/cart.py": f"load_{number - number % 2}()\n" for number in range(count)}
    clone.commit(CONFIG | code)
    write_rules(clone, count, folders=count)
    clone.commit({})
    clone.write({"src/part1/cart.py": "read_table(1)\n"})
    return clone


def with_proposals(clone, count):
    items = [records.item(number, f"Please call load_{number} here.", pr=number % 90 + 1) for number in range(count)]
    lessons = {item.id: f"Call `load_{number}` before reading `table_{number}`." for number, item in enumerate(items)}
    with Store.open(clone.root) as store, store.lock():
        store.items.put_many(items)
        store.labels.put_many([records.labeling(item, lessons[item.id]) for item in items])
        store.proposals.put_many([records.proposal(lessons[item.id], items=[item]) for item in items])
    return clone


def with_prose(clone, count):
    """Twenty rules, and a hand-written list that changed since the base."""
    clone.write(CONFIG)
    write_rules(clone, 20)
    notes = "".join(f"- Run `step_{number}` before you change part {number}.\n" for number in range(count))
    text = f"{clone.read('AGENTS.md')}\n## Notes\n\n{notes}"
    clone.commit({"AGENTS.md": text})
    clone.commit({"AGENTS.md": f"{text}- Ask when in doubt.\n"})
    return clone
