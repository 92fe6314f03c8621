"""What every stored record shares."""

from datetime import UTC, datetime

from pydantic import BaseModel, ConfigDict

FORMAT = 1


class Frozen(BaseModel):
    # Building validators on first use keeps start-up short for commands that read few kinds of record.
    model_config = ConfigDict(frozen=True, defer_build=True)


class Committed(Frozen):
    """Part of a file that teammates on other releases also write, so fields that we do not know are kept.

    Local evidence drops them instead: `forget` and redaction cannot clean what they do not know.
    """

    model_config = ConfigDict(extra="allow")


class Record(Frozen):
    """A value that is stored as one JSON file, named by its key."""

    format: int = FORMAT

    @property
    def key(self) -> str:
        raise NotImplementedError


class Identified(Record):
    id: str

    @property
    def key(self) -> str:
        return self.id


def now() -> datetime:
    return datetime.now(UTC).replace(microsecond=0)
