"""One file that holds a home, made while Remit runs."""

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
    path: Path
    bytes: int
    made_at: datetime
    packed: BackupSummary
    has_keys: bool
    """The home has keys or credentials, and they are in it under the recovery key."""
    is_key_shown: bool


@needs(Scope.ADMIN)
def place_for(session: Session, file: Path) -> Path:
    """Where a backup of this name would go."""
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
    path, home = place_for(session, file), session.home
    _require_free(path, replace)
    key, why_not = None, ""
    try:
        key = recovery_keys.current_key(home)
    except Refused as error:
        why_not = error.message
    try:
        with _draft_folder(path.parent) as aside:
            copy, draft = aside / layout.STORE, aside / "draft"
            draft.touch(mode=0o600)
            # The lock keeps retention from removing the files of a run that is in the copy.
            with folder_lock(home.root / "runs"), draft.open("wb") as output:
                made_at = session.store.clock()
                session.store.copy_to(copy)
                files, sealed = sealed_keys.seal(home, copy, key)
                packed = write_backup(home, copy, files, made_at, output)
            fsync_path(draft)
            _require_free(path, replace)
            draft.replace(path)
        fsync_path(path.parent)
    except OSError as error:
        about = f" ({error.filename})" if str(error.filename).startswith(str(home.root)) else ""
        raise Refused(f"No backup was written to {path}: {error.strerror}{about}.", code="no-backup") from error
    # A home whose disk is full is the one that most needs its backup.
    with suppress(StoreUnavailable), session.store.write() as tx:
        session.note(tx, "backed-up", file=ascii(str(path))[1:-1], of=made_at.isoformat())
    if sealed.files and not key:
        packed.left_out += 1
        packed.warnings.append(f"The credentials in {', '.join(sealed.files)} were left out. {why_not}")
    has_keys = bool(key and sealed.files)
    return Backup(path, path.stat().st_size, made_at, packed, has_keys, not key or recovery_keys.is_shown(home, key))


@needs(Scope.ADMIN)
def unsealed_backups(session: Session) -> list[Path]:
    """The backups in the audit trail that still exist, and that hold the keys in clear."""
    with session.store.read() as tx:
        made = RestoreQueries.within(tx).list_changes("backed-up")
    names = {each.detail["file"].encode().decode("unicode_escape") for each in made if "of" not in each.detail}
    return [path for path in map(Path, sorted(names)) if has_keys_in_clear(path)]


@contextmanager
def _draft_folder(parent: Path) -> Iterator[Path]:
    """A private folder, locked while it is in use. Those that killed backups left beside it are removed first."""
    for left in parent.glob(f"{_DRAFT_PREFIX}*"):
        with suppress(OSError):
            if left.is_symlink() or not left.is_dir() or left.stat().st_uid != os.getuid():
                continue
            # An empty one may be another backup's, which is about to lock it.
            if (names := os.listdir(left)) and all(name.startswith(("draft", layout.STORE)) for name in names):
                with folder_lock(left, wait=False):
                    shutil.rmtree(left)
    with tempfile.TemporaryDirectory(prefix=_DRAFT_PREFIX, dir=parent) as folder, folder_lock(Path(folder)):
        yield Path(folder)


def _require_free(path: Path, replace: bool) -> None:
    if path.exists() and not replace:
        raise Refused(f"{path} is already there. Name another file, or pass --yes to replace it.", code="exists")
