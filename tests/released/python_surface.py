"""What Python programs could use in a release. Run with that release's interpreter, it writes `python.json`."""

import ast
import dataclasses
import dis
import inspect
import json
import pkgutil
from importlib import import_module
from pathlib import Path

SNAPSHOT = Path(__file__).with_name("python.json")
DOORS = ("cli", "mcp_server", "bridge")
# What CONTRIBUTING names, and what its example source is built from.
EXTENSION_POINTS = {
    "sources.formats": "FORMATS Format",
    "sources.gerrit": "recognises read",
    "sources.merging": "root_of",
    "sources.payload": "Anchor Payload Place dig is_bot moment thread_at",
    "forges.forge": "Discussion Entry Feed FileChange Forge History InlineComment Note PullRequest Pulls Reaction "
    "Reviews Sighting",
    "forges.connect": "connect",
    "forges.site": "Site locate",
    "forges.credentials": "Token find_token sign_in",
    "targets.kinds": "TargetKind kind_of",
    "targets.frontmatter": "new_header",
    "targets.loading": "Tool tools_missing",
    "targets.choice": "suggest_target",
    "engines.model": "Busy Connection Model Rejected Reply",
    "engines.results": "Usage",
    "engines.choice": "Engine configured_engine",
    "engines.run": "_connect",
}


def describe(value):
    if inspect.isclass(value) and _is_ours(value):
        return _describe_class(value)
    if callable(value) and inspect.isroutine(inspect.unwrap(value)):
        return {"takes": _parameters(value)}
    return {}


def _is_ours(kind):
    return kind.__module__.startswith("review_memory")


def _describe_class(kind):
    ours = [base for base in kind.__mro__ if _is_ours(base)]
    members = {name for base in ours for name in vars(base) if _is_public(name)}
    members -= {"model_config", "model_post_init"}
    described = {name: describe(getattr(kind, name, None)) for name in members}
    described |= {name: {} for name in _attributes(kind, ours) - members}
    return {"takes": _constructor(kind), "members": dict(sorted(described.items()))}


def _is_public(name):
    return not name.startswith("_") or name in ("__call__", "__enter__", "__exit__", "__iter__")


def _attributes(kind, ours):
    """Fields, and whatever `__init__` sets."""
    names = set(getattr(kind, "model_fields", ()))
    if dataclasses.is_dataclass(kind):
        names.update(field.name for field in dataclasses.fields(kind))
    for base in ours:
        if inspect.isfunction(vars(base).get("__init__")):
            steps = dis.get_instructions(base.__init__)
            names.update(step.argval for step in steps if step.opname == "STORE_ATTR")
    return set(filter(_is_public, names))


def _constructor(kind):
    if hasattr(kind, "model_fields"):
        return ["*", *(name if field.is_required() else f"{name}=" for name, field in kind.model_fields.items())]
    return _parameters(kind)


def _parameters(function):
    """As Python writes them, without values: `["store", "limit=", "*", "session"]`."""
    try:
        parameters = inspect.signature(function).parameters.values()
    except ValueError:  # An exception without an `__init__` of its own.
        return ["*args"]
    written = []
    for parameter in parameters:
        if parameter.kind == parameter.VAR_POSITIONAL:
            written.append("*args")
        elif parameter.kind == parameter.VAR_KEYWORD:
            written.append("**kwargs")
        else:
            if parameter.kind == parameter.KEYWORD_ONLY and not {"*", "*args"} & set(written):
                written.append("*")
            written.append(parameter.name + ("" if parameter.default is parameter.empty else "="))
    return written


def _used_by_door(file):
    """Each `module:name` that the file takes from the other packages, also as an attribute of a module."""
    tree = ast.parse(file.read_text(encoding="utf-8"))
    modules = {}
    for node in ast.walk(tree):
        if not isinstance(node, ast.ImportFrom) or not node.module.startswith("review_memory"):
            continue
        if node.module.split(".")[1:2] == [file.parent.name]:
            continue
        for alias in node.names:
            if inspect.ismodule(getattr(import_module(node.module), alias.name)):
                modules[alias.asname or alias.name] = f"{node.module}.{alias.name}"
            else:
                yield f"{node.module}:{alias.name}"
    for node in ast.walk(tree):
        if isinstance(node, ast.Attribute) and isinstance(node.value, ast.Name) and node.value.id in modules:
            yield f"{modules[node.value.id]}:{node.attr}"


def _surface():
    package = import_module("review_memory")
    modules = sorted(found.name for found in pkgutil.walk_packages(package.__path__, "review_memory."))
    modules.remove("review_memory.__main__")  # Importing it runs the command.
    names = {"review_memory.cli.main:main"}
    for module in modules:
        for name, value in vars(import_module(module)).items():
            is_domain_class = ".domain." in module and inspect.isclass(value) and value.__module__ == module
            if is_domain_class and _is_public(name):
                names.add(f"{module}:{name}")
    for door in DOORS:
        for file in Path(package.__path__[0], door).glob("*.py"):
            names.update(_used_by_door(file))
    for module, listed in EXTENSION_POINTS.items():
        names.update(f"review_memory.{module}:{name}" for name in listed.split())
    return dict.fromkeys(modules) | {name: describe(pkgutil.resolve_name(name)) for name in sorted(names)}


if __name__ == "__main__":
    lines = [f"{json.dumps(name)}: {json.dumps(described)}" for name, described in _surface().items()]
    SNAPSHOT.write_text("{\n" + ",\n".join(lines) + "\n}\n", encoding="utf-8")
