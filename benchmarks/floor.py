"""The least that any collector must do: parse the files, and write one file a thread. Arguments: SOURCE TARGET."""

import gzip
import json
import sys
from collections import defaultdict
from pathlib import Path


def main(source, target):
    threads = defaultdict(list)
    for file in source.glob("*.jsonl.gz"):
        with gzip.open(file) as lines:
            for record in map(json.loads, lines):
                if "diff_hunk" in record:
                    threads[record.get("in_reply_to_id", record["id"])].append(record)
    target.mkdir()
    for first, comments in threads.items():
        (target / f"{first}.json").write_bytes(json.dumps(comments).encode())
    print(sum(map(len, threads.values())))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
