import json

import click
import pytest
from click.testing import CliRunner

from review_memory.cli import judging
from review_memory.cli.learn import label
from review_memory.core.errors import StoppedPartWay, UsageError
from review_memory.learn.label import LabelStage
from tests.support.labelling import fill_inbox, label_all


@pytest.fixture
def invoke(clone, monkeypatch):
    monkeypatch.chdir(clone.root)
    return lambda *args: CliRunner().invoke(label.label_command, args, standalone_mode=False, catch_exceptions=False)


@pytest.fixture
def person(monkeypatch):
    """Somebody at a terminal, with OpenCode installed, who gives the answers in the returned list."""
    answers = []
    monkeypatch.setattr(judging, "_at_terminal", lambda: True)
    monkeypatch.setattr(judging.shutil, "which", lambda name: f"/bin/{name}")
    monkeypatch.setattr(click, "confirm", lambda *_, **__: answers.pop())
    return answers


def test_an_agent_labels_and_a_person_corrects_through_the_real_command(clone, store):
    first, _ = fill_inbox(store, 2)
    packet = clone.json("label", "--engine", "agent")
    done = clone.json("label", "--answers", "-", stdin=json.dumps(label_all(packet)))
    assert (done["accepted"], done["refused"], done["packet"]) == (2, [], None)
    assert clone.run("relabel", first.id, "noise").stdout == f"{first.id} is now noise.\n"
    assert clone.git("status", "--porcelain") == ""


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_answers_saved_by_windows_tools_are_read(invoke, store, tmp_path, encoding):
    fill_inbox(store, 1)
    file = tmp_path / "answers.json"
    file.write_text(json.dumps(label_all(json.loads(invoke("--engine", "agent").stdout))), encoding=encoding)
    assert json.loads(invoke("--answers", str(file)).stdout)["accepted"] == 1


def test_answers_do_not_go_with_another_engine(invoke):
    with pytest.raises(UsageError, match="--engine agent"):
        invoke("--engine", "offline", "--answers", "-")


def test_a_dry_run_spends_and_saves_nothing(invoke, store, model):
    fill_inbox(store, 100)
    expected = json.loads(invoke("--engine", "openai:small", "--dry-run", "--json").stdout)
    assert (expected["tasks"], expected["calls"], model.requests, store.labels.keys()) == (100, 2, [], [])


def test_a_capped_run_exits_3_with_its_counts(invoke, store, model):
    fill_inbox(store, 100)
    result = invoke("--engine", "openai:small", "--max-calls", "1", "--json")
    assert (result.return_value, json.loads(result.stdout)["remaining"]) == (3, 20)
    assert "--max-calls" in result.stderr


def test_with_nothing_configured_and_no_terminal_it_works_offline_and_says_how_to_do_better(invoke, store):
    fill_inbox(store, 1)
    result = invoke()
    assert "1 thread judged (offline)" in result.stdout and "--engine opencode" in result.stderr


@pytest.mark.parametrize(("agrees", "engine"), [(True, "opencode"), (False, "offline")])
def test_opencode_is_the_default_only_if_the_person_agrees_to_the_estimate(store, person, capsys, agrees, engine):
    fill_inbox(store, 3)
    person.append(agrees)
    assert judging.choose_engine(judging.Judging(), LabelStage(store)).name == engine
    assert "To label 3 threads takes about 1 call" in capsys.readouterr().err


def test_a_long_run_asks_first_unless_it_is_capped(store, person):
    fill_inbox(store, 1200, "word " * 200)
    person.append(False)
    with pytest.raises(StoppedPartWay, match="Nothing was spent"):
        judging.choose_engine(judging.Judging(engine="openai:small"), LabelStage(store))
    assert judging.choose_engine(judging.Judging(engine="openai:small", max_calls=5), LabelStage(store))


@pytest.mark.parametrize(("asked", "chosen"), [(None, "offline"), ("ollama:small", "ollama:small")])
def test_a_closed_stdin_is_no_terminal(store, monkeypatch, asked, chosen):
    monkeypatch.setattr("sys.stdin", None)
    assert judging.choose_engine(judging.Judging(engine=asked), LabelStage(store)).name == chosen


def test_answers_cannot_come_from_a_closed_stdin(monkeypatch):
    monkeypatch.setattr("sys.stdin", None)
    with pytest.raises(click.BadParameter, match="stdin is closed"):
        label.label_command.make_context("label", ["--answers", "-"])
