"""A file in a home whose store is on PostgreSQL, so that nothing starts a second store there by mistake."""

import json
import os
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from remit.home import Home
from remit.runfiles.durable import write_privately


class Signpost(NamedTuple):
    place: str
    """The database's URL, with no password."""
    kept: str | None = None
    """If the home was moved, where in it the SQLite store now is."""


def path_of(home: Home) -> Path:
    return home.root / "shared.json"


def read(home: Home) -> Signpost | None:
    if not os.path.exists(path_of(home)):
        return None
    with suppress(OSError, ValueError, TypeError):
        return Signpost(**json.loads(path_of(home).read_bytes()))
    return Signpost("PostgreSQL")


def write(home: Home, signpost: Signpost) -> None:
    write_privately(path_of(home), json.dumps(signpost._asdict()))
