"""Failures that a person or a model can act on. Each message names the cause and the next step."""

import errno
import sqlite3
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pydantic import ValidationError


class ReviewMemoryError(Exception):
    """An expected failure. Each door catches it once and shows the message, never a traceback."""

    exit_code = 1


class UsageError(ReviewMemoryError):
    exit_code = 2


class StoppedPartWay(ReviewMemoryError):
    """Finished work is saved, and the same command carries on from there."""

    exit_code = 3


class DamagedRecord(ReviewMemoryError):
    pass


class NewerFormat(DamagedRecord):
    """A later release wrote this record, so it must be neither read nor replaced."""


def first_problem(error: "ValidationError") -> str:
    """Name the first wrong field without echoing its value, which may be a secret."""
    problem = error.errors(include_input=False)[0]
    field = ".".join(str(part) for part in problem["loc"])
    return f"{field}: {problem['msg']}" if field else problem["msg"]


def explain(error: BaseException) -> ReviewMemoryError | None:
    """The message for a failure of ours or of the machine. None means a bug."""
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    if isinstance(error, ReviewMemoryError):
        return error
    full = "Finished work is saved. Free some space and run the command again."
    if isinstance(error, OSError):
        cause = f"{error.filename}: {error.strerror}" if error.filename else str(error)
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            return StoppedPartWay(f"{cause}. {full}")
        return ReviewMemoryError(f"{cause}. Put that right and run the command again.")
    if isinstance(error, sqlite3.OperationalError):
        if getattr(error, "sqlite_errorcode", 0) == sqlite3.SQLITE_FULL:
            return StoppedPartWay(f"The disk is full. {full}")
        if getattr(error, "sqlite_errorcode", 0) == sqlite3.SQLITE_IOERR_WRITE:  # As under a quota.
            return StoppedPartWay(f"The index cannot be written, so the disk may be full. {full}")
        return ReviewMemoryError(f"The index cannot be used ({error}). Deleting .agent-memory/state loses no records.")
    return None
