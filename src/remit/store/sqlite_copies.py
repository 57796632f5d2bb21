"""Reads and copies a SQLite store's file. Each copy is as of one commit, and writers go on meanwhile."""

import sqlite3
from collections.abc import Callable
from contextlib import closing, suppress
from functools import partial
from pathlib import Path

from remit.home import Home
from remit.model.errors import Refused
from remit.runfiles import layout
from remit.runfiles.disk_space import format_bytes, measure_disk
from remit.runfiles.durable import fsync_path

COPIES_KEPT = 3
LOCK_WAIT_SECONDS = 30


def open_read_only(path: Path) -> "closing[sqlite3.Connection]":
    """Open the file read-only, for a `with` block. Even closing a writable connection can change the file."""
    return closing(connect_to_read(path))


def connect_to_read(path: Path) -> sqlite3.Connection:
    """Return a read-only connection, even on a full disk.

    There SQLite keeps the write-ahead log's index in memory, and still takes its locks.
    """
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
    """Whether SQLite failed to make the log's index file, which whoever opens the store first makes, even to read."""
    return getattr(error, "sqlite_errorcode", 0) in (sqlite3.SQLITE_IOERR_SHMOPEN, sqlite3.SQLITE_IOERR_SHMSIZE)


def copy_store(path: Path, target: Path) -> None:
    """Copy the store to one self-contained file. Any failure other than damage to the store raises OSError."""
    target.touch(mode=0o600)
    try:
        with open_read_only(path) as source, closing(sqlite3.connect(target)) as copy:
            source.backup(copy)
            copy.execute("PRAGMA journal_mode = DELETE")  # so that it is one file, whoever reads it
    except sqlite3.OperationalError as error:
        raise OSError(0, str(error)) from error


def back_up_before_migration(path: Path, version: str) -> None:
    """Save a copy of the store before it is upgraded, and remove the oldest such copies.

    There is one copy for each format, so that a migration which keeps failing pushes out no others.
    """
    folder, space = layout.store_copies_folder(Home(path.parent)), measure_disk(path.parent)
    # Once for the copy, and once for the migration's log.
    needed = 2 * sum(file.stat().st_size for file in (path, Path(f"{path}-wal")) if file.exists())
    if space.total and space.free < needed:
        raise _no_backup_error(
            path, f"that takes {format_bytes(needed)}, and {format_bytes(space.free)} is free. Make room"
        )
    draft, copy = folder / "draft", folder / f"remit-{version}.db"
    try:
        folder.mkdir(mode=0o700, exist_ok=True)
        for leftover in folder.glob(f"{draft.name}*"):
            leftover.unlink()
        copy_store(path, draft)
        draft.replace(copy)
        fsync_path(folder)
        for old in sorted(set(folder.glob("remit-[0-9][0-9][0-9][0-9].db")) - {copy}, reverse=True)[COPIES_KEPT - 1 :]:
            old.unlink()
    except OSError as error:
        with suppress(OSError):
            draft.unlink()
        raise _no_backup_error(path, f"it cannot write to {folder} ({error.strerror}). Mend that") from error


def rewrite_authorities(copy: Path, rewrite: Callable[[str, str], str | None]) -> dict[str, str]:
    """Rewrite grants' authorities in a copy of the store, leaving no trace of the old texts in the file.

    `rewrite` is given a grant's id and its text, and returns the new text or None. The old texts of those that changed
    are returned, by grant id. Raises OSError if the copy cannot be written.
    """
    try:
        with closing(sqlite3.connect(copy)) as store:
            rows = store.execute("SELECT id, authority FROM grants")
            changed = [(new, grant, old) for grant, old in rows if (new := rewrite(grant, old) or old) != old]
            with store:
                store.executemany("UPDATE grants SET authority = ? WHERE id = ?", [change[:2] for change in changed])
            if changed:
                store.execute("VACUUM")
    except sqlite3.Error as error:
        raise OSError(0, str(error)) from error
    return {grant: old for _, grant, old in changed}


def _no_backup_error(path: Path, why: str) -> Refused:
    return Refused(
        f"The store {path} needs upgrading, and has been left as it is. "
        f"Remit copies it first, but {why}, and try again.",
        code="no-backup",
    )
