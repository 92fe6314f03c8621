"""A model that is a folder: questions are written as text, and answers are read from the files beside them."""

import json

from review_memory.core.errors import ReviewMemoryError
from review_memory.core.text import digest, estimate_tokens
from review_memory.engines.answers import LEFT_OUT, MisshapenAnswers, Validator, read_answers
from review_memory.engines.queue import TRIES
from review_memory.engines.results import Usage
from review_memory.engines.stage import Packer, compact, packet_lists, system_prompt

_BASELINE = """Review this pull request. Report the problems that a careful reviewer would raise.
Each line of the diff starts with its number in the new file.
Reply with one JSON list, and nothing else: [{"path": "...", "line": 1, "reason": "..."}]"""


class FileModel:
    """It packs and validates as the packet loop does. Every run replays the folder, so nothing else holds state."""

    def __init__(self, folder, case):
        self._folder, self._case = folder, case
        self.usage = Usage()

    def answer(self, review):
        """Returns the questions that wait, which are those of the first pass that is not fully answered."""
        for stage in review.passes():
            problems = {}
            for attempt in range(TRIES):
                waiting = []
                for tasks in _packs(stage, problems):
                    file = self._ask(stage, tasks, problems, attempt)
                    if not file.with_suffix(".json").exists():
                        waiting.append(file)
                if waiting:
                    return waiting
        return []

    def _ask(self, stage, tasks, problems, attempt):
        system, lists = system_prompt(stage.form), packet_lists(stage.form, tasks, problems)
        packet = {"packet": "p" + digest(system, compact(lists), str(attempt))[:7], **lists}
        file = self._folder / f"{self._case}.{stage.form.name}.{packet['packet']}.txt"
        file.write_text(f"{system}\n\n{_readable(packet)}\n", "utf-8")
        if file.with_suffix(".json").exists():
            reply = file.with_suffix(".json").read_text("utf-8-sig")
            try:
                answers = read_answers(stage.form, reply)
            except MisshapenAnswers as error:
                raise ReviewMemoryError(f"{file.with_suffix('.json')}: {error}") from None
            result = Validator(stage).sort(tasks, answers)
            stage.answers |= result.accepted
            problems |= result.refused | {task.id: LEFT_OUT for task in result.left_out(tasks)}
            asked = estimate_tokens(system + compact(packet))
            self.usage += Usage(calls=1, input_tokens=asked, output_tokens=estimate_tokens(compact(answers)))
        return file


def _packs(stage, problems):
    packers = []
    for task in stage.due("", ()):
        if not packers or not packers[-1].add(task, problems.get(task.id)):
            packers.append(Packer(stage.form))
            packers[-1].add(task, problems.get(task.id))
    return [packer.tasks for packer in packers]


def _readable(packet):
    """The same fields as the JSON that an engine is sent, with code on lines of its own."""
    rows = [f"{name}: {compact(value)}" for name, value in packet.items() if name != "hunks"]
    for hunk in packet["hunks"]:
        rows += ["", f"===== hunk {hunk['id']}"]
        for name, value in hunk.items():
            if name in ("text", "context"):
                rows += [f"{name}:", value]
            elif name == "suspects":
                rows += ["suspects:", *map(compact, value)]
            elif name != "id":
                rows.append(f"{name}: {compact(value)}")
    return "\n".join(rows)


def baseline_prompt(change):
    rows = [_BASELINE]
    for hunk in sorted(change.hunks, key=lambda hunk: (hunk.path, hunk.lines[0].number)):
        rows += ["", f"===== {hunk.path}"]
        rows += [f"{line.number:>5} {line.sign}{line.text}" for line in hunk.lines]
    return "\n".join([*rows, ""])


def baseline_findings(file):
    try:
        listed = json.loads(file.read_text("utf-8-sig"))
        return [{"path": each["path"], "line": int(each["line"]), "reason": each["reason"]} for each in listed]
    except (ValueError, LookupError, TypeError):
        raise ReviewMemoryError(f"{file} is not a JSON list of objects with a path, a line and a reason.") from None
