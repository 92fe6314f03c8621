"""Checking the set-up, and naming the fix for each problem."""

import posixpath
from collections.abc import Iterator
from pathlib import Path

from review_memory.clients.all_clients import CLIENTS
from review_memory.clients.setup.contents import Check
from review_memory.clients.setup.init import WRITES, Step, is_set_up, steps_for, used_but_not_set_up
from review_memory.clients.setup.probes import server_tools
from review_memory.core.config import CONFIG_PATH, load_config
from review_memory.core.errors import ReviewMemoryError
from review_memory.core.programs import find_program
from review_memory.core.store.store import Store
from review_memory.core.text import counted
from review_memory.core.tree import Tree, tree_at
from review_memory.rules.active import active_rules
from review_memory.rules.files.loading import CLAUDE_CODE, CODEX, codex_chain_bytes, hiding_claude_file, tools_missing
from review_memory.rules.view import RuleView

_INSTALL = "`uv tool install .` (or `pipx install .`) in a clone of review-memory"


def examine(store: Store) -> Iterator[Check]:
    yield _settings(store.repo.root)
    yield _server(find_program("review-memory"), store.repo.root)
    clients = [name for name, client in CLIENTS.items() if is_set_up(store, client)]
    if not clients:
        fix = f"Run `review-memory init`, with --client for one of: {', '.join(CLIENTS)}."
        yield Check(subject="Clients", status="problem", detail="none is set up in this repository", fix=fix)
    rules, tree = active_rules(store), tree_at(store.repo, None)
    for name in clients:
        client = CLIENTS[name]
        yield from _files(name, steps_for(store, client))
        if client.checks:
            yield from client.checks(store.repo.root)
        yield from _rules_reach(client.title, rules, tree)
    for name in used_but_not_set_up(store):
        detail = "this repository has files of its own for it, but it is not set up"
        fix = f"Run `review-memory init --client {name}`."
        yield Check(subject=CLIENTS[name].title, status="warning", detail=detail, fix=fix)


def _rules_reach(title: str, rules: list[RuleView], tree: Tree) -> Iterator[Check]:
    subject = f"{title} rules"
    hidden = 0
    for path in dict.fromkeys(rule.target for rule in rules):
        held = [rule for rule in rules if rule.target == path]
        if title in tools_missing(tree, path):
            why, fix = f"{title} does not load {path}", _how_to_load(title, tree, path)
        elif title == CODEX:
            held = [rule for rule in held if _is_past_codexs_limit(tree, rule)]
            why, fix = f"Codex reads only the start of {path}", "Raise project_doc_max_bytes in .codex/config.toml."
        else:
            continue
        if held:
            hidden += len(held)
            detail = f"{counted(len(held), 'approved rule')} will not reach the model: {why}"
            # A file in a folder may be meant for another client, or for a session that starts there.
            yield Check(subject=subject, status="warning" if "/" in path else "problem", detail=detail, fix=fix)
    if rules and not hidden:
        yield Check(subject=subject, status="ok", detail=f"{counted(len(rules), 'approved rule')}, in files it loads")


def _how_to_load(title: str, tree: Tree, path: str) -> str:
    importer = hiding_claude_file(tree, path) if title == CLAUDE_CODE else None
    if importer:
        return f"Add the line @{posixpath.relpath(path, posixpath.dirname(importer) or '.')} to {importer}."
    return f"Have a file that {title} loads import {path}, or move the rules' lines into one."


def _is_past_codexs_limit(tree: Tree, rule: RuleView) -> bool:
    lines = tree.text(rule.target).splitlines(keepends=True)[: rule.line.last_line]
    return rule.target.endswith("AGENTS.md") and len("".join(lines).encode()) > codex_chain_bytes(tree)


def _settings(root: Path) -> Check:
    try:
        guard = load_config(root).guard
    except (ReviewMemoryError, OSError) as error:
        return Check(subject="Settings", status="problem", detail=str(error), fix=f"Correct or delete {CONFIG_PATH}.")
    return Check(subject="Settings", status="ok", detail=f'valid, with guard.shell = "{guard.shell}"')


def _server(program: str | None, root: Path) -> Check:
    if program is None:
        fix = f"Run {_INSTALL}, or start your editor with this environment active."
        return Check(subject="Server", status="problem", detail="`review-memory` is not on PATH", fix=fix)
    try:
        tools = server_tools(program, root)
    except (ReviewMemoryError, OSError) as error:
        fix = f"Run `review-memory serve` to see the whole error. To install it again, add --force to {_INSTALL}."
        return Check(subject="Server", status="problem", detail=str(error), fix=fix)
    return Check(subject="Server", status="ok", detail=f"{program} starts and offers {counted(len(tools), 'tool')}")


def _files(name: str, steps: list[Step]) -> Iterator[Check]:
    client = CLIENTS[name]
    init = "`review-memory init`" if name == "opencode" else f"`review-memory init --client {name}`"
    changing = [step for step in steps if step.action in WRITES]
    older = [step.path for step in changing if step.is_upgrade or step.path in client.added_later]
    if older:
        detail = f"from an earlier release, or new since: {', '.join(older)}"
        yield Check(subject=client.title, status="warning", detail=detail, fix=f"Run {init}.")
    if behind := [step.path for step in changing if step.path not in older]:
        detail = f"missing or out of date: {', '.join(behind)}"
        yield Check(subject=client.title, status="problem", detail=detail, fix=f"Run {init}.")
    for step in steps:
        if step.action == "failed":
            detail, fix = f"{step.path}: {step.detail}", f"Put that right, then run {init}."
            yield Check(subject=client.title, status="problem", detail=detail, fix=fix)
        if step.action == "kept":
            fix = f"If you did not mean it to, delete the file or our entry in it, and run {init}."
            yield Check(subject=client.title, status="warning", detail=f"{step.path} differs from ours", fix=fix)
    if all(step.action == "unchanged" for step in steps):
        yield Check(subject=client.title, status="ok", detail=f"{counted(len(steps), 'file')} in place and up to date")
    if client.caveat:
        yield Check(subject=client.title, status="warning", detail=client.caveat)
