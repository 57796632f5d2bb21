"""A home's recovery keys: making them, showing them, and knowing whether a person has seen the current one."""

import hashlib
import hmac
import os
from contextlib import suppress
from pathlib import Path

from remit import vault
from remit.control.session import Session, needs
from remit.home import Home
from remit.model.access.actor import Scope
from remit.model.advice import Command, linked_step
from remit.model.errors import Refused
from remit.model.secrets.recovery_key import KEY_BYTES, RecoveryKey, recovery_keys_in
from remit.runfiles import layout
from remit.runfiles.durable import write_private_file
from remit.runfiles.locks import folder_lock
from remit.store import StoreUnavailable

NOT_SHOWN = (
    "Nobody has been shown the recovery key, and without it a backup's secrets are lost along "
    "with this home. " + linked_step("Keep it somewhere else, such as a password manager", Command("recovery-key"))
)


def known_keys(home: Home) -> list[RecoveryKey]:
    """Every key that this home may have made a backup with, the current one first."""
    return list(dict.fromkeys([*_stored(home), *filter(None, [_derived(home)])]))


def current_key(home: Home) -> RecoveryKey:
    """Makes it if there is none. Refuses only if it can be neither stored nor worked out again."""
    with folder_lock(home.root):
        if stored := _stored(home):
            return stored[0]
        if key := _derived(home):
            with suppress(Refused):  # a home whose disk is full must still get its backup
                _store(home, [key])
        else:
            _store(home, [key := RecoveryKey(os.urandom(KEY_BYTES))])
        return key


def awaits_showing(home: Home) -> bool:
    """Whether backups are made with a key that no person has seen."""
    return any(not is_shown(home, key) for key in _stored(home)[:1])


def is_shown(home: Home, key: RecoveryKey) -> bool:
    with suppress(OSError):
        return _shown_file(home).read_bytes().strip() == _digest(key).encode()
    return False


def is_in_a_run() -> bool:
    """Whatever this process prints would be kept in a transcript, and so in the next backup."""
    return bool(os.environ.get("REMIT_RUN_ID"))


@needs(Scope.ADMIN)
def show(session: Session, *, new: bool = False) -> RecoveryKey:
    """Gives the key to put before a person. With `new` it is replaced first; the home still opens older backups."""
    home = session.home
    if is_in_a_run():
        raise Refused("A task's transcript is no place for the recovery key. Ask at a terminal.", code="in-a-run")
    if session.store.is_shared:
        raise Refused(
            "A recovery key is for `remit backup`, which is not used on PostgreSQL. Keep a copy of secrets.key.",
            code="shared-store",
        )
    if new:
        with folder_lock(home.root):
            _store(home, [RecoveryKey(os.urandom(KEY_BYTES)), *known_keys(home)])
    key = current_key(home)
    with suppress(Refused, StoreUnavailable):
        write_private_file(_shown_file(home), _digest(key))
        with session.store.write() as tx:
            session.note(tx, "recovery-key-replaced" if new else "recovery-key-shown")
    return key


def remember(home: Home, staged: Home, key: RecoveryKey) -> tuple[str, ...]:
    """Stages the home's keys with one that a person has given, and returns the names of the staged files.

    Later backups use the given key, unless the person already has another from this home.
    """
    stored = _stored(home)
    keys = [*stored, key] if stored and not awaits_showing(home) else [key, *stored]
    _store(staged, list(dict.fromkeys(keys)))
    write_private_file(_shown_file(staged), _digest(keys[0]))
    return layout.RECOVERY_KEYS, layout.RECOVERY_SHOWN


def _stored(home: Home) -> list[RecoveryKey]:
    try:
        return recovery_keys_in((path := home.root / layout.RECOVERY_KEYS).read_text(errors="replace"))
    except FileNotFoundError:
        return []
    except OSError as error:
        raise Refused(f"{path} cannot be read: {error.strerror}.", code="recovery-key") from error


def _store(home: Home, keys: list[RecoveryKey]) -> None:
    write_private_file(home.root / layout.RECOVERY_KEYS, "\n".join(key.text for key in keys))


def _derived(home: Home) -> RecoveryKey | None:
    """A home's first key follows from its secrets.key, so that it needs no room on the disk."""
    with suppress(OSError):
        if len(source := vault.key_file(home).read_bytes().strip()) >= 32:
            return RecoveryKey(hmac.digest(source, b"remit recovery key", "sha256")[:KEY_BYTES])
    return None


def _shown_file(home: Home) -> Path:
    return home.root / layout.RECOVERY_SHOWN


def _digest(key: RecoveryKey) -> str:
    return hashlib.sha256(b"shown" + key.secret).hexdigest()
