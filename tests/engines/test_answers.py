"""Telling a model's answer from the drafts around it."""

import json

import pytest

from review_memory.check.passes import FINDING
from review_memory.engines.answers import MisshapenAnswers, read_answers

ANSWERS = {
    "CLEAN": {"packet": "p", "clean": ["h"], "findings": []},
    "FOUND": {"packet": "p", "clean": [], "findings": [{"hunk": "h", "quote": 'split("</think>") or "<think>"'}]},
}


def reply(shape):
    for name, answer in ANSWERS.items():
        shape = shape.replace(name, json.dumps(answer))
    return shape


@pytest.mark.parametrize(
    "shape",
    [
        "<think>DRAFT</think>FINAL",
        "I could say DRAFT, but no.</think>\nFINAL",
        "Well.\n<thinking>DRAFT</thinking><thinking>DRAFT</thinking>```json\nFINAL\n```",
        "[THINK]DRAFT[/THINK]FINAL",
        "◁think▷DRAFT◁/think▷FINAL",
        "<seed:think>DRAFT</seed:think>FINAL",
        "<|channel|>analysis<|message|>DRAFT<|end|><|channel|>final<|message|>FINAL",
        '<think>{"packet": "p", "clean": ["h</think>FINAL',
        "FINAL<reasoning>DRAFT would be wrong.</reasoning>",
        'The code has {"a": 1}, so: FINAL That leaves {"b": 2} alone.',
        "FINAL Once more: FINAL",
    ],
)
@pytest.mark.parametrize(("draft", "final"), [("CLEAN", "FOUND"), ("FOUND", "CLEAN")])
def test_the_answer_is_what_stands_outside_the_reasoning(shape, draft, final):
    assert read_answers(FINDING, reply(shape.replace("DRAFT", draft).replace("FINAL", final))) == ANSWERS[final]


def test_an_unmarked_draft_gives_way_to_a_later_finding():
    assert read_answers(FINDING, reply("At first: CLEAN. On reflection: FOUND")) == ANSWERS["FOUND"]


@pytest.mark.parametrize(
    "shape",
    [
        "<think>Perhaps CLEAN",
        "I could answer CLEAN but the new line",
        "Is it `CLEAN`? Let me look again.",
        "Perhaps CLEAN</think>The line breaks the rule.",
        'Perhaps CLEAN. No: {"packet": "p", "findings": [{"hunk": "h"}',
        "Perhaps CLEAN. No: {'packet': 'p', 'findings': [{'hunk': 'h'}]}",
        "FOUND Had it been fine, I would have said CLEAN",
    ],
)
def test_a_draft_is_never_taken_for_want_of_an_answer(shape):
    with pytest.raises(MisshapenAnswers):
        read_answers(FINDING, reply(shape))


def test_a_reply_that_was_cut_short_counts_only_if_it_is_all_json():
    assert read_answers(FINDING, reply("CLEAN"), cut_short=True) == ANSWERS["CLEAN"]
    with pytest.raises(MisshapenAnswers):
        read_answers(FINDING, reply("Perhaps CLEAN, but the"), cut_short=True)
