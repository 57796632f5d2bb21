"""A file in a home whose store is on PostgreSQL, so that nothing starts a second store there by mistake."""

import json
import os
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from remit.home import Home
from remit.model.errors import Refused
from remit.model.ids import new_id
from remit.runfiles.locks import sync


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


def write_privately(path: Path, line: str) -> None:
    """Whole or not at all, and for this account's eyes alone."""
    draft = path.with_name(f".{path.name}.{new_id()}")
    try:
        with open(draft, "x", encoding="utf-8", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            print(line, file=file, flush=True)
            os.fsync(file.fileno())
        draft.replace(path)
        sync(path.parent)
    except OSError as error:
        with suppress(OSError):
            draft.unlink()
        raise Refused(f"{path} cannot be written: {error.strerror}.", code="store-unavailable") from error
