"""A home's recovery keys, which encrypt the keys in its backups, and the record of whether a person has seen them."""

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
from remit.model.secrets.recovery_key import KEY_BYTES, RecoveryKey, find_recovery_keys
from remit.runfiles import layout
from remit.runfiles.durable import write_private_file
from remit.runfiles.locks import folder_lock
from remit.store import StoreUnavailable

NOT_SHOWN_PROBLEM = (
    "Nobody has been shown the recovery key, and without it a backup's secrets are lost along with this home."
)
NOT_SHOWN_FIX = linked_step("Keep it somewhere else, such as a password manager", Command("recovery-key"))
NOT_SHOWN = f"{NOT_SHOWN_PROBLEM} " + NOT_SHOWN_FIX


def list_known_keys(home: Home) -> list[RecoveryKey]:
    """List every key that this home may have made a backup with, the current one first."""
    return list(dict.fromkeys([*_read_keys(home), *filter(None, [_derive_key(home)])]))


def ensure_current_key(home: Home) -> RecoveryKey:
    """Return the key for new backups, making it if there is none.

    Raises Refused if the key file cannot be read, or if a new key can be neither stored nor derived again.
    """
    with folder_lock(home.root):
        if stored := _read_keys(home):
            return stored[0]
        if key := _derive_key(home):
            with suppress(Refused):  # a home whose disk is full must still get its backup
                _write_keys(home, [key])
        else:
            _write_keys(home, [key := RecoveryKey(os.urandom(KEY_BYTES))])
        return key


def has_unshown_key(home: Home) -> bool:
    """Tell whether backups are made with a key that no person has seen."""
    return any(not is_shown(home, key) for key in _read_keys(home)[:1])


def is_shown(home: Home, key: RecoveryKey) -> bool:
    with suppress(OSError):
        return _shown_file(home).read_bytes().strip() == _digest_key(key).encode()
    return False


def is_in_a_run() -> bool:
    """Tell whether a task started this process, so that its output would go into a transcript and the next backup."""
    return bool(os.environ.get("REMIT_RUN_ID"))


@needs(Scope.ADMIN)
def reveal_key(session: Session, *, new: bool = False) -> RecoveryKey:
    """Return the current key for a person to see, and record that it was shown.

    With `new` the key is replaced first. The home keeps the earlier keys, and so still opens older backups.
    """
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
            _write_keys(home, [RecoveryKey(os.urandom(KEY_BYTES)), *list_known_keys(home)])
    key = ensure_current_key(home)
    with suppress(Refused, StoreUnavailable):
        write_private_file(_shown_file(home), _digest_key(key))
        with session.store.write() as tx:
            session.audit_change(tx, "recovery-key-replaced" if new else "recovery-key-shown")
    return key


def stage_keys(home: Home, staged: Home, key: RecoveryKey) -> tuple[str, ...]:
    """Write the home's keys, and one that a person gave, into the staged home. Return the names of the files.

    Later backups use the given key, unless the person has already been shown another from this home.
    """
    stored = _read_keys(home)
    keys = [*stored, key] if stored and not has_unshown_key(home) else [key, *stored]
    _write_keys(staged, list(dict.fromkeys(keys)))
    write_private_file(_shown_file(staged), _digest_key(keys[0]))
    return layout.RECOVERY_KEYS, layout.RECOVERY_SHOWN


def _read_keys(home: Home) -> list[RecoveryKey]:
    try:
        return find_recovery_keys((path := home.root / layout.RECOVERY_KEYS).read_text(errors="replace"))
    except FileNotFoundError:
        return []
    except OSError as error:
        raise Refused(f"{path} cannot be read: {error.strerror}.", code="recovery-key") from error


def _write_keys(home: Home, keys: list[RecoveryKey]) -> None:
    write_private_file(home.root / layout.RECOVERY_KEYS, "\n".join(key.text for key in keys))


def _derive_key(home: Home) -> RecoveryKey | None:
    """Derive a home's first recovery key from its secrets.key, so that the key needs no room on the disk."""
    with suppress(OSError):
        if len(source := vault.key_file(home).read_bytes().strip()) >= 32:
            return RecoveryKey(hmac.digest(source, b"remit recovery key", "sha256")[:KEY_BYTES])
    return None


def _shown_file(home: Home) -> Path:
    return home.root / layout.RECOVERY_SHOWN


def _digest_key(key: RecoveryKey) -> str:
    return hashlib.sha256(b"shown" + key.secret).hexdigest()
