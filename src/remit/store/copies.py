"""Copies of the store's file, each as of one commit. Writers go on meanwhile."""

import sqlite3
from collections.abc import Callable
from contextlib import closing, suppress
from functools import partial
from pathlib import Path

from remit.home import Home
from remit.model.errors import Refused
from remit.runfiles import layout
from remit.runfiles.disk_space import amount, room_in
from remit.runfiles.durable import sync

COPIES_KEPT = 3
LOCK_WAIT_SECONDS = 30


def read_only(path: Path) -> "closing[sqlite3.Connection]":
    """Even closing a writable connection can change the file."""
    return closing(connect_to_read(path))


def connect_to_read(path: Path) -> sqlite3.Connection:
    """On a full disk too. There SQLite keeps the log's index in memory, and still takes its locks."""
    connect, uri = partial(sqlite3.connect, uri=True, timeout=LOCK_WAIT_SECONDS), f"{path.as_uri()}?mode=ro"
    connection = connect(uri)
    try:
        connection.execute("PRAGMA schema_version")  # the first read makes the index
    except sqlite3.Error as error:
        connection.close()
        if not has_no_room_for_index(error):
            raise
        return connect(f"{uri}&readonly_shm=1")
    return connection


def has_no_room_for_index(error: BaseException | None) -> bool:
    """Whoever is first to open the store makes a file beside it, even to read."""
    return getattr(error, "sqlite_errorcode", 0) in (sqlite3.SQLITE_IOERR_SHMOPEN, sqlite3.SQLITE_IOERR_SHMSIZE)


def copy_store(path: Path, target: Path) -> None:
    """Raises OSError if the fault is not that the store is damaged."""
    target.touch(mode=0o600)
    try:
        with read_only(path) as source, closing(sqlite3.connect(target)) as copy:
            source.backup(copy)
            copy.execute("PRAGMA journal_mode = DELETE")  # so that it is one file, whoever reads it
    except sqlite3.OperationalError as error:
        raise OSError(0, str(error)) from error


def keep_before_migration(path: Path, version: str) -> None:
    """One copy for each format, so that a migration which keeps failing pushes out no others."""
    folder, room = layout.copies(Home(path.parent)), room_in(path.parent)
    # Once for the copy, and once for the migration's log.
    needed = 2 * sum(each.stat().st_size for each in (path, Path(f"{path}-wal")) if each.exists())
    if room.total and room.free < needed:
        raise _not_upgraded(path, f"that takes {amount(needed)}, and {amount(room.free)} is free. Make room")
    draft, copy = folder / "draft", folder / f"remit-{version}.db"
    try:
        folder.mkdir(mode=0o700, exist_ok=True)
        for leftover in folder.glob(f"{draft.name}*"):
            leftover.unlink()
        copy_store(path, draft)
        draft.replace(copy)
        sync(folder)
        for old in sorted(set(folder.glob("remit-[0-9][0-9][0-9][0-9].db")) - {copy}, reverse=True)[COPIES_KEPT - 1 :]:
            old.unlink()
    except OSError as error:
        with suppress(OSError):
            draft.unlink()
        raise _not_upgraded(path, f"it cannot write to {folder} ({error.strerror}). Mend that") from error


def rewrite_authorities(copy: Path, rewrite: Callable[[str, str], str | None]) -> dict[str, str]:
    """Changes grants' authorities in a copy, and leaves no trace of what they were. Gives the old texts by grant.

    `rewrite` is given a grant's id and its text. Raises OSError if the copy cannot be written.
    """
    try:
        with closing(sqlite3.connect(copy)) as store:
            found = store.execute("SELECT id, authority FROM grants")
            changed = [(new, grant, old) for grant, old in found if (new := rewrite(grant, old) or old) != old]
            with store:
                store.executemany("UPDATE grants SET authority = ? WHERE id = ?", [each[:2] for each in changed])
            if changed:
                store.execute("VACUUM")
    except sqlite3.Error as error:
        raise OSError(0, str(error)) from error
    return {grant: old for _, grant, old in changed}


def _not_upgraded(path: Path, why: str) -> Refused:
    return Refused(
        f"The store {path} needs upgrading, and has been left as it is. "
        f"Remit copies it first, but {why}, and try again.",
        code="no-backup",
    )
