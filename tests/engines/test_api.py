"""What real model servers do, played by loopback fakes."""

import json
import sys
import warnings

import pytest
from jsonschema import Draft202012Validator

from review_memory.cli.judging import describe_estimate, describe_usage
from review_memory.core.errors import ReviewMemoryError, UsageError
from review_memory.engines import model as engine_model
from review_memory.engines.choice import configured_engine
from review_memory.engines.model import Room
from review_memory.engines.results import Usage
from review_memory.engines.run import estimate, judge
from review_memory.engines.structured import enforceable_schema
from review_memory.learn import distill, label
from review_memory.learn.label import LabelStage
from tests.support.labelling import fill_inbox, labeller
from tests.support.model import Reply


def run(store, name):
    return judge(LabelStage(store), configured_engine(name, 1))


@pytest.mark.parametrize(
    ("name", "effort", "room"),
    [("openai:gpt-5", "low", 32_000), ("anthropic:claude-opus-5", "low", 32_000), ("openai:gpt-4.1", None, 4376),
     ("anthropic:claude-haiku-4-5", None, 4376)],
)  # fmt: skip
def test_only_a_model_that_reasons_is_asked_for_low_effort_and_given_room(store, model, name, effort, room):
    fill_inbox(store, 1)
    assert run(store, name).accepted == 1
    (body,) = (request.body for request in model.requests)
    config = body.get("output_config", {})
    assert (body.get("reasoning_effort") or config.get("effort"), body["max_tokens"]) == (effort, room)
    schema = (config.get("format") or body["response_format"]["json_schema"])["schema"]
    assert schema["required"] == ["packet", "noise", "labeled"]


def reasoner(needs, takes=10**6):
    def script(request):
        room = request.body["max_tokens"]
        if room > takes:
            return Reply(f"max_tokens is too large: {room}", status=400)
        return labeller(request) if room > needs else Reply(cut_short=True, reasoning_tokens=room)

    return script


def test_a_cut_off_raises_the_room_and_keeps_the_packet_whole(store, model):
    fill_inbox(store, 160)
    model.script = reasoner(needs=20_000)
    assert run(store, "openai:small").accepted == 160
    assert [request.body["max_tokens"] for request in model.requests] == [15_436, 30_872, 30_872]


def test_room_that_the_server_refuses_is_taken_back(store, model):
    fill_inbox(store, 10)
    model.script = reasoner(needs=0, takes=16_384)
    assert run(store, "openai:gpt-5").accepted == 10
    assert [request.body["max_tokens"] for request in model.requests] == [32_000, 16_000]


def test_endless_reasoning_stops_the_run_and_parks_nothing(store, model):
    fill_inbox(store, 80)
    model.script = reasoner(needs=10**6)
    result = run(store, "openai:gpt-5")
    assert "reasons less" in result.stopped
    assert (result.usage.calls, result.remaining, result.parked) == (3, 80, 0)


@pytest.mark.parametrize(
    ("field", "refusal"),
    [
        ("response_format", Reply("This response_format type is unavailable now", status=400)),
        ("response_format", Reply("Failed to parse grammar", status=500)),
        ("response_format", Reply("Bad request", status=400)),
        ("reasoning_effort", Reply("Unrecognized request argument: reasoning_effort", status=400)),
    ],
)
def test_a_refused_field_is_left_out_from_then_on(store, model, field, refusal):
    fill_inbox(store, 100)
    model.script = lambda request: refusal if field in request.body else labeller(request)
    result = run(store, "openai:gpt-5")
    assert (result.accepted, result.usage.calls) == (100, 2)
    assert [field in request.body for request in model.requests] == [True, False, False]


@pytest.mark.parametrize("form", [label.FORM, distill.FORM])
def test_an_enforced_schema_lets_a_model_leave_out_what_is_optional(form):
    schema = enforceable_schema(form)["properties"][form.entries]["items"]
    nullable = {name for name, field in schema["properties"].items() if Draft202012Validator(field).is_valid(None)}
    assert nullable == form.entry_schema["properties"].keys() - set(form.entry_schema["required"]) != set()


@pytest.mark.parametrize("window", [4096, 3000])
def test_an_answer_to_a_prompt_that_was_cut_is_dropped(store, model, window):
    fill_inbox(store, 40, "word " * 100)

    def script(request):
        if len(request.system + request.prompt) // 4 < window:
            return labeller(request)
        text = json.dumps({"noise": [shown["id"] for shown in request.packet["items"]]})
        choice = {"index": 0, "finish_reason": "stop", "message": {"role": "assistant", "content": text}}
        usage = {"prompt_tokens": window, "completion_tokens": 9, "total_tokens": window + 9}
        body = {"id": "x", "object": "chat.completion", "created": 1, "model": "m", "choices": [choice], "usage": usage}
        return Reply(raw=json.dumps(body))

    model.script = script
    result = run(store, "openai:small")
    assert result.counts == {"lessons": 40}
    assert f"read only {window:,} tokens" in result.warnings[0]


@pytest.mark.parametrize(
    ("readings", "cut"),
    [
        ([8192], 8192),
        ([8191], 8191),
        ([8300], None),
        ([9000, 8192], None),
        ([3000], 3000),
        ([1], None),
    ],
)
def test_a_cut_is_told_from_chance(readings, cut):
    room = Room(engine_model.Limits())
    for read in readings:
        noticed = room.notice_cut("Label.", "remark " * 5000, engine_model.Reply("{}", Usage(input_tokens=read)))
    assert noticed == room.window == cut


@pytest.mark.parametrize(
    ("name", "address", "key"),
    [
        ("openrouter:openai/gpt-5", "OPENROUTER_BASE_URL", "OPENROUTER_API_KEY"),
        ("azure:gpt-5", "AZURE_OPENAI_ENDPOINT", "AZURE_OPENAI_API_KEY"),
        ("vllm:small", "VLLM_BASE_URL", "VLLM_API_KEY"),
    ],
)
def test_other_providers_answer_with_every_call_counted_and_no_draft_taken(
    store, model, monkeypatch, name, address, key
):
    (item,) = fill_inbox(store, 1)
    monkeypatch.setenv(address, model.openai_url)
    monkeypatch.setenv(key, "scripted")
    model.queue(Reply(status=503), f'<think>A first try:\n{{"noise": ["{item.id}"]}}\nHmm.')
    result = run(store, name)
    assert (result.counts, result.usage.calls, len(model.requests)) == ({"lessons": 1}, 3, 3)


def test_a_provider_without_its_key_names_the_variable(store, model, monkeypatch):
    fill_inbox(store, 1)
    monkeypatch.setenv("OPENROUTER_BASE_URL", model.openai_url)
    monkeypatch.delenv("OPENROUTER_API_KEY", raising=False)
    with pytest.raises(ReviewMemoryError, match=r"Set the `OPENROUTER_API_KEY` environment variable\.$"):
        run(store, "openrouter:openai/gpt-5")


@pytest.mark.parametrize(
    ("provider", "package", "extra"), [("gemini", "google.genai", "google"), ("bedrock", "boto3", "bedrock")]
)
def test_a_missing_package_comes_with_its_install_command(store, monkeypatch, provider, package, extra):
    fill_inbox(store, 1)
    monkeypatch.setitem(sys.modules, package, None)
    with pytest.raises(ReviewMemoryError, match=rf'pip install .*"pydantic-ai-slim\[{extra}\]"'):
        run(store, f"{provider}:large")


def test_a_librarys_warning_reaches_nobody(store, model):
    fill_inbox(store, 1)
    with warnings.catch_warnings(record=True) as escaped:
        warnings.simplefilter("always")
        result = run(store, "anthropic:claude-3-5-haiku-20241022")
    assert (result.accepted, escaped) == (1, [])
    assert "claude-3-5-haiku" in result.warnings[0]


def test_money_is_shown_only_where_the_price_is_known(store, model):
    fill_inbox(store, 160)
    assert estimate(LabelStage(store), "openai:gpt-5").cost_usd is None  # Somebody's own server.
    assert estimate(LabelStage(store), "anthropic:small").cost_usd is None
    expected = estimate(LabelStage(store), "anthropic:claude-haiku-4-5")
    usage = run(store, "anthropic:claude-haiku-4-5").usage
    for figures in (expected, usage):
        assert figures.cost_usd == pytest.approx((figures.input_tokens + 5 * figures.output_tokens) / 1e6, rel=0.01)
    assert f"${usage.cost_usd:.2f}" in describe_usage(usage)
    assert f"${expected.cost_usd:.2f}" in describe_estimate(expected, label.FORM)


@pytest.fixture
def ollama(model, monkeypatch):
    """Ollama's own API, for a model that can take 4,096 tokens."""

    def script(request):
        if request.path == "/api/show":
            facts = {"general.architecture": "qwen3", "qwen3.context_length": 4096}
            return Reply(raw=json.dumps({"model_info": facts, "capabilities": ["thinking"]}))
        read = len(request.system + request.prompt) // 3
        assert read < request.body["options"]["num_ctx"]
        return Reply(raw=json.dumps({"message": {"content": json.dumps(labeller(request))}, "prompt_eval_count": read}))

    model.script = script
    monkeypatch.setenv("OLLAMA_HOST", model.url.removeprefix("http://"))
    return model


def test_ollama_gets_a_window_packets_that_fit_it_and_no_leave_to_cut(store, ollama):
    fill_inbox(store, 80)
    result = run(store, "ollama:qwen3")
    assert (result.accepted, result.usage.retries) == (80, 0)
    body = ollama.requests[1].body
    assert (body["options"]["num_ctx"], body["truncate"], body["shift"], body["think"]) == (4096, False, False, False)
    assert body["format"] == enforceable_schema(label.FORM)


def test_a_model_that_ollama_lacks_is_to_be_pulled(store, ollama):
    fill_inbox(store, 1)
    ollama.queue(Reply(raw='{"error": "model \'qwen3\' not found"}', status=404))
    with pytest.raises(ReviewMemoryError, match="ollama pull qwen3"):
        run(store, "ollama:qwen3")


def test_a_gateway_without_ollamas_own_api_gets_the_compatible_one(store, ollama):
    fill_inbox(store, 1)
    ollama.queue(Reply(raw="404 page not found", status=404), labeller)
    assert run(store, "ollama:qwen3").accepted == 1
    assert ollama.requests[1].path == "/v1/chat/completions"


@pytest.mark.parametrize(
    ("host", "url"),
    [
        ("box", "http://box:11434/v1"),
        ("0.0.0.0", "http://localhost:11434/v1"),
        (":8080", "http://localhost:8080/v1"),
        ("::1", "http://[::1]:11434/v1"),
        ("https://box/ollama/", "https://box/ollama/v1"),
    ],
)
def test_ollama_host_is_read_as_ollama_reads_it(monkeypatch, host, url):
    monkeypatch.setenv("OLLAMA_HOST", host)
    assert configured_engine("ollama:small").base_url == url


@pytest.mark.parametrize(("variable", "value"), [("OLLAMA_HOST", "box:port"), ("OLLAMA_CONTEXT_LENGTH", "8k")])
def test_a_bad_ollama_setting_is_named(monkeypatch, variable, value):
    monkeypatch.setenv(variable, value)
    with pytest.raises(UsageError, match=variable):
        configured_engine("ollama:small")
