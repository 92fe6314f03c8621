"""`review-memory check --calibrate`."""

from review_memory.check.judging import NO_MODEL
from review_memory.check.unattended.calibration.exam import calibrate, calibrate_agent
from review_memory.check.unattended.calibration.identity import why_unidentified
from review_memory.check.unattended.calibration.result import Calibration, calibrations, standing_calibration
from review_memory.cli.judging import Judging, answers_text, describe_usage
from review_memory.cli.output import note, print_json, print_rows, progress_bar, say
from review_memory.core.errors import UsageError
from review_memory.core.records.labeling import OFFLINE_ENGINE
from review_memory.core.store.store import Store
from review_memory.core.text import one_line, shorten
from review_memory.engines.choice import configured_engine
from review_memory.engines.stage import AGENT_ENGINE

_MOST_LISTED = 5


def calibrate_command(store: Store, options: Judging) -> int:
    implied = AGENT_ENGINE if options.answers else None
    engine = configured_engine(options.engine or implied, options.concurrency)
    if engine is None or engine.name == OFFLINE_ENGINE:
        raise UsageError(NO_MODEL)
    if engine.name == AGENT_ENGINE:
        step = calibrate_agent(store, answers_text(options.answers) if options.answers else None)
        print_json(step)
        return int(isinstance(step, Calibration) and not step.passed)
    if options.answers:
        raise UsageError("--answers belongs to --engine agent.")
    unidentified = why_unidentified(engine.name)
    if unidentified:
        note(f"This is measured each time, and allows no merge. {unidentified}", "yellow")
    result = standing_calibration(store, engine.name)
    if result:
        file = calibrations(store).file(result.id)
        note(f"Measured on {result.at:%Y-%m-%d}, so no call was made. To measure again, delete {file}", "dim")
    else:
        with progress_bar(f"Calibrating {engine.name}") as report:
            result = calibrate(store, engine, options.budget, report)
    if options.as_json:
        print_json(result)
    else:
        _show(result)
    return 0 if result.passed else 1


def _show(result: Calibration) -> None:
    for name, figure in result.figures.items():
        value = "not measured" if figure.value is None else f"{figure.value:>4.0%}  {figure.right:>2} of {figure.of}"
        say(f"{name:<23}{value:<18}needs {figure.needed:.0%}", "" if figure.passed else "red")
    say(f"{'lift from the rules':<23}{result.lift:>+4.0%}  recall is {result.recall_without_rules:.0%} without them")
    say()
    print_rows([*_listed("Missed", result.missed), *_listed("False", result.false_alarms)])
    say(describe_usage(result.usage))
    if result.passed:
        say(f"{result.engine} passes. These changes are small and made up: it will miss more in real ones.", "green")
    else:
        say(f"{result.engine} fails. Do not rely on its reviews; try a stronger model.", "red")


def _listed(heading: str, texts: tuple[str, ...]) -> list[tuple[str, str, str]]:
    rows = [(heading, shorten(one_line(text), 160), "") for text in texts[:_MOST_LISTED]]
    if texts[_MOST_LISTED:]:
        rows.append(("", f"and {len(texts) - _MOST_LISTED} more, which --json lists", "dim"))
    return rows
