import json

import click
import pytest
from click.testing import CliRunner

from review_memory.cli import judging
from review_memory.cli.clients import doctor
from review_memory.cli.learn import label
from review_memory.cli.learn.distill import learn_command
from review_memory.core.errors import StoppedPartWay, UsageError
from review_memory.engines import choice
from review_memory.learn.label import LabelStage
from tests.support.labelling import fill_inbox, label_all
from tests.support.model import Reply


@pytest.fixture
def invoke(clone, monkeypatch):
    monkeypatch.chdir(clone.root)
    return lambda *args: CliRunner().invoke(label.label_command, args, standalone_mode=False, catch_exceptions=False)


@pytest.fixture
def person(monkeypatch):
    """Somebody at a terminal, with Claude Code and OpenCode installed, who gives the answers in the returned list."""
    answers = []
    monkeypatch.setattr(judging, "_at_terminal", lambda: True)
    monkeypatch.setattr(choice, "find_program", lambda name: name != "codex")
    monkeypatch.setattr(click.termui, "visible_prompt_func", lambda _: answers.pop(0))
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


def test_with_nothing_configured_and_no_terminal_the_first_line_says_what_drafts_are_worth(invoke, store, monkeypatch):
    fill_inbox(store, 1)
    monkeypatch.setattr(choice, "find_program", lambda name: name == "codex")
    result = invoke()
    assert result.output.startswith("Without a model you get only rough drafts")
    assert "1 thread judged (offline)" in result.stdout and "--engine codex" in result.stderr


@pytest.mark.parametrize(
    ("typed", "engine", "remembered"),
    [
        (["", "codex", "claude", ""], "claude", True),
        (["opencode", "n"], "opencode", False),
        (["offline"], "offline", False),
    ],
)
def test_a_terminal_offers_what_is_installed_and_to_remember_it(store, person, capsys, typed, engine, remembered):
    fill_inbox(store, 3)
    before = b"# Mine\r\nconcurrency = 3\r\n"
    path = choice.user_config_path()
    path.parent.mkdir(parents=True)
    path.write_bytes(before)
    person += typed
    assert judging.choose_engine(judging.Judging(), LabelStage(store)).name == engine
    assert "To label 3 threads takes about 1 call" in capsys.readouterr().err
    assert (person, path.read_bytes()) == ([], b'engine = "claude"\r\n' + before if remembered else before)


def test_learn_does_not_offer_the_agent_engine_and_refuses_it_before_collecting(clone, monkeypatch):
    monkeypatch.chdir(clone.root)
    assert "agent," not in CliRunner().invoke(learn_command, ["--help"]).output
    with pytest.raises(UsageError, match="a packet at a time"):
        CliRunner().invoke(learn_command, ["missing.json", "--engine", "agent"], catch_exceptions=False)


@pytest.mark.parametrize(
    ("reply", "code", "said"), [("ready", 0, 'answered "ready"'), (Reply("No", status=401), 1, "OPENAI_API_KEY")]
)
def test_doctor_asks_one_question_only_when_told_to(clone, model, monkeypatch, reply, code, said):
    monkeypatch.chdir(clone.root)
    monkeypatch.setattr(doctor, "examine", lambda *_, **__: [])
    monkeypatch.setenv("REVIEW_MEMORY_ENGINE", "openai:small")
    model.queue(reply)
    CliRunner().invoke(doctor.command, [], catch_exceptions=False)
    result = CliRunner().invoke(doctor.command, ["--ask"], standalone_mode=False, catch_exceptions=False)
    assert (result.return_value, len(model.requests)) == (code, 1)
    assert said in result.stdout


def test_a_long_run_asks_first_unless_it_is_capped(store, person):
    fill_inbox(store, 1200, "word " * 200)
    person.append("n")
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
