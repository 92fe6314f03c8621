"""What every stored record shares."""

from datetime import UTC, datetime

from pydantic import BaseModel, ConfigDict

FORMAT = 1


class Frozen(BaseModel):
    # Building validators on first use keeps start-up short for commands that read few kinds of record.
    model_config = ConfigDict(frozen=True, defer_build=True)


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
