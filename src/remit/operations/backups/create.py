"""`remit backup`: writes a SQLite home to one file, even while Remit is running."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from remit.control.session import Session, needs
from remit.model.access.actor import Scope
from remit.model.errors import BadInput, Refused
from remit.operations.backups import recovery_keys, sealed_keys
from remit.runfiles import layout
from remit.runfiles.backup.read import has_keys_in_clear
from remit.runfiles.backup.write import BackupSummary, write_backup
from remit.runfiles.durable import fsync_path
from remit.runfiles.locks import folder_lock
from remit.store import StoreUnavailable
from remit.store.admin.restore_queries import RestoreQueries

_DRAFT_PREFIX = ".remit-backup-"


@dataclass(frozen=True)
class Backup:
    """A backup that has been written."""

    path: Path
    bytes: int
    made_at: datetime
    summary: BackupSummary
    has_keys: bool
    """The home has keys or credentials, and the backup holds them encrypted with the recovery key."""
    is_key_shown: bool
    """A person has seen the recovery key, or there is none to see."""


@needs(Scope.ADMIN)
def resolve_backup_path(session: Session, file: Path) -> Path:
    """Return the absolute path that a backup of this name would have, or raise if none can be written there."""
    if session.store.is_shared:
        raise Refused(
            f"The store is {session.store.location}, which PostgreSQL's own tools back up, with the runs' files and "
            f"notes. Keep secrets.key and config.toml from {session.home.root} too, as no dump has them. "
            "For the dump: pg_dump --format=custom --file=remit.dump DATABASE",
            code="shared-store",
        )
    path = Path(os.path.realpath(os.path.expanduser(file)))
    if os.path.lexists(path) and not os.path.isfile(path):
        raise BadInput(f"{path} is not a file. Name one, such as remit-backup.tar.gz.")
    if path.is_relative_to(session.home.root):
        raise BadInput(f"{path} is in Remit's home, and would be lost with it. Name a file elsewhere.")
    if not os.path.isdir(path.parent):
        raise BadInput(f"There is no folder {path.parent}. Make it, or name a file elsewhere.")
    return path


@needs(Scope.ADMIN)
def back_up(session: Session, file: Path, *, replace: bool = False) -> Backup:
    """Write a backup of the session's home. The file appears whole or not at all."""
    path, home = resolve_backup_path(session, file), session.home
    _refuse_overwrite(path, replace)
    key, why_no_key = None, ""
    try:
        key = recovery_keys.ensure_current_key(home)
    except Refused as error:
        why_no_key = error.message
    try:
        with _draft_folder(path.parent) as folder:
            copy, draft = folder / layout.STORE, folder / "draft"
            draft.touch(mode=0o600)
            # The lock keeps retention from removing the files of a run that is in the copy.
            with folder_lock(home.root / "runs"), draft.open("wb") as output:
                made_at = session.store.clock()
                session.store.copy_to(copy)
                files, sealed = sealed_keys.seal(home, copy, key)
                summary = write_backup(home, copy, files, made_at, output)
            fsync_path(draft)
            _refuse_overwrite(path, replace)
            draft.replace(path)
        fsync_path(path.parent)
    except OSError as error:
        culprit = f" ({error.filename})" if str(error.filename).startswith(str(home.root)) else ""
        raise Refused(f"No backup was written to {path}: {error.strerror}{culprit}.", code="no-backup") from error
    # A home whose disk is full is the one that most needs its backup.
    with suppress(StoreUnavailable), session.store.write() as tx:
        session.audit_change(tx, "backed-up", file=ascii(str(path))[1:-1], of=made_at.isoformat())
    if sealed.files and not key:
        summary.left_out += 1
        summary.warnings.append(f"The credentials in {', '.join(sealed.files)} were left out. {why_no_key}")
    has_keys = bool(key and sealed.files)
    return Backup(path, path.stat().st_size, made_at, summary, has_keys, not key or recovery_keys.is_shown(home, key))


@needs(Scope.ADMIN)
def find_unsealed_backups(session: Session) -> list[Path]:
    """List the backups in the audit trail that still exist and hold the keys in clear."""
    with session.store.read() as tx:
        changes = RestoreQueries.within(tx).list_changes("backed-up")
    names = {change.detail["file"].encode().decode("unicode_escape") for change in changes if "of" not in change.detail}
    return [path for path in map(Path, sorted(names)) if has_keys_in_clear(path)]


@contextmanager
def _draft_folder(parent: Path) -> Iterator[Path]:
    """Make a private folder to build a backup in, and lock it while it is in use.

    The folders that killed backups left beside it are removed first.
    """
    for leftover in parent.glob(f"{_DRAFT_PREFIX}*"):
        with suppress(OSError):
            if leftover.is_symlink() or not leftover.is_dir() or leftover.stat().st_uid != os.getuid():
                continue
            # An empty one may be another backup's, which is about to lock it.
            if (names := os.listdir(leftover)) and all(name.startswith(("draft", layout.STORE)) for name in names):
                with folder_lock(leftover, wait=False):
                    shutil.rmtree(leftover)
    with tempfile.TemporaryDirectory(prefix=_DRAFT_PREFIX, dir=parent) as folder, folder_lock(Path(folder)):
        yield Path(folder)


def _refuse_overwrite(path: Path, replace: bool) -> None:
    if path.exists() and not replace:
        raise Refused(f"{path} is already there. Name another file, or pass --yes to replace it.", code="exists")
