import json
import signal
import subprocess
import sys
import threading

import pytest

from review_memory.core.errors import ReviewMemoryError
from review_memory.engines.choice import configured_engine
from review_memory.engines.results import Budget
from review_memory.engines.run import estimate, judge
from review_memory.learn.label import LabelStage
from tests.support.clone import COMMAND
from tests.support.labelling import entry, fill_inbox, label_all, labeller
from tests.support.model import Reply

both_apis = pytest.mark.parametrize("name", ["openai:small", "anthropic:small"])


def run(store, name="openai:small", concurrency=None, **caps):
    return judge(LabelStage(store), configured_engine(name, concurrency), Budget(**caps))


def asked(model):
    return [shown["id"] for request in model.requests for shown in request.packet["items"]]


@both_apis
def test_a_run_labels_everything_behind_one_prefix_and_a_second_run_makes_no_call(store, model, name):
    fill_inbox(store, 170)
    expected = estimate(LabelStage(store), name)
    result = run(store, name)
    assert (result.accepted, result.remaining, result.stopped) == (170, 0, None)
    assert result.usage.calls == len(model.requests) == expected.calls == 3
    assert result.usage.input_tokens == pytest.approx(expected.input_tokens, rel=0.02)
    assert len({request.system for request in model.requests}) == 1
    assert {labeling.engine for labeling in store.labels.all()} == {name}
    assert run(store, name).usage.calls == 0 and len(model.requests) == 3


def test_anthropic_is_asked_to_cache_the_instructions(store, model):
    fill_inbox(store, 1)
    run(store, "anthropic:small")
    assert "cache_control" in model.requests[0].body["system"][-1]


def test_packets_are_in_flight_together(store, model):
    fill_inbox(store, 240)
    together = threading.Barrier(3)
    model.script = lambda request: (together.wait(30), labeller(request))[1]
    assert run(store).accepted == 240


def test_kinds_of_token_are_counted_apart(store, model):
    fill_inbox(store, 1)
    model.queue("Sorry?", lambda request: Reply(json.dumps(labeller(request)), cached_tokens=300, reasoning_tokens=70))
    usage = run(store).usage
    first, second = (len(request.system + request.prompt) // 4 + 1 for request in model.requests)
    written = len(json.dumps(labeller(model.requests[1]))) // 4 + 1
    assert usage.model_dump() == {
        "calls": 2,
        "retries": 1,
        "input_tokens": first + second - 300,
        "cached_tokens": 300,
        "output_tokens": 2 + written,
        "reasoning_tokens": 70,
        "retry_tokens": second + written + 70,
        "cost_usd": None,
    }


def test_the_call_cap_stops_a_run_that_the_next_one_finishes(store, model):
    fill_inbox(store, 200)
    result = run(store, calls=2)
    assert (len(model.requests), result.accepted, result.remaining) == (2, 160, 40)
    assert "--max-calls" in result.stopped
    assert run(store, calls=1).stopped is None
    assert len(asked(model)) == len(set(asked(model))) == 200


@pytest.mark.parametrize("cap", [100, 4000, 20_000])
def test_the_token_cap_holds_even_if_every_answer_is_as_long_as_allowed(store, model, cap):
    fill_inbox(store, 400)
    model.script = lambda request: json.dumps({"noise": [shown["id"] for shown in request.packet["items"]]}).ljust(
        request.body["max_tokens"] * 4 - 4
    )
    result = run(store, tokens=cap)
    assert result.usage.tokens <= cap and "--max-tokens" in result.stopped
    assert (result.accepted > 0) == (cap > 100)


def test_a_limit_takes_only_that_many_and_is_no_failure(store, model):
    fill_inbox(store, 200)
    result = run(store, tasks=90)
    assert (len(asked(model)), result.remaining, result.stopped) == (90, 110, None)


@both_apis
@pytest.mark.parametrize(("status", "advice"), [(401, "API_KEY"), (404, "model's name")])
def test_a_wrong_key_or_model_fails_at_once(store, model, name, status, advice):
    fill_inbox(store, 200)
    model.script = lambda request: Reply("scripted is wrong", status=status)
    with pytest.raises(ReviewMemoryError, match=advice) as caught:
        run(store, name, concurrency=1)
    assert len(model.requests) == 1 and "scripted" not in str(caught.value)


def test_a_missing_key_is_named_before_any_call(store):
    fill_inbox(store, 1)
    with pytest.raises(ReviewMemoryError, match="Set ANTHROPIC_API_KEY"):
        run(store, "anthropic:small")


def test_an_empty_account_is_not_retried(store, model):
    fill_inbox(store, 1)
    model.queue(Reply("No money", status=429, error_code="insufficient_quota"))
    with pytest.raises(ReviewMemoryError, match="out of credit"):
        run(store)


@both_apis
@pytest.mark.parametrize("fault", [Reply(status=429), Reply(status=500), Reply(hang_up=True)])
def test_a_passing_fault_retries_that_packet_alone(store, model, name, fault):
    fill_inbox(store, 100)
    model.queue(fault, fault)
    result = run(store, name, concurrency=1)
    assert (result.accepted, result.usage.calls, result.usage.retries, len(model.requests)) == (100, 4, 2, 4)


def test_an_outage_opens_the_breaker_which_probes_once_and_parks_nothing(store, model):
    fill_inbox(store, 800)
    model.script = lambda request: Reply("down", status=500)
    result = run(store)
    assert 6 <= len(model.requests) <= 5 + 7 + 1  # Five failures, the others in flight, and the probe.
    assert "keeps failing: HTTP 500, down" in result.stopped
    assert (result.remaining, result.parked) == (800, 0)


@pytest.mark.parametrize("fault", [Reply(status=429), Reply(hang_up=True)])
def test_an_outage_is_never_held_against_an_item(store, model, fault):
    fill_inbox(store, 1)
    model.script = lambda request: fault
    assert all("keeps failing" in run(store).stopped for _ in range(3))
    model.script = labeller
    assert run(store).accepted == 1


@both_apis
@pytest.mark.parametrize("body", ["{}", "<html>"])
def test_a_server_that_is_no_model_points_at_the_base_url(store, model, name, body):
    fill_inbox(store, 1)
    model.script = lambda request: Reply(raw=body)
    assert "check the base URL" in run(store, name).stopped


def test_a_good_probe_closes_the_breaker(store, model):
    fill_inbox(store, 100)
    model.queue(*[Reply(status=503)] * 5)
    result = run(store, concurrency=1)
    assert (result.accepted, result.stopped) == (100, None)


def test_a_long_retry_after_stops_the_run_instead_of_hanging(store, model):
    fill_inbox(store, 1)
    model.queue(Reply(status=429, headers={"Retry-After": "3600"}))
    assert "pause of 3600 seconds" in run(store).stopped


@pytest.mark.parametrize(
    "fault",
    [
        Reply('{"packet": "p", "labeled": [{"item', cut_short=True),
        Reply("Too long", status=400, error_code="context_length_exceeded"),
        Reply("The request exceeds the available context size", status=400),
        Reply("Payload", status=413),
    ],
)
def test_packets_shrink_until_they_fit_the_model(store, model, fault):
    fill_inbox(store, 160)
    model.script = lambda request: fault if len(request.packet["items"]) > 25 else labeller(request)
    result = run(store)
    assert (result.accepted, result.stopped) == (160, None)
    assert result.usage.calls <= 16


@pytest.mark.parametrize("fault", [Reply("Filtered", status=400), Reply("I cannot help."), Reply(status=500), None])
def test_a_poisonous_item_neither_blocks_the_queue_nor_costs_for_ever(store, model, fault):
    poison = fill_inbox(store, 40)[-1].id

    def script(request):
        packet = request.packet
        safe = [shown for shown in packet["items"] if shown["id"] != poison]
        return fault if fault and safe != packet["items"] else label_all(packet | {"items": safe})

    model.script = script
    assert run(store, concurrency=1).accepted == 39
    run(store), run(store)
    result = run(store)
    assert (result.usage.calls, result.parked, result.stopped) == (0, 1, None)
    model.script = labeller
    assert run(store, "openai:better").accepted == 1


@pytest.mark.parametrize("count", [1, 2000])
def test_endless_nonsense_stops_early_and_leaves_everything_queued(store, model, count):
    fill_inbox(store, count)
    model.script = lambda request: "As a language model, I like turtles."
    result = run(store)
    assert result.usage.calls < 16 and "no usable answer" in result.stopped
    assert (result.remaining, store.labels.keys()) == (count, [])


def test_a_refused_item_is_asked_again_with_the_reason(store, model):
    fill_inbox(store, 1)
    model.queue(lambda request: {"labeled": [entry(request.packet["items"][0], confidence=90)]})
    result = run(store)
    assert (result.accepted, result.refused) == (1, ())
    assert "confidence" in model.requests[1].packet["items"][0]["last_refusal"]


@pytest.mark.skipif(sys.platform == "win32", reason="Windows cannot send these signals to one process")
@pytest.mark.parametrize("ending", ["SIGINT", "SIGKILL"])
@pytest.mark.slow
def test_a_second_process_pays_for_nothing_twice_and_an_ended_one_loses_only_its_flight(clone, store, model, ending):
    fill_inbox(store, 200)
    stuck, released = threading.Event(), threading.Event()
    model.queue(labeller, lambda request: (stuck.set(), released.wait(120), "")[2])
    command = [*COMMAND, "label", "--engine", "openai:small", "--concurrency", "1"]
    with subprocess.Popen(command, cwd=clone.root, stderr=subprocess.PIPE, text=True) as process:
        try:
            assert stuck.wait(120)
            assert run(store).accepted == 40
            process.send_signal(getattr(signal, ending))
            problems = process.communicate(timeout=60)[1]
        finally:
            released.set()
            process.kill()
    assert (process.returncode, "Interrupted" in problems) == ((3, True) if ending == "SIGINT" else (-9, False))
    assert run(store).accepted == 80
    assert len(asked(model)) == 280


@pytest.mark.parametrize("limit", [None, 500])
def test_an_estimate_from_a_sample_is_close_to_the_full_one(store, monkeypatch, limit):
    fill_inbox(store, 640)
    full = estimate(LabelStage(store), "agent", limit)
    monkeypatch.setattr("review_memory.engines.run._SAMPLE", 240)
    sampled = estimate(LabelStage(store), "agent", limit)
    assert sampled.tasks == full.tasks == (limit or 640)
    assert sampled.tokens == pytest.approx(full.tokens, rel=0.1)


@both_apis
def test_a_draft_behind_an_unclosed_thinking_tag_is_asked_again(store, model, name):
    (item,) = fill_inbox(store, 1)
    model.queue(f'<think>A first try:\n{{"noise": ["{item.id}"]}}\nHmm.')
    result = run(store, name)
    assert (result.usage.calls, result.counts) == (2, {"lessons": 1})
