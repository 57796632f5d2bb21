"""The marker file which says that a home's store is on PostgreSQL, so that no second store is started by mistake."""

import json
import os
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from remit.home import Home
from remit.runfiles.durable import write_private_file


class PostgresMarker(NamedTuple):
    """The contents of the marker file. The field names are its JSON keys."""

    place: str
    """The database's URL, with no password."""
    kept: str | None = None
    """Where in the home the old SQLite store was set aside, if the store was moved from SQLite."""


def path_of(home: Home) -> Path:
    return home.root / "shared.json"


def read(home: Home) -> PostgresMarker | None:
    """Return the home's marker, or None if it has none. A damaged file still counts as a marker."""
    if not os.path.exists(path_of(home)):
        return None
    with suppress(OSError, ValueError, TypeError):
        return PostgresMarker(**json.loads(path_of(home).read_bytes()))
    return PostgresMarker("PostgreSQL")


def write(home: Home, marker: PostgresMarker) -> None:
    write_private_file(path_of(home), json.dumps(marker._asdict()))
