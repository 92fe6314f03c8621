"""A calibration's result, and whether one stands for today's prompts and corpus."""

from pydantic import AwareDatetime

from review_memory.check.passes import FINDING, VERIFYING, lens_forms
from review_memory.check.unattended.calibration.corpus import shipped_corpus
from review_memory.core.config import LENSES
from review_memory.core.records.record import Frozen, Identified
from review_memory.core.store.folder import Folder
from review_memory.core.store.store import Store
from review_memory.core.text import digest
from review_memory.engines.results import Usage
from review_memory.engines.stage import AGENT_ENGINE


class Figure(Frozen):
    right: int
    of: int
    value: float | None  # None if there was nothing to count.
    needed: float
    passed: bool


class Calibration(Identified):
    packet: None = None  # Ends an agent's chain of packets.
    engine: str
    prompts: str
    corpus: str
    at: AwareDatetime
    passed: bool
    figures: dict[str, Figure]
    recall_without_rules: float
    lift: float  # What the rules add to recall.
    missed: tuple[str, ...]
    false_alarms: tuple[str, ...]
    usage: Usage


def calibrations(store: Store) -> Folder[Calibration]:
    return store.cache("calibrations", Calibration)


def prompts_digest() -> str:
    return digest(*(form.prompt_digest for form in (FINDING, VERIFYING, *lens_forms(LENSES))))[:16]


def calibration_id(engine: str) -> str:
    return digest(engine, prompts_digest(), shipped_corpus().digest)[:16]


def why_uncalibrated(store: Store, model: str) -> str | None:
    """None if it has passed. `model` is a run's, where a second engine follows a "+". This never calls a model."""
    for engine in model.split("+"):
        if engine == AGENT_ENGINE:
            return "The engine `agent` can be any model, so no calibration vouches for it."
        stored = calibrations(store).readable(calibration_id(engine))
        if stored is None:
            command = f"review-memory check --calibrate --engine {engine}"
            return f"{engine} is not calibrated for today's prompts and corpus. Run `{command}`."
        if not stored.passed:
            failed = [name for name, figure in stored.figures.items() if not figure.passed]
            return f"{engine} failed its calibration, in {', '.join(failed)}. Use another engine."
    return None
