"""Whatever a program could use in the release is still there. Additions pass, and removals fail."""

import pytest

from review_memory.core.config import Config, parse_config
from tests.released.interface import commands, tools, tour

_LOWER_BOUNDS = ("minimum", "minLength", "minItems", "exclusiveMinimum")
_UPPER_BOUNDS = ("maximum", "maxLength", "maxItems", "exclusiveMaximum")


def missing(old, new, path=""):
    """Where `new` lacks something of `old`. A list is read as a set."""
    if isinstance(old, dict) and isinstance(new, dict):
        gone = [f"{path}/{key}" for key in old if key not in new]
        for key in old.keys() & new.keys():
            gone += missing(old[key], new[key], f"{path}/{key}")
        return gone
    if isinstance(old, list) and isinstance(new, list):
        return [f"{path}/{each}" for each in old if all(missing(each, other) for other in new)]
    return [] if old == new else [f"{path} was {old!r}, and is {new!r}"]


def narrowed(old, new, path=""):
    """Where an input schema refuses what it took."""
    if "anyOf" in new or "anyOf" in old:
        options = new.get("anyOf", [new])
        refused = [each for each in old.get("anyOf", [old]) if all(narrowed(each, other) for other in options)]
        return [f"{path} refuses {each}" for each in refused]
    problems = [f"{path} requires {name}" for name in new.get("required", ()) if name not in old.get("required", ())]
    if "type" in new and new["type"] != old.get("type"):
        problems.append(f"{path} has another type")
    if "enum" in new and not ("enum" in old and set(old["enum"]) <= set(new["enum"])):
        problems.append(f"{path} has fewer choices")
    problems += [f"{path} {key}" for key in _LOWER_BOUNDS if key in new and new[key] > old.get(key, 0)]
    problems += [f"{path} {key}" for key in _UPPER_BOUNDS if key in new and new[key] < old.get(key, float("inf"))]
    if "items" in old and "items" in new:
        problems += narrowed(old["items"], new["items"], f"{path}[]")
    for name, schema in old.get("properties", {}).items():
        if name in new.get("properties", {}):
            problems += narrowed(schema, new["properties"][name], f"{path}/{name}")
        else:
            problems.append(f"{path}/{name} is gone")
    return problems


def test_commands_keep_their_flags_arguments_and_choices(released):
    today = commands()
    assert missing(released["commands"], today) == []
    for name, parameters in released["commands"].items():
        added = today[name].keys() - parameters.keys()
        assert [each for each in added if "optional" not in today[name][each]] == [], name


def test_commands_keep_their_exit_codes_and_json_keys(released, world, ids):
    assert missing(released["tour"], tour(world, ids)) == []


def test_tools_keep_their_schemas_and_result_keys(released, clone, ids):
    today = tools(clone.root, ids)
    for name, old in released["tools"].items():
        assert narrowed(old["input"], today[name]["input"], name) == []
        assert missing({"output": old["output"], "keys": old["keys"]}, today[name], name) == []


def test_settings_keep_their_names_defaults_and_meaning(released, clone):
    assert missing(released["settings"], Config().model_dump(mode="json")) == []
    written = parse_config(clone.read(".agent-memory/config.toml").encode())
    assert (written.label.confidence_floor, written.guard.paths) == (0.3, ("prompts/",))


def test_a_persons_own_settings_still_choose_the_engine(world, model, home, monkeypatch):
    monkeypatch.delenv("OPENAI_BASE_URL")
    file = home / ".config/review-memory/config.toml"
    file.parent.mkdir(parents=True)
    file.write_text(f'engine = "openai:mine"\nbase_url = "{model.openai_url}"\nconcurrency = 2\n', encoding="utf-8")
    world.run("label", seconds=3600)
    assert {request.body["model"] for request in model.requests} == {"mine"}


@pytest.mark.parametrize(
    ("new", "fits"),
    [
        ({"properties": {"limit": {"type": "integer", "maximum": 99}, "more": {}}}, True),
        ({"properties": {"limit": {"anyOf": [{"type": "integer"}, {"type": "null"}]}}}, True),
        ({"properties": {"limit": {"type": "integer", "maximum": 9}}}, False),
        ({"properties": {"limit": {"type": "string"}}}, False),
        ({"properties": {"limit": {"type": "integer"}}, "required": ["limit"]}, False),
        ({"properties": {}}, False),
    ],
)
def test_only_a_wider_schema_fits(new, fits):
    assert (narrowed({"properties": {"limit": {"type": "integer", "maximum": 50}}}, new) == []) == fits


def test_a_removal_is_noticed_at_any_depth():
    old = {"rules": {"exit": 0, "keys": ["id", "line"]}}
    assert missing(old, {"rules": {"exit": 0, "keys": ["id", "line", "path"]}, "more": {}}) == []
    assert len(missing(old, {"rules": {"exit": 1, "keys": ["id"]}})) == 2
