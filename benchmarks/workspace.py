"""The scratch repositories that sections share, each made when it is first wanted."""

import compileall
import gzip
import json
import os
import sys
import tempfile
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from unittest.mock import patch

import review_memory
from benchmarks.measure import product
from tests.conftest import CACHE, CORPUS, FOREIGN
from tests.support.clone import Clone


class Skipped(Exception):
    """Says what a section lacks."""


class Workspace:
    def __init__(self, folder):
        self.folder = folder

    @property
    def corpus(self):
        if not CORPUS or not Path(CORPUS, "reviews").is_dir():
            raise Skipped("set REVIEW_MEMORY_CORPUS to the folder that holds reviews/ and reference/.")
        return Path(CORPUS).resolve()

    def reviews(self, stream):
        return self.corpus / "reviews" / stream

    def repository(self, name):
        clone = Clone.create(self.folder / name)
        clone.commit({"AGENTS.md": "# Notes for agents\n"})
        return clone

    @cached_property
    def whole(self):
        return History(self, "whole", self.reviews("bitcoin"))

    @cached_property
    def tenth(self):
        return self._sample("tenth", 10)

    @cached_property
    def tiny(self):
        return self._sample("tiny", 500)

    def _sample(self, name, step):
        """Every `step`th pull request that has comments, so that threads stay whole and all years are in it."""
        comments, pulls = (list(records(self.whole.source / f"{kind}.jsonl.gz")) for kind in ("comments", "pulls"))
        kept = set(sorted({_pull_of(comment) for comment in comments})[::step])
        headers = kept | {pull["number"] for pull in pulls[::step] if not pull["review_comments"]}
        folder = self.folder / name
        write_records(folder / "comments.jsonl.gz", [each for each in comments if _pull_of(each) in kept])
        write_records(folder / "pulls.jsonl.gz", [each for each in pulls if each["number"] in headers])
        return History(self, name, folder)


class History:
    """A review history in two stores. Each property gives a clone, and the run that filled it from empty."""

    def __init__(self, space, name, source):
        self._space, self.name, self.source = space, name, source

    @cached_property
    def collected(self):
        return self._filled("collect")

    @cached_property
    def learned(self):
        return self._filled("learn", "--engine", "offline")

    def _filled(self, command, *options):
        clone = self._space.repository(f"{self.name}-{command}")
        return clone, product(clone, command, self.source, *options, "--json")


def records(file):
    with gzip.open(file) as lines:
        yield from map(json.loads, lines)


def write_records(file, rows):
    file.parent.mkdir(exist_ok=True)
    file.write_bytes(gzip.compress("".join(f"{json.dumps(row)}\n" for row in rows).encode()))


def _pull_of(comment):
    return int(comment["pull_request_url"].rpartition("/")[2])


@contextmanager
def workspace():
    """As in the tests, the home folder is private and no credential or model setting gets in."""
    with tempfile.TemporaryDirectory(prefix="review-memory-bench-") as name:
        folder = Path(name).resolve()
        (folder / ".gitconfig").write_text(
            "[user]\nname = Tester\nemail = tester@example.com\n[init]\ndefaultBranch = main\n[gc]\nauto = 0\n", "utf-8"
        )
        env = {key: value for key, value in os.environ.items() if not key.startswith(FOREIGN)} | {
            "HOME": str(folder),
            "XDG_CACHE_HOME": CACHE,
            "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
            "REVIEW_MEMORY_CORPUS": CORPUS or "",
        }
        with patch.dict(os.environ, env, clear=True):
            space = Workspace(folder)
            _warm_up(space)
            yield space


def _warm_up(space):
    """Pay what an installation pays only once: compiling the source, and the secret scanner's rules."""
    compileall.compile_dir(Path(review_memory.__file__).parent, quiet=1)
    space.repository("warm-up").run("collect", "--text", "Use pathlib, not os.path.")
