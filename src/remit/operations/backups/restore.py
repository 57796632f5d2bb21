"""Putting a backup in place. It takes no session, since the store that it replaces may be past opening."""

import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field, replace
from datetime import datetime
from pathlib import Path

from remit.channels.signing import digest_of
from remit.control.session import require_scope
from remit.home import CONFIG, WEBHOOK_KEY, Home
from remit.model.access.actor import Actor, Scope
from remit.model.errors import BadInput, Refused
from remit.model.ids import is_id, new_id, short
from remit.model.notices import Change, Halt
from remit.model.secrets.recovery_key import RecoveryKey, recovery_keys_in
from remit.operations.backups import recovery_keys, sealed_keys
from remit.operations.backups.after_restore import Resettled, resettle
from remit.operations.backups.later_revocations import OldStore, read_old_store
from remit.operations.backups.restored_secrets import carry_over_secrets, remove_unreadable
from remit.operations.backups.sealed_keys import Sealed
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

_PAGE = 500
_IN_CLEAR = "{} holds the key to your secrets in clear. Make a new backup, and delete this one."
_LEAVING = (
    "This takes the home off {}, and back to SQLite. Stop every other node for good, or both would run every slot."
)


@dataclass(frozen=True)
class Offer:
    """A backup that has been found sound."""

    made_at: datetime
    is_whole: bool
    tasks: int
    warnings: tuple[str, ...] = ()
    """Of links, and of what is not Remit's, among the things that it would replace."""
    is_locked: bool = False
    """It has keys or credentials, and no recovery key that opens them has been found."""
    clear_file: Path | None = None
    """The backup, if it holds its keys in clear."""


@dataclass
class Lost:
    """What did not come back, and must be set again."""

    secrets: list[str] = field(default_factory=list)
    webhooks: list[str] = field(default_factory=list)
    """The tasks whose senders need a new secret."""
    settings: list[str] = field(default_factory=list)
    """Of config.toml."""
    signing_key: bool = False


@dataclass(frozen=True)
class Restored:
    offer: Offer
    resettled: Resettled
    kept: Path | None
    """Where what it replaced now is."""
    halt: Halt | None
    """The backup's own, one that was set since, or one for want of the old store."""
    lost: Lost
    is_config_changed: bool
    """The config that it replaced was different."""


def restore(
    home: Home,
    actor: Actor,
    file: Path,
    agree: Callable[[Offer], bool],
    clock: Clock | None = None,
    *,
    recovery_key: str | None = None,
    ask_for_key: Callable[[], str] | None = None,
    revive: bool = False,
) -> Restored:
    """All is made ready in scratch. Only then is the home touched.

    `recovery_key` is as a person pasted it. `ask_for_key` is called only if one is needed, and may give nothing.
    """
    require_scope(actor, Scope.ADMIN)
    home.create()
    with lock_home_exclusively(home):
        roll_back_swap(home)
    try:
        with _staging(home) as staged:
            found = unpack_backup(file, staged.root)
            offer = _checked(staged, file, found, clock)
            try:
                sealed = sealed_keys.read_sealed(staged)
            except ValueError as error:
                raise damaged_backup_error(file, "its keys cannot be read") from error
            locked, given = _unlock(home, staged, sealed, recovery_key, ask_for_key) if sealed else (None, None)
            offer = replace(offer, is_locked=bool(locked))
            if offer.is_whole:
                offer = replace(offer, warnings=tuple(list_swap_warnings(home)))
            if has_keys_in_clear(file):
                offer = replace(offer, clear_file=file.absolute(), warnings=(*offer.warnings, _IN_CLEAR.format(file)))
            if (left := postgres_marker.read(home)) and not home.database.exists():
                offer = replace(offer, warnings=(*offer.warnings, _LEAVING.format(left.place)))
            if not agree(offer):
                raise Refused("Nothing was restored.", code="declined")
            with lock_home_exclusively(home):
                return _put_in_place(home, staged, actor, offer, clock, locked, given, revive)
    except OSError as error:
        raise Refused(
            f"Nothing was restored, as {home.root} could not take the backup: {error.strerror}.", code="not-restored"
        ) from error


@contextmanager
def _staging(home: Home) -> Iterator[Home]:
    (folder := layout.scratch_folder(home) / f"{layout.STAGING_PREFIX}{new_id()}").mkdir(mode=0o700)
    try:
        yield Home(folder)
    finally:
        run_dirs.remove(folder)


def _checked(staged: Home, file: Path, found: UnpackedBackup, clock: Clock | None) -> Offer:
    """Opening it also brings it up to date."""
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
    return Offer(found.made_at, found.is_whole, tasks)


def _unlock(
    home: Home, staged: Home, sealed: Sealed, typed: str | None, ask: Callable[[], str] | None
) -> tuple[Sealed | None, RecoveryKey | None]:
    """Opens the backup's keys. Gives what stays sealed, if anything does, and the key that a person gave."""
    if typed is None:
        if sealed_keys.unseal(staged, sealed, recovery_keys.known_keys(home)) or not sealed.files:
            return None, None
        if not (sealed.token and ask and (typed := ask().strip())):
            return sealed, None
    if not (keys := recovery_keys_in(typed)):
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
    offer: Offer,
    clock: Clock | None,
    locked: Sealed | None,
    given: RecoveryKey | None,
    revive: bool,
) -> Restored:
    os.stat(staged.database)  # or, if scratch has been cleared while we asked, an empty store would be made
    _keep_own_keys(home, staged)
    with closing(Store(staged.database, "", clock=clock)) as store, store.write() as tx:
        old, why_not = _read_old(home, staged, tx, offer.made_at)
        resettled = resettle(tx, actor.name, offer.made_at, old, why_not, revive=revive)
        if old and old.is_later and not revive:
            resettled.carried_over.secrets = carry_over_secrets(tx, old, home, staged)
        if offer.clear_file:  # a backup does not record its own making, so the doctor would lose sight of it
            detail = {"file": ascii(str(offer.clear_file))[1:-1]}
            tx.audit.add(
                [Change(tx.owners.get_first().name, None, None, None, actor.name, "backed-up", tx.now, detail)]
            )
        halt, lost = tx.halts.get_current(), _give_up(tx, staged, actor, locked) if locked else Lost()
        others = (*layout.CONFIG_AND_KEYS, *layout.DATA_FOLDERS) if offer.is_whole else tuple(_unknown_to(tx, home))
    if given:
        others += recovery_keys.remember(home, staged, given)
    is_config_changed = offer.is_whole and _content(home.config) not in (None, _content(staged.root / CONFIG))
    # Or retention would at once remove from an old backup the very history that was wanted.
    RetentionCursor.starting_at(min(offer.made_at, tx.now), tx.now).write(staged)
    names = (*layout.STORE_FILES, *others)
    kept = layout.replaced_folder(home) / f"{tx.now:%Y%m%d-%H%M%S}-{short(new_id())}"
    for each in staged.root.iterdir():
        fsync_path(each)
    swap_into_home(home, staged.root, names, kept)
    home.create()
    return Restored(offer, resettled, kept if _holds_something(kept) else None, halt, lost, is_config_changed)


def _keep_own_keys(home: Home, staged: Home) -> None:
    """Where the backup gives no key, the home's stays: it may open the secrets, and receivers may know it."""
    for name in set(layout.CONFIG_AND_KEYS) - {CONFIG}:
        if (home.root / name).is_file() and not (path := staged.root / name).exists():
            path.touch(mode=0o600)
            shutil.copyfile(home.root / name, path)


def _read_old(home: Home, staged: Home, tx: Transaction, made_at: datetime) -> tuple[OldStore | None, str]:
    """What the store that is being replaced can tell, and why it cannot tell all, if it cannot."""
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


def _give_up(tx: Transaction, staged: Home, actor: Actor, locked: Sealed) -> Lost:
    own = _content(staged.root / WEBHOOK_KEY)
    has_signing_key = locked.signing_key_digest in (None, own and digest_of(own))
    return Lost(*remove_unreadable(tx, staged, actor.name), locked.settings, not has_signing_key)


def _content(path: Path) -> bytes | None:
    with suppress(OSError):
        return path.read_bytes() if path.is_file() else None
    return None


def _unknown_to(tx: Transaction, home: Home) -> Iterator[str]:
    """The notes and runs' files that only the old store accounts for. They go with it, or retention would have them."""
    for place in ("notes", *(f"runs/{shelf}" for shelf in run_dirs.SHARDS)):
        found = list(filter(is_id, run_dirs.list_names(home.root / place)))
        if found and (home.root / place).stat().st_dev == home.root.stat().st_dev:  # no rename leaves its disk
            for start in range(0, len(found), _PAGE):
                ids = found[start : start + _PAGE]
                known = (
                    tx.retention.find_existing_tasks(ids)
                    if place == "notes"
                    else {run.id for run in tx.run_retention.list_by_ids(ids)}
                )
                yield from (f"{place}/{each}" for each in ids if each not in known)


def _holds_something(kept: Path) -> bool:
    if any(not each.is_dir() or any(each.iterdir()) for each in kept.iterdir()):
        return True
    run_dirs.remove(kept)
    return False
