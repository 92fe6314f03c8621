"""`review-memory check`."""

import os
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import IO, Any

import click

from review_memory.check.formats import annotations, read_sarif, sarif
from review_memory.check.git_diff import commits_named
from review_memory.check.judging import Judge
from review_memory.check.open_check import adopt, open_check
from review_memory.check.passes import FINDING, Pass, unpark_all
from review_memory.check.patch import FileDiff, read_patch
from review_memory.check.patch_paths import place_patch
from review_memory.check.request import Commits, Request, asked_lenses, resume
from review_memory.check.results import Checked
from review_memory.check.split_diff import LineRedactor
from review_memory.check.unattended.quality import outcome_fields
from review_memory.cli.check.output import show_checked
from review_memory.cli.check.piped import Piped, read_piped
from review_memory.cli.check.quality import note_quality, replay_command, termination_as_interrupt
from review_memory.cli.judging import (
    Judging,
    answers_text,
    choose_engine,
    describe_estimate,
    judge_with_progress,
    judging_options,
)
from review_memory.cli.output import note, open_store, print_json, say
from review_memory.core.config import LENSES, SEVERITIES, Part, Severity
from review_memory.core.errors import UsageError
from review_memory.core.store.store import Store
from review_memory.engines.results import Estimate
from review_memory.engines.run import estimate
from review_memory.engines.stage import AGENT_ENGINE, Json

_SARIF_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)


class _PatchOrCommits(click.File):
    """A file comes before a commit of the same name."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        is_file = value in ("-", "") or (os.path.lexists(value) and not Path(value).is_dir())
        return super().convert(value, param, ctx) if is_file else value


@dataclass(frozen=True)
class _Asked:
    patch: IO[bytes] | str | None  # A string names commits.
    staged: bool
    base: str | None
    pr: int | None
    publish: bool
    merge: bool
    all_open: bool
    trial: str | None
    sarif_in: tuple[Path, ...]
    layout: str | None
    lenses: str | None
    fail_on: Severity | None
    second_engine: str | None
    calibrate: bool
    replay: IO[bytes] | None


@click.command()
@click.argument("patch", type=_PatchOrCommits("rb"), metavar="[PATCH|COMMIT|A..B]", required=False)
@click.option("--staged", is_flag=True, help="Check what is staged.")
@click.option("--base", metavar="REF", help="Check everything since REF, by REF's rules and config.")
@click.option("--pr", type=click.IntRange(min=1), metavar="N", help="Check a pull request, by its base's rules.")
@click.option("--all-open", is_flag=True, help="Check every open pull request, for a scheduler.")
@click.option("--publish", is_flag=True, help="Post the result on the pull request.")
@click.option("--merge", is_flag=True, help="Merge what the base's [merge] policy allows. Try --dry-run first.")
@click.option("--try", "trial", metavar="PROPOSAL", help="Run a proposed rule over recently merged changes.")
@click.option("--lenses", metavar="all|NAME,...", help=f"Also look for bugs: {', '.join(LENSES)}.")
@click.option("--fail-on", type=click.Choice(SEVERITIES), help="The least severity that exits 1 [high].")
@click.option("--second-engine", metavar="NAME", help="Another model, for high-risk hunks and disputes.")
@click.option("--sarif-in", type=_SARIF_FILE, multiple=True, help="A linter's findings, which are not repeated.")
@click.option("--format", "layout", type=click.Choice(["sarif", "github"]), help="SARIF 2.1.0, or annotations.")
@click.option("--calibrate", is_flag=True, help="Find out whether the engine is good enough, on made-up changes.")
@click.option("--replay", type=click.File("rb"), help="Work out a stored run's outcomes again, offline.")
@judging_options(without=("worker",))
def command(judging: Judging, **values: Any) -> int:
    """Review a change against the rules that apply to it, and with --lenses for bugs too.

    The change is the working tree with its untracked files, unless an option, a PATCH (- reads stdin), a COMMIT
    or a range A..B names another. History is held to today's rules.
    Exits 0 if it is clean, 1 for findings that reach --fail-on, and 3 if some of it could not be judged.
    """
    asked = _Asked(**values)
    if asked.layout == "github" and judging.as_json:
        raise UsageError("Choose one of --format github and --json.")
    if asked.calibrate or asked.replay:
        return _without_a_change(asked, judging)
    # The checkout's config may be part of the change.
    with open_store(load_config=False, dry_run=judging.dry_run) as store, termination_as_interrupt():
        if asked.merge:
            return _merge(store, asked, judging)
        return _campaign(store, asked, judging) if asked.all_open else _check(store, asked, judging)


def _without_a_change(asked: _Asked, options: Judging) -> int:
    if sum(map(bool, vars(asked).values())) > 1 or options.dry_run or options.limit:
        raise UsageError("--calibrate takes only the engine's options, caps and --json. --replay takes only --json.")
    if asked.replay:
        return replay_command(asked.replay, as_json=options.as_json)
    from review_memory.cli.check.calibrate import calibrate_command

    with open_store(load_config=False) as store, termination_as_interrupt():
        return calibrate_command(store, options)


def _check(store: Store, asked: _Asked, options: Judging) -> int:
    if options.answers:
        request, answers = _resumed(store, asked, options.answers)
    else:
        request, answers = _request(store, asked, options), None
    with open_check(store, request) as check:
        firsts = check.review.first_passes()
        engine = choose_engine(options, firsts[0])
        if engine.name == AGENT_ENGINE and asked.second_engine and not options.dry_run:
            raise UsageError("--second-engine goes with --engine opencode or PROVIDER:MODEL.")
        if options.dry_run:
            _show_notes(request)
            expected = _estimate(firsts, engine.name)
            if options.as_json:
                print_json(expected)
            else:
                say(describe_estimate(expected, FINDING))
            return 0
        if options.retry_parked:
            unpark_all(store)
        by_agent = engine.name == AGENT_ENGINE
        if by_agent:
            result = check.exchange(answers)
        else:
            result = check.judged_by(Judge(engine, options.budget, judge_with_progress))
    if not isinstance(result, Checked):
        _show_notes(request)
        print_json(result)
        return 0
    parts = check.change.standard.config.check.parts
    _show(result, asked.layout, parts, outcome_fields(check.meter.matrix), as_json=options.as_json or by_agent)
    note_quality(check.meter.matrix)
    if result.outcome == "incomplete" or result.rate_limited:
        return 3
    if result.failing and not request.trial:
        return 1
    return 3 if result.unpublished else 0


def _estimate(passes: list[Pass], engine: str) -> Estimate:
    parts = [estimate(stage, engine) for stage in passes]
    costs = [part.cost_usd for part in parts if part.cost_usd is not None]
    return Estimate(
        tasks=max(part.tasks for part in parts),
        cached=sum(part.cached for part in parts),
        calls=sum(part.calls for part in parts),
        input_tokens=sum(part.input_tokens for part in parts),
        output_tokens=sum(part.output_tokens for part in parts),
        cost_usd=sum(costs) if costs else None,
    )


def _show_notes(request: Request) -> None:
    """For output that has no place for them."""
    for line in request.notes:
        note(line, "yellow")


def _show(checked: Checked, layout: str | None, parts: tuple[Part, ...], outcome: Json, *, as_json: bool) -> None:
    if layout == "sarif":
        print_json(sarif(checked))
    elif layout == "github":
        click.echo("\n".join(annotations(checked)))
    elif as_json:
        print_json(checked.model_dump(mode="json") | outcome)
    else:
        show_checked(checked, parts)
    for gap in checked.gaps[:5]:
        note(f"not checked: {gap}", "red")
    if checked.unpublished:
        note(f"not fully published: {checked.unpublished}", "red")


def _request(store: Store, asked: _Asked, options: Judging) -> Request:
    given = _given(asked)
    return Request(
        staged=asked.staged,
        base=asked.base,
        patch=None if given.patch is None else _patch(store, given.patch, asked.base),
        commits=_commits(store, asked.patch) if isinstance(asked.patch, str) else None,
        notes=(given.note,) if given.note else (),
        pr=asked.pr,
        trial=asked.trial,
        publish=asked.publish,
        lints=tuple(chain.from_iterable(map(read_sarif, asked.sarif_in))),
        limit=options.limit,
        lenses=asked_lenses(asked.lenses),
        fail_on=asked.fail_on,
        second_engine=asked.second_engine,
        has_linters=bool(asked.sarif_in),
    ).without(store, *asked.sarif_in)


def _resumed(store: Store, asked: _Asked, file: IO[bytes]) -> tuple[Request, Json]:
    request, answers = resume(store, answers_text(file))
    request = request.model_copy(
        update={"publish": request.publish or asked.publish, "fail_on": asked.fail_on or request.fail_on}
    )
    return request.without(store, Path(getattr(file, "name", "-"))), answers


def _commits(store: Store, name: str) -> Commits:
    base, head = commits_named(store.repo, name)
    return Commits(name=name if ".." in name else f"commit {head[:8]}", base=base, head=head)


def _given(asked: _Asked) -> Piped:
    if isinstance(asked.patch, str):
        return Piped()
    if asked.patch:
        return Piped(asked.patch.read())
    if asked.staged or asked.pr or asked.trial:
        return Piped()
    return read_piped()


def _patch(store: Store, content: bytes, base: str | None) -> tuple[FileDiff, ...]:
    """It is redacted at once, because it is kept on disk while a packet is out."""
    standard = adopt(store, base)
    files = place_patch(read_patch(content), standard, Path.cwd())
    return tuple(map(LineRedactor(standard.config.collect.redact).clean_file, files))


def _merge(store: Store, asked: _Asked, options: Judging) -> int:
    from review_memory.check.unattended.merging.merger import refuse_agents
    from review_memory.cli.check.merge import merge_dry_run, merge_one

    refuse_agents()
    if bool(asked.pr) == asked.all_open:
        raise UsageError("--merge needs one of --pr N and --all-open.")
    # A model is told not to repeat a linter's findings, so --sarif-in would hide some.
    others = (asked.patch, asked.staged, asked.base, asked.trial, asked.sarif_in, asked.layout)
    if any((*others, options.answers, options.limit)):
        raise UsageError(
            "--merge takes only --publish, --dry-run, --lenses, --fail-on, --json, and the engine's options and caps."
        )
    if asked.all_open and not options.dry_run:
        return _campaign(store, asked, options)
    request = Request(
        pr=asked.pr,
        publish=asked.publish,
        lenses=asked_lenses(asked.lenses),
        fail_on=asked.fail_on,
        second_engine=asked.second_engine,
    )
    return merge_dry_run(store, request, options) if options.dry_run else merge_one(store, request, options)


def _campaign(store: Store, asked: _Asked, options: Judging) -> int:
    from review_memory.cli.check.campaign import campaign_command

    one_change = (asked.patch, asked.staged, asked.base, asked.pr, asked.trial, asked.sarif_in, asked.layout)
    if any((*one_change, options.answers, options.dry_run, options.limit)):
        raise UsageError(
            "--all-open takes only --publish, --merge, --lenses, --fail-on, --json, and the engine's options and caps."
        )
    request = Request(lenses=asked_lenses(asked.lenses), fail_on=asked.fail_on, second_engine=asked.second_engine)
    return campaign_command(store, options, publish=asked.publish, request=request, merge=asked.merge)
