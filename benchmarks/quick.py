"""Commands that a person or an agent waits for: how soon they answer, and whether a large store slows them."""

import sys
from collections import defaultdict
from functools import partial

from benchmarks.measure import measure, product, require, warm_medians
from benchmarks.table import amount, ratio, seconds
from review_memory.core.records.rule import EvidenceLink, Rule
from review_memory.core.store.store import Store
from review_memory.core.text import digest
from review_memory.rules.files.rule_lines import item_digest, marker, scoped_item
from tests.support import records

RECALL = ("recall", "src/part1/cart.py", "--json")


def start(space):
    clone = space.repository("thousand-rules")
    write_rules(clone, 1000)
    commands = {"`--help`": ["--help"], "`status`": ["status"], "`recall`, 1,000 rules": RECALL}
    takers = [partial(product, clone, *command) for command in commands.values()]
    bare, *runs = warm_medians(partial(measure, [sys.executable, "-c", "import click, pydantic.main"]), *takers)
    require(runs[-1].json["rules"], "recall found no rule")
    for figure, run in zip(commands, runs, strict=True):
        yield seconds(figure, run, ("under", 0.4), f"importing click, pydantic {amount(bare.seconds, 's')}")


def size(space):
    whole, tiny = space.whole.learned[0], space.tiny.learned[0]
    for clone in (whole, tiny):
        write_rules(clone, 20)
    yield against_tiny("`status`", whole, tiny, "next", "status", "--json")
    yield against_tiny("`proposals`", whole, tiny, "proposals", "proposals", "--json")
    yield against_tiny("`recall`", whole, tiny, "rules", *RECALL)
    yield against_tiny("next `label` packet", whole, tiny, "packet", "label", "--engine", "agent")


def against_tiny(figure, whole, tiny, expected, *command):
    large, small = warm_medians(partial(product, whole, *command), partial(product, tiny, *command))
    require(large.json[expected], f"{figure} gave no {expected}")
    return ratio(f"{figure}, bitcoin against a tiny store", large, small, 1.5, "tiny")


def write_rules(clone, count, folders=50):
    """A tenth apply everywhere, and the others each to one folder."""
    rules, files = [_rule(number, folders) for number in range(count)], defaultdict(lambda: "# Notes for agents\n\n")
    for rule in rules:
        files[rule.target] += f"- {scoped_item(rule.rule_text, rule.scope)} {marker(rule.id)}\n"
    clone.write(files)
    with Store.open(clone.root) as store:
        store.rules.put_many(rules)


def _rule(number, folders):
    text = f"Call `load_{number}()` instead of reading table {number} directly, so that its cache stays valid."
    scope = (f"src/part{number % folders}/**/*.py",) if number % 10 else "repository"
    cited = map(records.item, range(1, 4))
    return Rule(
        id=digest(text)[:8],
        rule_text=text,
        scope=scope,
        labels=("rule",),
        target="AGENTS.md",
        rationale="Reviewers asked for this in three pull requests.",
        evidence=tuple(EvidenceLink(item=each.id, said_at=each.said_at, url=each.source_reference) for each in cited),
        approver="Tester",
        approved_at=records.START,
        digest=item_digest(scoped_item(text, scope)),
    )
