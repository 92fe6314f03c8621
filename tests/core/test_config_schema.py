"""docs/config.schema.json is made from the settings' classes, and from their comments in docs/reference.md."""

import json
import re
import tomllib
from pathlib import Path

import pytest
from jsonschema import Draft7Validator
from pydantic.json_schema import GenerateJsonSchema

from review_memory.core.config import LENSES, Config, parse_config
from review_memory.core.errors import ReviewMemoryError

DOCS = Path(__file__).parents[2] / "docs"
SCHEMA = DOCS / "config.schema.json"


class ForToml(GenerateJsonSchema):
    def nullable_schema(self, schema):
        return self.generate_inner(schema["schema"])  # TOML has no null.

    def field_title_should_be_set(self, schema):
        return False


def documented():
    return re.search(r"(?s)```toml\n(journal.*?)```", (DOCS / "reference.md").read_text("utf-8"))[1]


def generated():
    schema = Config.model_json_schema(schema_generator=ForToml)
    sections = schema.pop("$defs")
    tables = {"": schema["properties"]}
    for name, setting in schema["properties"].items():
        if "$ref" in setting:
            setting |= sections[setting.pop("$ref").rpartition("/")[2]]
            setting["title"] = name
            tables[name] = setting["properties"]
    for table in tables.values():
        for setting in table.values():
            if setting.get("default", "") is None:
                del setting["default"]

    name = f"(all|none|{'|'.join(LENSES)})"
    in_words = {"type": "string", "pattern": f"^[ ,]*({name}([ ,]+|$))*$"}
    listed = {"type": "array", "items": {"enum": [*LENSES, "all", "none"]}}
    tables["check"]["lenses"] = {"anyOf": [in_words, listed], "default": []}

    section = ""
    for line in documented().splitlines():
        heading = re.match(r"\[(\w+)\]", line)
        described = re.match(r"(?:# )?(\w+) = .*? # (.*)", line)
        if heading:
            section = heading[1]
        elif described:
            tables[section][described[1]]["description"] = described[2]
    return {"$schema": "http://json-schema.org/draft-07/schema#", **schema, "title": ".agent-memory/config.toml"}


def test_the_committed_schema_is_current(request):
    text = json.dumps(generated(), indent=2, ensure_ascii=False) + "\n"
    if request.config.getoption("--update-schemas"):
        SCHEMA.write_text(text, "utf-8")

    assert SCHEMA.read_text("utf-8") == text, "Run `pytest tests/core/test_config_schema.py --update-schemas`."
    Draft7Validator.check_schema(json.loads(text))


@pytest.mark.parametrize(
    ("settings", "is_valid"),
    [
        (documented(), True),
        ("check.lenses = 'all'", True),
        ("check.lenses = 'security, tests'", True),
        ("check.lenses = ['security']", True),
        ("check.review_tokens = 5000", True),
        ("rules.written = ['docs/style.md']", True),
        ("check.lenses = 'speed'", False),
        ("check.lenses = ['speed']", False),
        ("check.review_tokens = 0", False),
        ("guard.shell = 'off'", False),
        ("guard.typo = 1", False),
        ("typo = 1", False),
    ],
    ids=lambda value: str(value)[:30],
)
def test_an_editor_and_the_program_agree(settings, is_valid):
    assert Draft7Validator(generated()).is_valid(tomllib.loads(settings)) == is_valid
    if is_valid:
        parse_config(settings.encode())
    else:
        with pytest.raises(ReviewMemoryError):
            parse_config(settings.encode())
