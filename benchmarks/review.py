"""Review real pull requests through every lens, and write the findings and what each review cost.

    python -m benchmarks.review CASES.json CLONES OUT [--engine NAME]

CASES lists {id, repository, base, head, title}; nothing else in it is read. CLONES holds a clone named OWNER+NAME of
each repository, which needs no checkout. No rules are used, and none of the code is run.

Without an engine, each packet is written to OUT/packets as NAME.txt. Put its answer beside it as NAME.json, and run the
command again until nothing is waiting. OUT/baseline holds each case's numbered diff, to be answered in the same way.

OUT gets these files, each of which maps a case to its findings:
    findings.json             the review
    without-nits.json         the same, from medium up
    before-second-pass.json   with what verifying refuted
    without-context.json      without what was raised only after code was served
    first-pass.json           what the first call raised
    baseline.json             the answers to the numbered diffs
Its costs.json has the calls and tokens. Without an engine, a token is taken as four characters of a question or answer.
"""

import argparse
import json
from dataclasses import replace
from pathlib import Path
from statistics import median

from benchmarks.review_files import FileModel, baseline_findings, baseline_prompt
from review_memory.check.change import Change, Standard
from review_memory.check.context import Origin
from review_memory.check.git_diff import git_diff
from review_memory.check.judging import Judge
from review_memory.check.review import Review
from review_memory.check.suspects import findings_of, merged
from review_memory.core.config import LENSES, Config
from review_memory.core.errors import ReviewMemoryError
from review_memory.core.store.store import Store
from review_memory.core.tree import CommitTree
from review_memory.engines.choice import configured_engine
from review_memory.engines.results import Budget


def open_review(store, case):
    start = store.repo.ask("merge-base", case["base"], case["head"]) or case["base"]
    standard = Standard(CommitTree(store.repo, start), [], Config(), lenses=LENSES)
    change = Change(case["id"], standard).add(git_diff(store.repo, start, case["head"]))
    return Review(store, change, origin=Origin(case["title"], start, case["head"]))


def as_read(finding):
    """The scorer takes one text, so it gets all that a comment says."""
    fields = finding.model_dump(include={"path", "line", "lens", "severity", "verified"})
    return fields | {"reason": " ".join(filter(None, [finding.reason, finding.impact, finding.fix]))}


def variants(review):
    def listed(suspects):
        return list(map(as_read, merged(findings_of(suspects))))

    kept = [each for each in review.suspects if each.stands is not False]
    unjudged = [replace(each, votes=[]) for each in review.suspects]
    return {
        "findings": listed(kept),
        "without-nits": listed(each for each in kept if each.severity != "nit"),
        "before-second-pass": listed(unjudged),
        "without-context": listed(each for each in kept if each.raised_by != "context"),
        "first-pass": listed(each for each in unjudged if each.raised_by in ("code", "first pass")),
    }


def review_case(case, clones, out, engine):
    """Its findings of each kind, its cost, and the files that wait for an answer."""
    with Store.open(clones / case["repository"].replace("/", "+")) as store:
        review = open_review(store, case)
        baseline = out / "baseline" / f"{case['id']}.txt"
        baseline.write_text(baseline_prompt(review.change), "utf-8")
        if engine:
            checked = Judge(engine, Budget()).review(review)
            usage, waiting = checked.usage, []
        else:
            model = FileModel(out / "packets", case["id"])
            waiting = model.answer(review)
            checked, usage = review.report(lambda *_: "It has no usable answer."), model.usage
        found = {} if waiting else variants(review)
    if baseline.with_suffix(".json").exists():
        found["baseline"] = baseline_findings(baseline.with_suffix(".json"))
    cost = {"calls": usage.calls, "tokens": usage.tokens, "cached": checked.cached, "outcome": checked.outcome}
    return found, cost, waiting


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for name in ("cases", "clones", "out"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--engine", help="opencode or PROVIDER:MODEL")
    parser.add_argument("--only", nargs="+", metavar="ID", help="Just these cases.")
    asked = parser.parse_args(arguments)
    engine = configured_engine(asked.engine) if asked.engine not in (None, "agent") else None
    for name in ("packets", "baseline"):
        (asked.out / name).mkdir(parents=True, exist_ok=True)
    results, costs, waiting = {}, {}, []
    for case in json.loads(asked.cases.read_text("utf-8")):
        if asked.only and case["id"] not in asked.only:
            continue
        found, cost, files = review_case(case, asked.clones, asked.out, engine)
        waiting += files
        if not files:
            costs[case["id"]] = cost
        for name, findings in found.items():
            results.setdefault(name, {})[case["id"]] = findings
    for name, content in (results | {"costs": costs}).items():
        (asked.out / f"{name}.json").write_text(json.dumps(content, indent=1), "utf-8")
    (asked.out / "waiting.txt").write_text("".join(f"{file}\n" for file in waiting), "utf-8")
    print(f"Packets waiting: {len(waiting)}, listed in {asked.out / 'waiting.txt'}.")
    print(f"Cases done: {len(costs)}. Baselines answered: {len(results.get('baseline', ()))}.")
    if costs:
        tokens, calls = (median(cost[name] for cost in costs.values()) for name in ("tokens", "calls"))
        print(f"Median of those done: {tokens:,.0f} tokens, {calls:g} calls.")


if __name__ == "__main__":
    try:
        main()
    except ReviewMemoryError as error:
        raise SystemExit(str(error)) from None
