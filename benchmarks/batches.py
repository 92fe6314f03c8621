"""Score the same threads fed at once and in ten batches. The two should lie within 0.10 of each other.

Run from the repository's root: python -m benchmarks.batches
"""

import json

from benchmarks.replay import Reference, distill, scratch_store


def in_batches(reference, count):
    threads, asked = list(reference.threads), 0
    with scratch_store() as store:
        for number in range(count):
            reference.label(store, threads[number * len(threads) // count : (number + 1) * len(threads) // count])
            asked += distill(store)
        return {name: round(value, 2) for name, value in reference.score(store).items()} | {"groups asked": asked}


def main():
    for name in ("gui", "secp256k1"):
        reference = Reference(name)
        print(json.dumps({"reference": name, "one": in_batches(reference, 1), "ten": in_batches(reference, 10)}))


if __name__ == "__main__":
    main()
