"""What each manifest held when it was last applied, so that one that has not changed need not be parsed.

A stamp only saves time. One that is missing or damaged is done without.
"""

import hashlib
import json
import os
import tempfile
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from remit.control.session import Session


@dataclass(frozen=True)
class Stamp:
    content: str
    """The file's digest."""
    tasks: dict[str, str]
    """The digest of the revision that it gave each."""


def read_stamp(session: Session, source: str) -> Stamp | None:
    try:
        data = json.loads(_path(session, source).read_bytes())
        return Stamp(data["content"], dict(data["tasks"]))
    except (OSError, ValueError, TypeError, KeyError):
        return None


def write_stamp(session: Session, source: str, stamp: Stamp) -> None:
    path = _path(session, source)
    with suppress(OSError):
        path.parent.mkdir(mode=0o700, exist_ok=True)
        with tempfile.NamedTemporaryFile("w", dir=path.parent) as file:
            json.dump(vars(stamp), file)
            file.flush()
            path.unlink(missing_ok=True)
            os.link(file.name, path)


def _path(session: Session, source: str) -> Path:
    return session.home.root / "applied" / hashlib.sha256(os.fsencode(f"{session.actor.owner}\0{source}")).hexdigest()
