"""Learn rules from the earlier half of a reference, replay the later half, and score the matches. Aim: 0.75, 0.60.

A maintainer is played by admitting each proposal that is one of the reference's conventions. A match is right when the
reference puts its thread in that convention. This scores words alone, before the distiller settles the doubtful
cases. `within reach` is the recall that a distiller who made no mistake could get from the groups it is then shown.

Run from the repository's root: python -m benchmarks.matching
"""

import json

from benchmarks.replay import Reference, distill, scratch_store, threads_of
from review_memory.deliver.integrate import integrate
from review_memory.learn.distill import DistillStage
from tests.support.records import decided


def admit_conventions(store, reference):
    """Returns the threads of each admitted rule's convention."""
    admitted = {}
    for proposal in store.proposals.ranked("pending"):
        number = reference.convention_of(threads_of(store, proposal.evidence_refs))
        if number is not None and number not in admitted.values():
            store.proposals.put(decided(proposal, delivery="working-tree"))
            admitted[proposal.key] = number
    integrate(store)
    return {rule: reference.conventions[number] for rule, number in admitted.items()}


def measure(reference):
    threads = list(reference.threads)
    earlier, later = threads[: len(threads) // 2], set(threads[len(threads) // 2 :])
    with scratch_store() as store:
        reference.label(store, earlier)
        distill(store)
        rules = admit_conventions(store, reference)
        reference.label(store, later)
        asked = {
            (rule["id"], thread)
            for task in list(DistillStage(store).due("agent", ()))
            for rule in task.shown["nearby_rules"]
            for thread in threads_of(store, task.evidence)
        }
        matches = store.matches.all()
        found = {(each.rule_id, thread) for each in matches for thread in threads_of(store, [each.id]) & later}
    expected = {(rule, thread) for rule, convention in rules.items() for thread in convention & later}
    right = len(found & expected)
    counts = {"rules": len(rules), "expected": len(expected), "matched": len(found), "right": right}
    return counts | {
        "precision": round(right / max(len(found), 1), 2),
        "recall": round(right / len(expected), 2),
        "within reach": round(len((found | asked) & expected) / len(expected), 2),
    }


def main():
    for name in ("secp256k1", "gui"):
        print(json.dumps({"reference": name, **measure(Reference(name))}))


if __name__ == "__main__":
    main()
