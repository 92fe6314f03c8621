"""Starting git is slow on Windows and behind virus scanners, so an accept may start only so many."""

import subprocess

import pytest

from review_memory.approve.decide import Answer, answer, ask
from review_memory.core.store.store import Store
from tests.support.delivery import deliver
from tests.support.forges import github  # noqa: F401
from tests.support.records import proposal

# ruff: noqa: F811 - fixtures are imported by name


@pytest.mark.parametrize("earlier", [0, 1, 5])
def test_a_card_and_its_accept_start_at_most_twenty_git_processes(github, store, clone, monkeypatch, earlier):
    clone.git("remote", "set-head", "origin", "main")
    started, start = [], subprocess.Popen.__init__

    def counting(self, command, *args, **options):
        started.append(" ".join(map(str, command)))
        start(self, command, *args, **options)

    with Store.open(clone.root) as own:
        for number in range(earlier):
            deliver(own, f"Rule {number}.")
    made = proposal("Use tabs.", delivery="branch")
    store.proposals.put(made)
    monkeypatch.setattr(subprocess.Popen, "__init__", counting)
    with Store.open(clone.root) as own:
        question = ask(own, made.key, "terminal")
        assert answer(own, question.request, Answer(decision="accept")).outcome == "integrated"

    assert 0 < len(started) <= 20, "\n".join(started)
