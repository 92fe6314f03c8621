"""Requests that collecting costs, counted by loopback forges that serve the newest real comments."""

import pytest

from benchmarks.measure import require
from benchmarks.table import Row
from tests.support.fake_github import FakeGitHub
from tests.support.fake_gitlab import FakeGitLab


def requests(space):
    yield from _collect(space, FakeGitHub, "GitHub", 10_000, ("under", 400))
    yield from _collect(space, FakeGitLab, "GitLab", 1000, None)


def _collect(space, fake, name, comments, target):
    source, clone = space.reviews("bitcoin"), space.repository(name)
    with fake() as forge, pytest.MonkeyPatch.context() as environment:
        forge.attach(clone, environment).load(source, newest=comments)
        require(clone.json("collect", forge.kind, "--limit", 10**6)["new"], f"{name} gave nothing")
        first = len(forge.requests)
        yield Row(f"{name}, {len(forge.notes):,} comments: requests", first, "", target)
        require(not clone.json("collect", forge.kind)["new"], f"the first run left some of {name}'s comments behind")
        yield Row(f"{name}, nothing new: requests", len(forge.requests) - first, "", ("at most", 5))
