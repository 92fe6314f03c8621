"""The options that every command with an engine shares, running a stage by them, and its cost in words."""

import sys
from collections.abc import Callable, Container
from dataclasses import dataclass
from functools import wraps
from typing import IO, Any

import click

from review_memory.cli.output import json_option, note, note_failure, open_store, print_json, progress_bar, say
from review_memory.core.errors import ReviewMemoryError, StoppedPartWay, UsageError
from review_memory.core.records.labeling import OFFLINE_ENGINE
from review_memory.core.store.store import Store
from review_memory.core.text import counted
from review_memory.engines.agent import next_packet, submit_answers
from review_memory.engines.cache import unpark
from review_memory.engines.choice import (
    CLIENTS,
    Engine,
    configured_engine,
    installed_clients,
    remember_engine,
    user_config_path,
)
from review_memory.engines.results import Budget, Estimate, Handout, Judged, Usage
from review_memory.engines.run import estimate, judge
from review_memory.engines.stage import AGENT_ENGINE, Form, Stage


def show_judged(result: Judged, form: Form) -> None:
    done = result.accepted + result.cached
    if done:
        reused = f", {result.cached:,} from the cache" if result.cached else ""
        summary = f"{form.name}: {counted(done, form.noun)} judged ({result.engine}{reused})"
        if result.counts:
            summary += ": " + ", ".join(_count(name, number) for name, number in sorted(result.counts.items()))
        say(f"{summary}.")
    elif not (result.remaining or result.parked):
        say(f"{form.name}: nothing is waiting.")
    if result.usage.calls:
        say(f"  {describe_usage(result.usage)}")
    for warning in result.warnings:
        say(f"  {warning}", "yellow")
    for refused in result.refused[:3]:
        say(f"  refused {refused.item}: {refused.reason}", "yellow")
    if result.parked:
        parked = counted(result.parked, form.noun)
        say(f"  {parked} parked after unusable answers. Try another engine, or --retry-parked.", "yellow")
    if result.remaining:
        say(f"  {counted(result.remaining, form.noun)} still waiting.")


def describe_usage(usage: Usage) -> str:
    kinds = {"in": usage.input_tokens, "cached": usage.cached_tokens}
    kinds |= {"out": usage.output_tokens, "reasoning": usage.reasoning_tokens}
    tokens = ", ".join(f"{number:,} {kind}" for kind, number in kinds.items() if number) or "none"
    text = f"{counted(usage.calls, 'call')}; tokens: {tokens}{_money(usage.cost_usd)}."
    if usage.retries:
        text += f" Asking again took {counted(usage.retries, 'call')} and {usage.retry_tokens:,} of the tokens."
    return text


def describe_estimate(expected: Estimate, form: Form) -> str:
    reused = f" {expected.cached:,} more would come from the cache." if expected.cached else ""
    return (
        f"To {form.name} {counted(expected.tasks, form.noun)} takes about {counted(expected.calls, 'call')}, "
        f"{expected.input_tokens:,} tokens in and {expected.output_tokens:,} out{_money(expected.cost_usd)}.{reused}"
    )


def _money(dollars: float | None) -> str:
    if dollars is None:
        return ""
    amount = "under $0.01" if dollars < 0.01 else f"about ${dollars:,.2f}"
    return f" ({amount} at list prices)"


def _count(name: str, number: int) -> str:
    if name == "looks":
        return f"{counted(number, 'look')} at the code"
    return counted(number, "lesson") if name == "lessons" else f"{number:,} {name.replace('_', ' ')}"


class _AnswersFile(click.File):
    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> IO[Any]:
        if value == "-" and sys.stdin is None:
            self.fail("stdin is closed. Pipe the answers in, or name a file.", param, ctx)
        return super().convert(value, param, ctx)


_LONG_RUN_TOKENS = 250_000
_ENGINES = "claude, codex, opencode, offline, or PROVIDER:MODEL such as ollama:qwen3."
_DRAFTS = "only rough drafts (in a trial, 3 in 10 were usable)"
_POSITIVE = click.IntRange(min=1)
_DEFAULT = Budget()
_OPTIONS = {
    "engine": click.option("--engine", metavar="NAME", help=f"agent, {_ENGINES}"),
    "answers": click.option("--answers", type=_AnswersFile("rb"), help="Submit one packet's answers (- reads stdin)."),
    "worker": click.option("--worker", default="", metavar="NAME", help="Your own name, if agents work at once."),
    "dry_run": click.option("--dry-run", is_flag=True, help="Estimate calls and tokens, and change nothing."),
    "limit": click.option("--limit", type=_POSITIVE, metavar="N", help="Judge only the N most promising."),
    "max_calls": click.option("--max-calls", type=_POSITIVE, metavar="N", help=f"Cap on calls [{_DEFAULT.calls}]."),
    "max_tokens": click.option(
        "--max-tokens", type=_POSITIVE, metavar="N", help=f"Cap on tokens [{_DEFAULT.tokens:,}]."
    ),
    "concurrency": click.option("--concurrency", type=click.IntRange(1, 64), metavar="N", help="Calls at once."),
    "retry_parked": click.option("--retry-parked", is_flag=True, help="Ask again about what got no usable answer."),
    "as_json": json_option,
}

_Command = Callable[..., Any]


@dataclass(frozen=True)
class Judging:
    engine: str | None = None
    answers: IO[bytes] | None = None
    worker: str = ""
    dry_run: bool = False
    limit: int | None = None
    max_calls: int | None = None
    max_tokens: int | None = None
    concurrency: int | None = None
    retry_parked: bool = False
    as_json: bool = False

    @property
    def budget(self) -> Budget:
        calls, tokens = self.max_calls or _DEFAULT.calls, self.max_tokens or _DEFAULT.tokens
        return Budget(calls=calls, tokens=tokens, tasks=self.limit)


def judging_options(*, without: Container[str] = ()) -> Callable[[_Command], _Command]:
    """Add the shared options, and pass them to the command as one `judging` argument."""
    names = [name for name in _OPTIONS if name not in without]
    options = dict(_OPTIONS)
    if "answers" in without:  # An agent could not hand its answers in.
        options["engine"] = click.option("--engine", metavar="NAME", help=_ENGINES)

    def decorate(command: _Command) -> _Command:
        @wraps(command)
        def gathered(**values: Any) -> Any:
            return command(judging=Judging(**{name: values.pop(name) for name in names}), **values)

        decorated: _Command = gathered
        for name in reversed(names):
            decorated = options[name](decorated)
        return decorated

    return decorate


def run_stage(make_stage: Callable[[Store], Stage], options: Judging, then: str = "") -> int:
    """The whole of a one-stage command, returning its exit code. `then` is the command to suggest next."""
    with open_store(dry_run=options.dry_run) as store:
        stage = make_stage(store)
        engine = choose_engine(options, stage)
        if options.dry_run:
            expected = estimate(stage, engine.name, options.limit)
            if options.as_json:
                print_json(expected)
            else:
                say(describe_estimate(expected, stage.form))
            return 0
        if engine.name == AGENT_ENGINE:
            print_json(exchange_packet(stage, options))  # A packet is for a program, with or without --json.
            return 0
        if engine.name == OFFLINE_ENGINE and store.items.count():
            warn_of_drafts()
        result = judge_with_progress(stage, engine, options.budget)
        if options.as_json:
            print_json(result)
        else:
            show_judged(result, stage.form)
        if result.stopped:
            note_failure(result.stopped, StoppedPartWay.exit_code)
            return StoppedPartWay.exit_code
        if not options.as_json:
            _suggest(store, then)
        return 0


def choose_engine(options: Judging, stage: Stage) -> Engine:
    """The engine that was asked for, else one that the person picks, else offline. A long run asks first."""
    implied = AGENT_ENGINE if options.answers else None
    engine = configured_engine(options.engine or implied, options.concurrency)
    if options.answers and (options.dry_run or (engine and engine.name != AGENT_ENGINE)):
        raise UsageError("--answers belongs to --engine agent, and cannot be a dry run.")
    if options.dry_run:  # The estimate is wanted before choosing a model, and is the same for all of them.
        return engine or Engine(name=AGENT_ENGINE)
    if options.retry_parked:
        unpark(stage.store, stage.form)
    if engine is None:
        picked = _offer_installed(options, stage) if _at_terminal() else OFFLINE_ENGINE
        return configured_engine(picked, options.concurrency) or Engine(name=OFFLINE_ENGINE)
    capped = options.max_calls or options.max_tokens
    if engine.name not in (AGENT_ENGINE, OFFLINE_ENGINE) and not capped and _at_terminal():
        _confirm_long_run(options, stage, engine)
    return engine


def is_bound_for_drafts(engine: Engine | None) -> bool:
    """Whether a run is known to be offline before anything is collected. Otherwise the offer says what that means."""
    if engine is None:
        return not (_at_terminal() and installed_clients())
    return engine.name == OFFLINE_ENGINE


def warn_of_drafts() -> None:
    better = " or ".join(f"--engine {name}" for name in installed_clients() or ["PROVIDER:MODEL"])
    note(f"Without a model you get {_DRAFTS}. For rules worth reading: {better}.", "yellow")


def exchange_packet(stage: Stage, options: Judging) -> Handout:
    if options.answers is None:
        return next_packet(stage, options.limit, options.worker)
    return submit_answers(stage, answers_text(options.answers), options.limit)


def answers_text(file: IO[bytes]) -> str:
    content = file.read()
    # Windows PowerShell redirects as UTF-16.
    encoding = "utf-16" if content.startswith((b"\xff\xfe", b"\xfe\xff")) else "utf-8-sig"
    try:
        return content.decode(encoding)
    except UnicodeDecodeError:
        raise UsageError(f"{file.name} is not UTF-8 text. Save the answers as UTF-8 JSON.") from None


def judge_with_progress(stage: Stage, engine: Engine, budget: Budget) -> Judged:
    with progress_bar(f"{stage.form.name} ({engine.name})") as report:
        return judge(stage, engine, budget, report)


def _suggest(store: Store, then: str) -> None:
    if not store.items.count():
        note("The inbox is empty. Start with `review-memory collect`.", "dim")
        return
    if then:
        note(f"Next: review-memory {then}", "dim")


def _at_terminal() -> bool:
    """Python has None for a stream that the process was started without."""
    return all(stream is not None and stream.isatty() for stream in (sys.stdin, sys.stderr))


def _offer_installed(options: Judging, stage: Stage) -> str:
    """There is no default, so that a stray Enter neither spends a plan nor settles for drafts."""
    installed = installed_clients()
    if not installed:
        return OFFLINE_ENGINE
    expected = estimate(stage, installed[0], options.limit)
    if not expected.calls:
        return OFFLINE_ENGINE
    note(f"No engine is set. {describe_estimate(expected, stage.form)}")
    for name in installed:
        note(f"  {name:<9} sends them to the model that {CLIENTS[name]} is signed in to, with no tools")
    note(f"  {OFFLINE_ENGINE:<9} uses no model: it checks nothing, and makes {_DRAFTS}")
    choices = click.Choice([*installed, OFFLINE_ENGINE], case_sensitive=False)
    picked: str = click.prompt("Which engine?", type=choices, prompt_suffix=" ", err=True)
    if picked != OFFLINE_ENGINE and click.confirm(f"Use {picked} from now on?", default=True, err=True):
        try:
            remember_engine(picked)
            note(f"Saved in {user_config_path()}.", "dim")
        except ReviewMemoryError as error:
            note(str(error), "yellow")
    return picked


def _confirm_long_run(options: Judging, stage: Stage, engine: Engine) -> None:
    expected = estimate(stage, engine.name, options.limit)
    if expected.tokens > _LONG_RUN_TOKENS:
        note(describe_estimate(expected, stage.form))
        if not click.confirm(f"Go on with {engine.name}, up to {options.budget.tokens:,} tokens?", err=True):
            raise StoppedPartWay("Nothing was spent. `--limit 300` takes only the most promising.")
