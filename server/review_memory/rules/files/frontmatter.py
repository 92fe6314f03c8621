"""The header that each kind of file needs, and the scope that it declares."""

import json
import re
from typing import Any

from review_memory.core.records.proposal import Scope
from review_memory.core.text import shorten
from review_memory.rules.files.kinds import WITH_HEADER, TargetKind, home_folder, kind_of
from review_memory.rules.files.markdown import Document
from review_memory.rules.scope import explicit_globs

_SCOPE_FIELDS: dict[TargetKind | None, str] = {
    "claude-rule": "paths",
    "cursor-rule": "globs",
    "copilot-rule": "applyTo",
}
_SKILL_NAME = re.compile(r"(?=.{1,64}$)[a-z0-9]+(-[a-z0-9]+)*")


class _BadHeader(Exception):
    pass


def new_header(path: str, rule_text: str, scope: Scope) -> str:
    """How a file that is created for this rule begins."""
    kind, everywhere = kind_of(path), scope == "repository"
    globs = [glob.removeprefix(home_folder(path)).lstrip("/") for glob in explicit_globs(scope)]
    if kind == "skill":
        fields = [f"name: {_quoted(path.split('/')[-2])}", f"description: {_quoted(shorten(rule_text, 300))}"]
    elif kind == "claude-rule" and not everywhere:
        fields = ["paths:", *(f"  - {_quoted(glob)}" for glob in globs)]
    elif kind == "copilot-rule":
        fields = [f"applyTo: {_quoted(','.join(globs))}"]
    elif kind == "cursor-rule":
        # Cursor reads its globs unquoted, and YAML takes a leading * for an alias. A list suits both.
        scoped = ["alwaysApply: true"] if everywhere else [f"globs: {_quoted(globs)}", "alwaysApply: false"]
        fields = ["description: Rules approved from code review", *scoped]
    else:
        return ""
    return "\n".join(["---", *fields, "---", ""])


def frontmatter_problems(path: str, text: str) -> list[str]:
    """Why the tool that reads this kind of file would skip or misread it."""
    kind = kind_of(path)
    if kind not in WITH_HEADER:
        return []
    if kind == "skill" and "/.claude/skills/" in f"/{path}":
        return []  # Claude Code needs no field, takes any name, and reads headers that are not strict YAML.
    try:
        fields = _fields(kind, text)
        _globs(kind, fields)
    except _BadHeader as problem:
        return [str(problem)]
    if kind == "skill" and "/.opencode/" in f"/{path}":  # OpenCode enforces nothing else.
        return [] if isinstance(fields.get("name"), str) else ["`name` is missing, so OpenCode skips the skill"]
    if kind == "skill":
        return _skill_problems(path.split("/")[-2], fields)
    if kind == "cursor-rule" and not isinstance(fields.get("alwaysApply", False), bool):
        return ["`alwaysApply` must be true or false, without quotes"]
    if kind == "copilot-rule" and fields.get("excludeAgent", "code-review") not in ("code-review", "cloud-agent"):
        return ["`excludeAgent` must be code-review or cloud-agent"]
    return []


def file_scope(path: str, text: str) -> Scope | None:
    """The files for which this file is loaded. None means only on request."""
    kind, home = kind_of(path), home_folder(path)
    everything: Scope = (f"{home}**",) if home else "repository"
    if kind not in _SCOPE_FIELDS:
        return None if kind == "skill" else everything
    undeclared = everything if kind == "claude-rule" else None
    try:
        fields = _fields(kind, text)
        globs = _globs(kind, fields)
    except _BadHeader:
        return undeclared
    if (kind == "cursor-rule" and fields.get("alwaysApply") is True) or {"**", "**/*"} & set(globs):
        return everything
    if not globs:
        return undeclared
    return tuple(home + glob for glob in globs)


def _quoted(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)


def _fields(kind: TargetKind | None, text: str) -> dict[str, Any]:
    import yaml

    document = Document(text)
    header = document.header
    if header is None:
        if document.lines and document.lines[0].rstrip() == "---":
            raise _BadHeader("the frontmatter has no closing ---")
        if kind in ("skill", "cursor-rule"):
            raise _BadHeader("the file must begin with frontmatter between --- lines")
        return {}
    if kind == "cursor-rule":  # Cursor itself writes `globs: **/*.ts`, which is not YAML.
        header = re.sub(r"(?m)^globs:[ \t]*([*{][^\r\n]*)", lambda found: f"globs: {_quoted(found[1])}", header)
    try:
        fields = yaml.safe_load(header) or {}
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        where = f" at line {mark.line + 2}" if mark else ""
        raise _BadHeader(f"the frontmatter is not valid YAML{where}; quote values that hold : or *") from None
    if not isinstance(fields, dict):
        raise _BadHeader("the frontmatter must be `key: value` lines")
    return fields


def _globs(kind: TargetKind | None, fields: dict[str, Any]) -> list[str]:
    name = _SCOPE_FIELDS.get(kind)
    if name is None:
        return []
    value = fields.get(name) or []
    globs = re.split(r",(?![^{]*\})", value) if isinstance(value, str) else value
    if not isinstance(globs, list) or not all(isinstance(glob, str) for glob in globs):
        raise _BadHeader(f"`{name}` must be a list of globs, or globs separated by commas")
    return [glob.strip() for glob in globs if glob.strip()]


def _skill_problems(folder: str, fields: dict[str, Any]) -> list[str]:
    name, description = fields.get("name"), fields.get("description")
    compatibility, metadata = fields.get("compatibility", ""), fields.get("metadata", {})
    problems = []
    if not (isinstance(name, str) and _SKILL_NAME.fullmatch(name)):
        problems.append("`name` must be up to 64 lowercase letters, digits and single hyphens")
    if name != folder:
        problems.append(f"`name` must equal its folder, {folder}")
    if not (isinstance(description, str) and 0 < len(description.strip()) <= 1024):
        problems.append("`description` must be text of 1 to 1,024 characters")
    if not (isinstance(compatibility, str) and len(compatibility) <= 500):
        problems.append("`compatibility` must be text of up to 500 characters")
    if not _maps_text_to_text(metadata):
        problems.append("`metadata` must map text to text")
    return problems


def _maps_text_to_text(value: object) -> bool:
    return isinstance(value, dict) and all(isinstance(each, str) for each in (*value, *value.values()))
