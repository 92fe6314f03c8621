"""A passed calibration, without its calls."""

from review_memory.check.unattended.calibration.identity import server_of
from review_memory.check.unattended.calibration.result import Calibration, calibration_id, calibrations
from review_memory.core.records.record import now


def pass_calibration(store, engine):
    measured = {"figures": {}, "recall_without_rules": 1, "lift": 0, "missed": (), "false_alarms": (), "usage": {}}
    about = {"id": calibration_id(engine), "engine": engine, "server": server_of(engine), "prompts": "", "corpus": ""}
    calibrations(store).put(Calibration(**about, **measured, at=now(), passed=True))
