"""The fixed taxonomy, and a judgment of one item."""

from typing import Literal

from pydantic import AwareDatetime

from review_memory.core.records.record import Frozen, Identified

Label = Literal["rule", "workflow", "testing", "security", "architecture", "documentation", "noise"]

OFFLINE_ENGINE = "offline"
PERSON = "person"


class LabelEvidence(Frozen):
    label: Label
    evidence: str


NOISE = LabelEvidence(label="noise", evidence="")


class Labeling(Identified):
    """`id` and `revision` are those of the item that was judged."""

    revision: str
    labels: tuple[LabelEvidence, ...]
    engine: str  # An engine's name, or PERSON for a correction.
    labeled_at: AwareDatetime
    confidence: float = 0.0
    lesson: str = ""
    policy: bool = False  # The speaker stated a standing rule.
    explanation: str = ""

    @property
    def has_lesson(self) -> bool:
        return bool(self.lesson) and any(entry.label != "noise" for entry in self.labels)

    @property
    def draft(self) -> bool:
        return self.engine == OFFLINE_ENGINE
