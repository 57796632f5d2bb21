"""The store's errors, with messages that say what to do, and the translation of SQLite's errors into them."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from sqlalchemy.exc import DBAPIError

from remit.model.advice import Command, next_step, step_then
from remit.model.errors import Refused
from remit.runfiles.disk_space import measure_disk
from remit.runfiles.reserve import release_piece
from remit.store.schema import VERSION

_DAMAGE_CODES = {sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB}
_TRANSIENT_CODES = {
    sqlite3.SQLITE_BUSY,
    sqlite3.SQLITE_CANTOPEN,
    sqlite3.SQLITE_FULL,
    sqlite3.SQLITE_IOERR,
    sqlite3.SQLITE_PROTOCOL,
    sqlite3.SQLITE_READONLY,
}


class StoreDamaged(Refused):
    """The SQLite file is corrupt, or is not a Remit store."""

    code = "store-damaged"

    def __init__(self, path: Path, fault: str) -> None:
        super().__init__(
            f"The store {path} is damaged ({fault}), and Remit has left it as it is. To start afresh, "
            f"move the whole of {path.parent} aside, as its notes and runs' files belong with it. "
            + next_step("Or put a backup in its place", Command("restore", "FILE"))
        )


class StoreUnavailable(Refused):
    """The store is locked, full, failing or out of reach. Trying again may work."""

    code = "store-unavailable"


class StoreOutdated(Refused):
    """A shared store has an older format.

    It is not upgraded automatically, as other nodes may still be using it and Remit can make no copy of it.
    """

    code = "store-outdated"

    def __init__(self, location: str, version: str) -> None:
        super().__init__(
            f"The store {location} has an older format ({version}; this Remit's is {VERSION}), and has "
            "been left as it is. Older nodes cannot use it once it is upgraded. "
            + step_then("Stop every node, take a dump with pg_dump, and then", Command("migrate"))
        )
        self.location, self.version = location, version


def store_in_use_error(location: str) -> Refused:
    return Refused(f"Remit is running on {location}. Stop it on every node, and try again.", code="in-use")


def store_too_new_error(location: str, version: str) -> Refused:
    return Refused(
        f"The store {location} was written by a newer version of Remit (format {version}; this one reads up to "
        f"{VERSION}), and has been left as it is. Upgrade Remit.",
        code="store-too-new",
    )


@contextmanager
def translate_sqlite_errors(path: Path) -> Iterator[None]:
    """Raise SQLite's errors as `StoreDamaged` or `StoreUnavailable`. Any other error passes through."""
    try:
        yield
    except (DBAPIError, sqlite3.Error) as error:
        cause = error.orig if isinstance(error, DBAPIError) else error
        primary_code = getattr(cause, "sqlite_errorcode", 0) & 0xFF
        if primary_code in _DAMAGE_CODES:
            raise StoreDamaged(path, str(cause)) from error
        if primary_code in _TRANSIENT_CODES - {sqlite3.SQLITE_BUSY} and measure_disk(path.parent).is_full:
            release_piece(path.parent)  # frees some reserved space for the next try
            # SQLite has several codes for a full disk, and calls some of them an I/O error.
            raise StoreUnavailable(
                f"The disk of {path.parent} is full, so nothing can be stored and no run starts. Make room.",
                code="disk-full",
            ) from error
        if primary_code in _TRANSIENT_CODES:
            raise StoreUnavailable(f"The store {path} cannot be used just now: {cause}.") from error
        raise
