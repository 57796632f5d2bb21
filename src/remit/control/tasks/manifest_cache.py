"""Remembers what each manifest held when it was last applied, so that one that has not changed need not be parsed.

The record also tells whether it was the task or the file that was edited. One that is missing or damaged is done
without.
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
class AppliedManifest:
    """The digests of a manifest and its tasks when it was last applied. The field names are the cache's JSON keys."""

    content: str
    """The file's digest."""
    tasks: dict[str, str]
    """The digest of the revision that the file gave each task, by name."""
    files: dict[str, str | list[str]]
    """The digest of each other file that was read for its tasks, and the sorted names in each such folder, by path."""


def read_applied_manifest(session: Session, source: str) -> AppliedManifest | None:
    try:
        data = json.loads(_cache_path(session, source).read_bytes())
        return AppliedManifest(data["content"], dict(data["tasks"]), dict(data.get("files", {})))
    except (OSError, ValueError, TypeError, KeyError):
        return None


def write_applied_manifest(session: Session, source: str, applied: AppliedManifest) -> None:
    path = _cache_path(session, source)
    with suppress(OSError):
        path.parent.mkdir(mode=0o700, exist_ok=True)
        with tempfile.NamedTemporaryFile("w", dir=path.parent) as file:
            json.dump(vars(applied), file)
            file.flush()
            path.unlink(missing_ok=True)
            os.link(file.name, path)


def _cache_path(session: Session, source: str) -> Path:
    return session.home.root / "applied" / hashlib.sha256(os.fsencode(f"{session.actor.owner}\0{source}")).hexdigest()
