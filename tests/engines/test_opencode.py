import json
import sqlite3
from contextlib import closing

import pytest

from review_memory.core.errors import ReviewMemoryError
from review_memory.engines.choice import Engine
from review_memory.engines.run import judge
from review_memory.learn.label import LabelStage
from tests.support.labelling import fill_inbox
from tests.support.model import Reply
from tests.support.opencode import OpenCode, both_generations

ENGINE = Engine(name="opencode", concurrency=2)


@pytest.fixture
def opencode(generation, home, model, monkeypatch):
    made = OpenCode.create(generation, home, model.openai_url)
    for name, value in made.env.items():
        monkeypatch.setenv(name, value)
    return made


@both_generations
def test_it_uses_the_persons_model_with_no_tools_and_nothing_from_the_repository(
    clone, store, model, opencode, monkeypatch
):
    marker = opencode.home / "plugin-ran"
    plugin = f'import fs from "node:fs"\nfs.writeFileSync({json.dumps(str(marker))}, "")\nexport default {{}}\n'
    clone.commit({"opencode.json": '{"model": "mock/gpt-5"}', ".opencode/plugins/own.js": plugin})
    monkeypatch.chdir(clone.root)
    fill_inbox(store, 90, "設定には pathlib を使ってください。")
    result = judge(LabelStage(store), ENGINE)
    assert (result.accepted, result.stopped, len(model.requests)) == (90, None, 2)
    assert result.usage.input_tokens == sum(len(each.system + each.prompt) // 4 + 1 for each in model.requests)
    for request in model.requests:
        assert (request.body["model"], request.tools) == ("m", [])
        assert "lasting convention" in request.system and "Notes for agents" not in request.system
    assert not marker.exists() and clone.git("status", "--porcelain") == ""
    for file in opencode.home.rglob("opencode.db"):
        with closing(sqlite3.connect(file)) as database:
            assert database.execute("SELECT count(*) FROM session_v2").fetchone() == (0,)


@both_generations
def test_a_refused_login_fails_at_once(store, model, opencode):
    fill_inbox(store, 1)
    model.script = lambda request: Reply("Expired", status=401)
    with pytest.raises(ReviewMemoryError, match=r"Expired.*opencode auth login"):
        judge(LabelStage(store), ENGINE)
    assert len(model.requests) == 1


def test_without_opencode_the_other_engines_are_named(store, monkeypatch, tmp_path):
    fill_inbox(store, 1)
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(ReviewMemoryError, match="OpenCode is not on PATH"):
        judge(LabelStage(store), ENGINE)
