"""What programs see of the command and the server. The same code observes the release and today's tree."""

import json
import shlex
import tarfile
from pathlib import Path

import anyio
import click
from mcp import Client

from review_memory.cli.main import cli
from review_memory.mcp_server.server import build_server
from tests.support.clone import Clone

ARCHIVE = Path(__file__).with_name("repository.tar.xz")
SNAPSHOT = Path(__file__).with_name("interface.json")
LATER = 3600  # Seconds after the archive's last record.

# Run in this order on the archive, each with `--json`. A name in braces is an id from the snapshot.
TOUR = """
status
proposals --all
show {merged}
show {pending}
show {item}
show 00000000
rules
recall shop/cart.py
impact
verify --strict
verify --base no-such-ref
report
doctor
memory search pathlib
export ../again.jsonl
check ../change.diff --engine openai:scripted
check ../change.diff --engine agent
check ../change.diff --engine openai:scripted --dry-run
check ../clean.diff --engine openai:scripted
label --engine agent
label --engine openai:scripted --dry-run
label --engine openai:scripted --limit x
label --engine openai:scripted
distill --engine agent
distill --engine openai:scripted
collect ../reviews.json
collect ../more.json
collect ../missing.json
learn ../more.json --engine offline
relabel {item} noise
remember 'Squash fixups before asking for review.'
reword {merged} 'Log with `logging`, not with `print(`.'
retire {merged}
integrate
rate 8
memory rebuild
memory archive
forget {item}
init --client claude
"""
CALLS = {
    "list_proposals": {},
    "recall": {"paths": ["shop/cart.py"]},
    "memory_search": {"words": "pathlib"},
    "collect": {"text": "Name every migration after its ticket."},
    "label": {},
    "distill": {},
    "check": {"base": "HEAD~1"},
    "remember": {"text": "Keep fixtures beside their tests."},
    "approve": {"proposal_id": "{pending}"},
    "rate": {"rating": 8},
}
# Their keys are data, or a schema whose answers have a test of their own.
_FREE_FORM = ("answer_schema", "skipped")


def unpack(folder):
    with tarfile.open(ARCHIVE) as archive:
        archive.extractall(folder, filter="data")
    return Clone(Path(folder, "shop").resolve())


def commands(group=cli, prefix=""):
    """Each command's parameters. An option is listed under every spelling, and an argument under its position."""
    context, found = click.Context(group), {}
    names = {*group.list_commands(context), *(["bridge"] if group is cli else [])}
    for name in sorted(names):
        command = group.get_command(context, name)
        found[prefix + name] = _parameters(command)
        if isinstance(command, click.Group):
            found |= commands(command, f"{prefix}{name} ")
    return found


def _parameters(command):
    arguments = [each for each in command.params if isinstance(each, click.Argument)]
    found = {}
    for each in command.params:
        traits = {
            "optional": not each.required,
            "takes a value": not getattr(each, "is_flag", False),
            "stands alone": getattr(each, "is_flag", False),
            "repeats": each.multiple or each.nargs == -1,
        }
        names = [f"argument {arguments.index(each) + 1}"] if each in arguments else each.opts + each.secondary_opts
        described = [trait for trait, holds in traits.items() if holds] + list(getattr(each.type, "choices", ()))
        found |= dict.fromkeys(names, described)
    return found


def tour(world, ids):
    seen = {}
    for line in TOUR.strip().splitlines():
        ran = world.attempt(*shlex.split(line.format(**ids)), "--json", seconds=LATER)
        seen[line] = {"exit": ran.code, "keys": keys(ran.json)}
    return seen


def tools(root, ids):
    async def observe():
        async with Client(build_server(root, ())) as client:
            found = {}
            for tool in (await client.list_tools()).tools:
                found[tool.name] = {"input": _bare(tool.input_schema), "output": _bare(tool.output_schema)}
            for name, arguments in CALLS.items():
                filled = json.loads(json.dumps(arguments).replace("{pending}", ids["pending"]))
                result = await client.call_tool(name, filled)
                assert not result.is_error, (name, result.content)
                found[name]["keys"] = keys(result.structured_content or json.loads(result.content[0].text))
            return found

    return anyio.run(observe)


def _bare(schema, definitions=None):
    """A schema without its prose, and with its references filled in."""
    if isinstance(schema, list):
        return [_bare(each, definitions) for each in schema]
    if not isinstance(schema, dict):
        return schema
    definitions = schema.get("$defs", definitions)
    if "$ref" in schema:
        return _bare(definitions[schema["$ref"].rpartition("/")[2]], definitions)
    bare = {}
    for key, value in schema.items():
        if key == "properties":
            bare[key] = {name: _bare(each, definitions) for name, each in value.items()}
        elif key not in ("$defs", "title", "description"):
            bare[key] = _bare(value, definitions)
    return bare


def keys(value, path="$"):
    """The keys of the objects at each place: `{"$": ["rules"], "$.rules[]": ["id"]}`."""
    found, members = {}, []
    if isinstance(value, dict):
        found[path] = sorted(value)
        members = [(f"{path}.{key}", each) for key, each in value.items() if key not in _FREE_FORM]
    elif isinstance(value, list):
        members = [(f"{path}[]", each) for each in value]
    for place, member in members:
        for inner, names in keys(member, place).items():
            found[inner] = sorted({*found.get(inner, ()), *names})
    return found
