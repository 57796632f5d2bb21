"""`remit restore`: puts a backup in place of a SQLite home's content.

Nothing here takes a session, since the store that is being replaced may be too damaged to open.
"""

import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field, replace
from datetime import datetime
from pathlib import Path

from remit.channels.signing import digest_signing_key
from remit.control.session import require_scope
from remit.home import CONFIG, WEBHOOK_KEY, Home
from remit.model.access.actor import Actor, Scope
from remit.model.errors import BadInput, Refused
from remit.model.ids import is_id, new_id, shorten_id
from remit.model.notices import AuditEntry, Halt
from remit.model.secrets.recovery_key import RecoveryKey, find_recovery_keys
from remit.operations.backups import recovery_keys, sealed_keys
from remit.operations.backups.after_restore import Reconciliation, reconcile_store
from remit.operations.backups.later_revocations import OldStore, read_old_store
from remit.operations.backups.restored_secrets import carry_over_secrets, remove_unreadable
from remit.operations.backups.sealed_keys import SealedKeys
from remit.runfiles import layout, postgres_marker, run_dirs
from remit.runfiles.backup.read import UnpackedBackup, damaged_backup_error, has_keys_in_clear, unpack_backup
from remit.runfiles.backup.swap import list_swap_warnings, roll_back_swap, swap_into_home
from remit.runfiles.durable import fsync_path
from remit.runfiles.locks import lock_home_exclusively
from remit.runfiles.retention_cursor import RetentionCursor
from remit.store import Store, StoreDamaged, Transaction
from remit.store.admin.health import check_integrity
from remit.store.admin.old_store import read_old_sqlite
from remit.store.database import Clock

_IDS_PER_QUERY = 500
_IN_CLEAR = "{} holds the key to your secrets in clear. Make a new backup, and delete this one."
_LEAVING_POSTGRES = (
    "This takes the home off {}, and back to SQLite. Stop every other node for good, or both would run every slot."
)


@dataclass(frozen=True)
class RestorePreview:
    """What a person is told of a sound backup before they agree to restore it."""

    made_at: datetime
    is_whole: bool
    """The backup is of a whole home, and not only a copy of a store."""
    tasks: int
    warnings: tuple[str, ...] = ()
    """What to know first, such as that the restore would replace a link or a file that is not Remit's."""
    is_locked: bool = False
    """The backup has keys or credentials, and no recovery key that opens them has been found."""
    clear_file: Path | None = None
    """The backup's path, if it holds its keys in clear."""


@dataclass
class LostSecrets:
    """What did not come back for want of the recovery key. The fields' names are keys in `--json`."""

    secrets: list[str] = field(default_factory=list)
    webhooks: list[str] = field(default_factory=list)
    """The tasks whose senders need a new secret."""
    settings: list[str] = field(default_factory=list)
    """The settings of config.toml that held credentials."""
    signing_key: bool = False


@dataclass(frozen=True)
class RestoreResult:
    """The result of `restore`."""

    preview: RestorePreview
    reconciliation: Reconciliation
    kept: Path | None
    """The folder that holds what was replaced, if anything was."""
    halt: Halt | None
    """The halt in force: the backup's own, one that was set since, or one because later revocations are unknown."""
    lost: LostSecrets
    is_config_changed: bool
    """The config that was replaced differs from the backup's."""


def restore(
    home: Home,
    actor: Actor,
    file: Path,
    confirm: Callable[[RestorePreview], bool],
    clock: Clock | None = None,
    *,
    recovery_key: str | None = None,
    ask_for_key: Callable[[], str] | None = None,
    revive: bool = False,
) -> RestoreResult:
    """Check a backup and, if `confirm` agrees, restore it. It is prepared in a scratch folder and then swapped in.

    `recovery_key` is the text that a person pasted. `ask_for_key` is called only if a key is needed, and may return an
    empty string. With `revive`, tasks and secrets come back even if they were deleted or narrowed since.
    """
    require_scope(actor, Scope.ADMIN)
    home.create()
    with lock_home_exclusively(home):
        roll_back_swap(home)
    try:
        with _staging_home(home) as staged:
            unpacked = unpack_backup(file, staged.root)
            preview = _check_backup(staged, file, unpacked, clock)
            try:
                sealed = sealed_keys.read_sealed(staged)
            except ValueError as error:
                raise damaged_backup_error(file, "its keys cannot be read") from error
            locked, given_key = (
                _unlock_keys(home, staged, sealed, recovery_key, ask_for_key) if sealed else (None, None)
            )
            preview = replace(preview, is_locked=bool(locked))
            if preview.is_whole:
                preview = replace(preview, warnings=tuple(list_swap_warnings(home)))
            if has_keys_in_clear(file):
                preview = replace(
                    preview, clear_file=file.absolute(), warnings=(*preview.warnings, _IN_CLEAR.format(file))
                )
            if (marker := postgres_marker.read(home)) and not home.database.exists():
                preview = replace(preview, warnings=(*preview.warnings, _LEAVING_POSTGRES.format(marker.place)))
            if not confirm(preview):
                raise Refused("Nothing was restored.", code="declined")
            with lock_home_exclusively(home):
                return _put_in_place(home, staged, actor, preview, clock, locked, given_key, revive)
    except OSError as error:
        raise Refused(
            f"Nothing was restored, as {home.root} could not take the backup: {error.strerror}.", code="not-restored"
        ) from error


@contextmanager
def _staging_home(home: Home) -> Iterator[Home]:
    (folder := layout.scratch_folder(home) / f"{layout.STAGING_PREFIX}{new_id()}").mkdir(mode=0o700)
    try:
        yield Home(folder)
    finally:
        run_dirs.remove(folder)


def _check_backup(staged: Home, file: Path, unpacked: UnpackedBackup, clock: Clock | None) -> RestorePreview:
    """Open the unpacked store, which checks it and upgrades its format, and describe the backup."""
    try:
        with closing(Store(staged.database, "", clock=clock, thorough=True)) as store, store.read() as tx:
            tasks = sum(len(tx.tasks.list_names(person.name)) for person in tx.owners.list_all())
    except StoreDamaged as error:
        raise damaged_backup_error(file, "its store is not sound") from error
    except Refused as error:
        if error.code == "store-too-new":
            raise Refused(
                f"{file} was made by a newer version of Remit. Upgrade Remit.", code="backup-too-new"
            ) from None
        raise
    return RestorePreview(unpacked.made_at, unpacked.is_whole, tasks)


def _unlock_keys(
    home: Home, staged: Home, sealed: SealedKeys, typed: str | None, ask: Callable[[], str] | None
) -> tuple[SealedKeys | None, RecoveryKey | None]:
    """Decrypt the backup's keys. Return the part that stays sealed, if any, and the key that a person gave, if any."""
    if typed is None:
        if sealed_keys.unseal(staged, sealed, recovery_keys.list_known_keys(home)) or not sealed.files:
            return None, None
        if not (sealed.token and ask and (typed := ask().strip())):
            return sealed, None
    if not (keys := find_recovery_keys(typed)):
        raise BadInput(
            "That is not a recovery key, so nothing was restored. One is REMIT and eight groups of five letters and "
            "digits. Look for a letter that is wrong or missing.",
            code="bad-recovery-key",
        )
    if not (key := sealed_keys.unseal(staged, sealed, keys)):
        raise BadInput(
            "That recovery key is not this backup's, so nothing was restored. Give the one that its home had when it "
            "was made, or give none to restore everything but the secrets.",
            code="wrong-recovery-key",
        )
    return None, key


def _put_in_place(
    home: Home,
    staged: Home,
    actor: Actor,
    preview: RestorePreview,
    clock: Clock | None,
    locked: SealedKeys | None,
    given_key: RecoveryKey | None,
    revive: bool,
) -> RestoreResult:
    """Reconcile the staged home and swap it into the real one, which the caller has locked."""
    os.stat(staged.database)  # or, if scratch has been cleared while we asked, an empty store would be made
    _keep_own_keys(home, staged)
    with closing(Store(staged.database, "", clock=clock)) as store, store.write() as tx:
        old, why_no_old = _read_replaced_store(home, staged, tx, preview.made_at)
        reconciliation = reconcile_store(tx, actor.name, preview.made_at, old, why_no_old, revive=revive)
        if old and old.is_later and not revive:
            reconciliation.carried_over.secrets = carry_over_secrets(tx, old, home, staged)
        if preview.clear_file:  # a backup does not record its own making, so the doctor would lose sight of it
            detail = {"file": ascii(str(preview.clear_file))[1:-1]}
            tx.audit.add(
                [AuditEntry(tx.owners.get_first().name, None, None, None, actor.name, "backed-up", tx.now, detail)]
            )
        halt = tx.halts.get_current()
        lost = _give_up_locked_secrets(tx, staged, actor, locked) if locked else LostSecrets()
        other_names = (
            (*layout.CONFIG_AND_KEYS, *layout.DATA_FOLDERS)
            if preview.is_whole
            else tuple(_find_orphaned_paths(tx, home))
        )
    if given_key:
        other_names += recovery_keys.stage_keys(home, staged, given_key)
    old_config = _read_if_present(home.config) if preview.is_whole else None
    is_config_changed = old_config is not None and old_config != _read_if_present(staged.root / CONFIG)
    # Otherwise retention would at once remove from an old backup the very history that was wanted.
    RetentionCursor.starting_at(min(preview.made_at, tx.now), tx.now).write(staged)
    names = (*layout.STORE_FILES, *other_names)
    kept = layout.replaced_folder(home) / f"{tx.now:%Y%m%d-%H%M%S}-{shorten_id(new_id())}"
    for path in staged.root.iterdir():
        fsync_path(path)
    swap_into_home(home, staged.root, names, kept)
    home.create()
    return RestoreResult(
        preview, reconciliation, kept if _keep_unless_empty(kept) else None, halt, lost, is_config_changed
    )


def _keep_own_keys(home: Home, staged: Home) -> None:
    """Stage the home's own keys where the backup has none: they may open the secrets, or be known to receivers."""
    for name in set(layout.CONFIG_AND_KEYS) - {CONFIG}:
        if (home.root / name).is_file() and not (path := staged.root / name).exists():
            path.touch(mode=0o600)
            shutil.copyfile(home.root / name, path)


def _read_replaced_store(home: Home, staged: Home, tx: Transaction, made_at: datetime) -> tuple[OldStore | None, str]:
    """Read the store that is being replaced, as far as possible. Also return why not all of it was read, if so."""
    if not home.database.exists():
        return None, "the old store is not here"
    old = None
    try:
        with read_old_sqlite(home.database, staged.root / "old", tx.now) as old_tx:
            old = read_old_store(old_tx, tx, made_at)
        check_integrity(home.database)
    except Exception:  # a damaged store can fail in any way, and is the usual reason for a restore
        return old and replace(old, is_later=False), "the old store could not be read"
    return old, ""


def _give_up_locked_secrets(tx: Transaction, staged: Home, actor: Actor, locked: SealedKeys) -> LostSecrets:
    """Remove the secrets that cannot be read without the recovery key, and list all that is lost."""
    own_key = _read_if_present(staged.root / WEBHOOK_KEY)
    has_signing_key = locked.signing_key_digest in (None, own_key and digest_signing_key(own_key))
    return LostSecrets(*remove_unreadable(tx, staged, actor.name), locked.settings, not has_signing_key)


def _read_if_present(path: Path) -> bytes | None:
    with suppress(OSError):
        return path.read_bytes() if path.is_file() else None
    return None


def _find_orphaned_paths(tx: Transaction, home: Home) -> Iterator[str]:
    """Yield the paths of the notes and runs' files that the restored store knows nothing of.

    They are set aside with the old store, or retention would remove them as orphans.
    """
    for folder in ("notes", *(f"runs/{shard}" for shard in run_dirs.SHARDS)):
        all_ids = list(filter(is_id, run_dirs.list_names(home.root / folder)))
        if all_ids and (home.root / folder).stat().st_dev == home.root.stat().st_dev:  # no rename leaves its disk
            for start in range(0, len(all_ids), _IDS_PER_QUERY):
                ids = all_ids[start : start + _IDS_PER_QUERY]
                known = (
                    tx.retention.find_existing_tasks(ids)
                    if folder == "notes"
                    else {run.id for run in tx.run_retention.list_by_ids(ids)}
                )
                yield from (f"{folder}/{entry_id}" for entry_id in ids if entry_id not in known)


def _keep_unless_empty(kept: Path) -> bool:
    """Remove the folder of replaced files if it has nothing in it, and return whether it is still there."""
    if any(not entry.is_dir() or any(entry.iterdir()) for entry in kept.iterdir()):
        return True
    run_dirs.remove(kept)
    return False
