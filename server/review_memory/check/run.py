"""The stored result of a check, and the key that says whether it still holds."""

import json
from collections.abc import Sequence

from pydantic import AwareDatetime, Field

from review_memory.check.change import Change
from review_memory.check.formats import Lint
from review_memory.check.passes import FINDING, VERIFYING, lens_forms
from review_memory.check.results import Checked
from review_memory.core.records.record import Frozen, Identified
from review_memory.core.store.folder import Folder
from review_memory.core.store.store import Store
from review_memory.core.text import digest
from review_memory.engines.results import Usage


class RunKey(Frozen):
    """All that a verdict depends on. With the base's tip in it, any merge would reopen every pull request."""

    head: str
    base: str  # The branch. What it contributes is under `diff`, `rules` and `settings`.
    diff: str
    rules: str
    settings: str
    prompt: str
    model: str

    @property
    def digest(self) -> str:
        return digest(self.model_dump_json())[:24]


class Run(Identified):
    """The latest check of one pull request or one local change, which `id` stands for."""

    inputs: RunKey
    base_commit: str
    at: AwareDatetime
    result: Checked
    usage: Usage = Field(default_factory=Usage)  # Of every attempt at these inputs, retries included.

    def without_costs(self) -> "Run":
        """They tell how one attempt went. The verdict is the same whether it was paid for or came from the cache."""
        costless = self.result.model_copy(update={"usage": Usage(), "cached": 0, "accepted": 0, "refused": ()})
        return self.model_copy(update={"result": costless})

    def settles(self, inputs: RunKey) -> bool:
        return self.inputs == inputs and not self.result.has_gaps


def runs(store: Store) -> Folder[Run]:
    return store.cache("runs", Run)


def run_key(change: Change, lints: Sequence[Lint], *, head: str, base: str, model: str) -> RunKey:
    standard = change.standard
    judged = [(hunk.path, hunk.text) for hunk in change.hunks]
    left_out = [(each.path, each.status) for each in change.left_out]
    forms = [FINDING, VERIFYING, *(lens_forms(standard.lenses) if standard.lenses else ())]
    return RunKey(
        head=head,
        base=base,
        diff=_digest(judged, left_out),
        rules=_digest(sorted((rule.id, rule.rule_text, rule.scope) for rule in standard.rules)),
        settings=_digest(standard.config.model_dump(mode="json", exclude_defaults=True), lints),
        prompt=_digest(*(form.prompt_digest for form in forms)),
        model=model,
    )


def _digest(*values: object) -> str:
    return digest(json.dumps(values, sort_keys=True))[:16]
