"""How good the proposals are and what they cost, against the two model-labelled references."""

import sys
from concurrent.futures import ThreadPoolExecutor
from statistics import mean

from benchmarks import matching as replayed
from benchmarks.batches import in_batches
from benchmarks.measure import measure
from benchmarks.replay import Reference
from benchmarks.table import Row, amount
from benchmarks.workspace import Skipped

REFERENCES = ("gui", "secp256k1")
DOLLARS_A_MILLION = {"in": 3, "out": 15}


def quality(space):
    with ThreadPoolExecutor(2) as pool:  # Nothing here is timed.
        judged = list(pool.map(lambda name: _score(space, name), REFERENCES))
        offline = list(pool.map(lambda name: _score(space, name, "--offline"), REFERENCES))
        first = list(pool.map(lambda name: _score(space, name, "--limit", "300"), REFERENCES))
    matched = sum(scores["matched"] for scores in first)
    yield Row("conventions found in 300 threads of each reference", matched, "", ("at least", 19))
    for key, least in {"top20": 0.72, "recall": 0.65}.items():
        each = ", ".join(f"{name} {scores[key]:.2f}" for name, scores in zip(REFERENCES, judged, strict=True))
        baseline = f"offline engine {amount(_mean(offline, key))}"
        yield Row(f"{key}, mean of {each}", _mean(judged, key), "", ("at least", least), baseline)
    tokens = {way: max(scores[f"tokens_{way}_per_thread"] for scores in judged) for way in DOLLARS_A_MILLION}
    untrimmed = f"whole threads with hunks {max(map(_untrimmed_tokens, REFERENCES)):.0f}"
    yield Row("tokens in a thread, the dearer reference", tokens["in"], "", ("at most", 160), untrimmed)
    yield Row("tokens out a thread, the dearer reference", tokens["out"], "", ("at most", 50))
    dollars = sum(tokens[way] * price for way, price in DOLLARS_A_MILLION.items()) / 1000
    yield Row("1,000 threads at $3 in and $15 out a million tokens", dollars, "USD")


def batches(space):
    for reference in _references(space):
        one, ten = (in_batches(reference, count) for count in (1, 10))
        for key in ("top20", "recall"):
            gap, baseline = round(abs(one[key] - ten[key]), 2), f"one {one[key]:.2f}, ten {ten[key]:.2f}"
            yield Row(f"{key} gap, one batch to ten, {reference.stream.name}", gap, "", ("at most", 0.1), baseline)


def matching(space):
    (reference,) = _references(space, ["secp256k1"])
    scores = replayed.measure(reference)
    for key, least in {"precision": 0.75, "recall": 0.6}.items():
        yield Row(f"later complaints matched with no model, secp256k1: {key}", scores[key], "", ("at least", least))


def _references(space, names=REFERENCES):
    if not (space.corpus / "reference").is_dir():
        raise Skipped(f"{space.corpus} has no reference/ folder.")
    return map(Reference, names)


def _score(space, name, *options):
    script = space.corpus.parent / "tools" / "score.py"
    if not script.exists():
        raise Skipped(f"there is no {script}.")
    return measure([sys.executable, script, space.corpus / "reference" / f"{name}.json", *options]).json


def _mean(scores, key):
    return round(mean(each[key] for each in scores), 3)


def _untrimmed_tokens(name):
    reference = Reference(name)
    bodies = (
        each["body"] for each in reference.comments if each.get("in_reply_to_id", each["id"]) in reference.threads
    )
    hunks = (each["diff_hunk"] for each in reference.comments if each["id"] in reference.threads)
    return sum(map(len, [*bodies, *hunks])) / 4 / len(reference.threads)
