"""The team's committed settings.

None of them is an endpoint, a command or a key, because a cloned repository must not be able to redirect those.
"""

import re
import tomllib
from pathlib import Path
from typing import Literal, TypeVar, get_args

from pydantic import ConfigDict, Field, ValidationError, field_validator

from review_memory.core.errors import ReviewMemoryError, first_problem
from review_memory.core.records.record import Frozen

CONFIG_PATH = ".agent-memory/config.toml"

Lens = Literal["correctness", "security", "tests", "performance", "maintainability", "design"]
LENSES: tuple[Lens, ...] = get_args(Lens)
Severity = Literal["blocker", "high", "medium", "nit"]
SEVERITIES: tuple[Severity, ...] = get_args(Severity)  # The worst first.
Part = Literal["changes", "findings", "coverage", "checks", "cost", "impact", "evidence", "suggestion"]
PARTS: tuple[Part, ...] = get_args(Part)


class Section(Frozen):
    model_config = ConfigDict(extra="forbid")


S = TypeVar("S", bound=Section)


class Collect(Section):
    bots: tuple[str, ...] = ()  # Bots whose comments count as evidence.
    maintainers: tuple[str, ...] = ()  # Logins that may state a standing rule, whatever the forge calls them.
    redact: tuple[re.Pattern[str], ...] = ()  # Customer data.


class Labelling(Section):
    confidence_floor: float = Field(default=0.4, ge=0, le=1)


class Guard(Section):
    shell: Literal["restore", "report"] = "restore"
    paths: tuple[str, ...] = ()  # Globs that are guarded beside the built-in ones.


class Rules(Section):
    file_tokens: int = Field(default=8000, gt=0)  # The size budget of one instruction file.
    recall_tokens: int = Field(default=600, gt=0)
    written: bool | tuple[str, ...] = True  # Further files whose rules count as written, or false for none at all.


class Check(Section):
    lenses: tuple[Lens, ...] = ()
    fail_on: Severity = "high"
    review_tokens: int | None = Field(default=None, gt=0)  # For one change or pull request.
    pack_tokens: int = Field(default=9600, ge=1000)  # For one call's question.
    context_tokens: int = Field(default=1000, ge=0)  # For the code that is served with one hunk.
    inline: Severity = "medium"  # The least severity that gets a comment on its line.
    language: str = Field(default="", pattern=r"^[\w ()-]{0,40}$")  # What the model writes its findings in.
    parts: tuple[Part, ...] = PARTS  # What people are shown beside the verdict.

    @property
    def pack_bytes(self) -> int:
        return self.pack_tokens * 4

    @field_validator("lenses", mode="before")
    @classmethod
    def _named(cls, value: object) -> object:
        if isinstance(value, list):
            value = ",".join(map(str, value))
        return lenses_named(value) if isinstance(value, str) else value


def lenses_named(text: str) -> tuple[Lens, ...]:
    """Read "all", "none" or names with commas between them."""
    names = set(text.lower().replace(",", " ").split())
    unknown = names - {*LENSES, "all", "none"}
    if unknown:
        raise ValueError(f"there is no lens {min(unknown)!r}. Choose all, none, or some of {', '.join(LENSES)}")
    return tuple(lens for lens in LENSES if lens in names or "all" in names)


class Merge(Section):
    enabled: bool = Field(default=False, strict=True)
    checks: Literal["required", "reported", "none"] | tuple[str, ...] = "required"
    method: Literal["merge", "squash", "rebase"] = "squash"
    calibrated: bool = Field(default=True, strict=True)  # The engine must have passed `check --calibrate`.

    @field_validator("checks", mode="before")
    @classmethod
    def _names_some(cls, value: object) -> object:
        if value not in ("required", "reported", "none") and not (isinstance(value, list | tuple) and value):
            raise ValueError('give "required", "reported", "none", or a list of at least one name')
        return value


class Config(Section):
    # Defaults need no validator, and building one for each section would slow every command.
    journal: bool = True
    collect: Collect = Field(default_factory=Collect.model_construct)
    label: Labelling = Field(default_factory=Labelling.model_construct)
    guard: Guard = Field(default_factory=Guard.model_construct)
    rules: Rules = Field(default_factory=Rules.model_construct)
    check: Check = Field(default_factory=Check.model_construct)
    merge: Merge = Field(default_factory=Merge.model_construct)


def parse_config(content: bytes, name: str = CONFIG_PATH) -> Config:
    return parse_settings(Config, content, name)


def parse_settings(kind: type[S], content: bytes, name: object) -> S:
    try:
        return kind.model_validate(tomllib.loads(content.decode("utf-8-sig")))
    except (UnicodeDecodeError, tomllib.TOMLDecodeError) as error:
        raise ReviewMemoryError(f"{name} is not UTF-8 TOML: {error}. Correct it, or delete it.") from None
    except ValidationError as error:
        problem = first_problem(error).replace("Extra inputs are not permitted", "no such setting")
        raise ReviewMemoryError(f"{name}: {problem}. The settings are: {', '.join(_settings(kind))}.") from None


def load_config(root: Path) -> Config:
    try:
        return parse_config((root / CONFIG_PATH).read_bytes())
    except FileNotFoundError:
        return Config.model_construct()


def _settings(section: type[Section], prefix: str = "") -> list[str]:
    names = []
    for name, field in section.model_fields.items():
        kind = field.annotation
        if isinstance(kind, type) and issubclass(kind, Section):
            names += _settings(kind, f"{name}.")
        else:
            names.append(prefix + name)
    return names
