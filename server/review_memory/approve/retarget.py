"""Where else a rule could go: the choices on offer, and the line that a person may type instead."""

import re

from pydantic import ValidationError

from review_memory.approve.decide import Answer
from review_memory.core.errors import ReviewMemoryError, first_problem
from review_memory.core.records.proposal import Delivery, Proposal
from review_memory.core.store.store import Store
from review_memory.deliver.plan import default_delivery
from review_memory.rules.files.choice import check_target, suggest_target
from review_memory.rules.files.kinds import home_folder, kind_of
from review_memory.rules.reach import split_globs
from review_memory.rules.scope import common_folder
from review_memory.rules.written import instruction_files

RETARGET_HELP = (
    "FILE, scope=GLOB,GLOB or scope=repository, delivery=pull-request|branch|patch|working-tree, review=DATE"
)
TO_WORKING_TREE = "delivery=working-tree"

_DELIVERIES: dict[Delivery, str] = {
    "working-tree": "Write it to the working tree",
    "pull-request": "Open a pull request",
    "branch": "Commit it on a local branch",
    "patch": "Make a patch file",
}
_MOST_FILES = 2  # An editor's prompt has little room.


def retarget_choices(store: Store, proposal: Proposal, delivery: Delivery) -> dict[str, str]:
    """Each choice in words, with the line that it stands for."""
    unavailable = {delivery}
    if default_delivery(store) != "pull-request":
        unavailable.add("pull-request")
    choices = {words: f"delivery={name}" for name, words in _DELIVERIES.items() if name not in unavailable}
    if proposal.kind not in ("add", "replace"):
        return choices
    for path in _other_files(store, proposal):
        choices[f"Put it in {path}"] = path
    if proposal.scope != "repository":
        choices["Apply it to the whole repository"] = "scope=repository"
    return choices


def _other_files(store: Store, proposal: Proposal) -> list[str]:
    """Those that are loaded wherever the rule applies, the narrowest first."""
    folder = "" if proposal.scope == "repository" else common_folder(proposal.scope)
    general = [path for path in instruction_files(store) if kind_of(path) in ("agents", "claude", "gemini", "copilot")]
    covering = [path for path in general if folder.startswith(home_folder(path))]
    covering.sort(key=lambda path: -len(home_folder(path)))
    candidates = [suggest_target(store, proposal.scope, proposal.labels, proposal.rule_text), *covering]
    if folder:
        candidates.append(f"{folder}AGENTS.md")
    usable = []
    for path in dict.fromkeys(candidates):
        if path != proposal.suggested_target and _can_hold_a_rule(store, path):
            usable.append(path)
    return usable[:_MOST_FILES]


def _can_hold_a_rule(store: Store, path: str) -> bool:
    try:
        check_target(store, path)
    except ReviewMemoryError:
        return False
    return True


def parse_retarget(text: str) -> Answer:
    """Read one typed line such as `docs/AGENTS.md scope=src/**,lib/** delivery=patch review=2027-06-01`."""
    target, *rest = re.split(r"(?:^|\s+)(scope|delivery|review)\s*=\s*", text.strip())
    typed = dict(zip(rest[::2], rest[1::2], strict=True))
    globs = split_globs(typed.get("scope", ""))
    fields = {"delivery": typed.get("delivery"), "review_by": typed.get("review"), "target": target or None}
    try:
        return Answer.model_validate({"decision": "retarget", "scope": tuple(globs) or None, **fields})
    except ValidationError as error:
        raise ReviewMemoryError(f"That is not understood ({first_problem(error)}).") from None
