"""A calibration's result, and whether one stands for today's prompts and corpus."""

from pydantic import AwareDatetime

from review_memory.check.passes import FINDING, VERIFYING, lens_forms
from review_memory.check.unattended.calibration.corpus import shipped_corpus
from review_memory.check.unattended.calibration.identity import server_of, why_mixed, why_unidentified
from review_memory.core.config import LENSES
from review_memory.core.records.record import Frozen, Identified
from review_memory.core.store.folder import Folder
from review_memory.core.store.store import Store
from review_memory.core.text import digest
from review_memory.engines.results import Usage


class Figure(Frozen):
    right: int
    of: int
    value: float | None  # None if there was nothing to count.
    needed: float
    passed: bool


class Calibration(Identified):
    packet: None = None  # Ends an agent's chain of packets.
    engine: str
    server: str = ""  # A digest of the address, unless it is the provider's own.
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


def standing_calibration(store: Store, engine: str) -> Calibration | None:
    """The stored result, if it is known to be of the model that this name reaches now."""
    stored = calibrations(store).readable(calibration_id(engine))
    if stored is None or why_unidentified(engine) or stored.server != server_of(engine):
        return None
    return stored


def why_uncalibrated(store: Store, model: str) -> str | None:
    """None if it has passed. `model` is a run's, where a second engine follows a "+". This never calls a model."""
    for engine in model.split("+"):
        why = why_unidentified(engine) or _why_not_passed(store, engine)
        if why:
            return why
    return None


def _why_not_passed(store: Store, engine: str) -> str | None:
    stored = standing_calibration(store, engine)
    if stored is None:
        command = f"review-memory check --calibrate --engine {engine}"
        return f"{engine} is not calibrated at this address for today's prompts and corpus. Run `{command}`."
    if not stored.passed:
        failed = [name for name, figure in stored.figures.items() if not figure.passed]
        return f"{engine} failed its calibration, in {', '.join(failed)}. Use another engine."
    return why_mixed(store, engine, stored.server)
