"""Starting git is slow on Windows and behind virus scanners, so an accept may start only so many."""

import subprocess

import pytest

from review_memory.approve.decide import Answer, answer, ask
from review_memory.core.store.store import Store
from tests.support.delivery import deliver
from tests.support.forges import github  # noqa: F401
from tests.support.records import proposal

# ruff: noqa: F811 - fixtures are imported by name


@pytest.mark.parametrize(
    ("delivery", "earlier", "base_moves", "most"),
    [
        ("branch", 0, False, 18),
        ("branch", 5, False, 18),
        ("branch", 5, True, 23),
        ("pull-request", 2, False, 27),
    ],
)
def test_a_card_and_its_accept_start_few_git_processes(
    github, store, clone, monkeypatch, delivery, earlier, base_moves, most
):
    clone.git("remote", "set-head", "origin", "main")
    started, start = [], subprocess.Popen.__init__

    def counting(self, command, *args, **options):
        # The fake forge runs git too. GitPython asks for the version twice, but only in the first test that loads it.
        if str(github.bare) not in map(str, command) and command[-1] != "version":
            started.append(" ".join(map(str, command)))
        start(self, command, *args, **options)

    with Store.open(clone.root) as own:
        for number in range(earlier):
            deliver(own, f"Rule {number}.", delivery=delivery)
    if base_moves:
        clone.commit({"other.txt": "More work."})
        clone.git("push", "-q", "origin", "main")
    made = proposal("Use tabs.", delivery=delivery)
    store.proposals.put(made)
    monkeypatch.setattr(subprocess.Popen, "__init__", counting)
    with Store.open(clone.root) as own:
        question = ask(own, made.key, "terminal")
        assert answer(own, question.request, Answer(decision="accept")).outcome == "integrated"

    assert 0 < len(started) <= most, "\n".join(started)
