"""The two keys. The nodes of a shared store must all use the same ones."""

import os
import socket
from contextlib import suppress

from remit import vault
from remit.home import Home
from remit.model.errors import Refused
from remit.model.ids import new_id, short
from remit.model.secrets import Secret
from remit.runfiles import layout
from remit.runfiles.durable import write_privately
from remit.store import Store, Transaction
from remit.store.marks import Mark


def seal(home: Home, tx: Transaction, owner: str, name: str, value: str) -> str:
    """In a write transaction. The first key that seals anything in a shared store is its key for good."""
    sealed = vault.seal(home, owner, name, value, existing=_proof(tx))
    if tx.is_shared and Mark.SECRETS_KEY not in tx.marks.all():
        _adopt_secrets_key(home, tx)
    return sealed


def check(home: Home, tx: Transaction) -> bool:
    """Whether the store has a key for secrets. Refuses if this home does not hold it."""
    vault.check_key(home, proof := _proof(tx))
    return proof is not None


def require_to_work(store: Store, home: Home) -> None:
    """A node without the key would take its share of the runs that need a secret, and fail them."""
    if store.is_shared:
        with store.read() as tx:
            check(home, tx)


def bring_along(home: Home, tx: Transaction) -> None:
    """Make a home's keys those of the shared store that it moves to."""
    tx.marks.put(Mark.SIGNING_KEY, own_signing_key(home))
    if vault.key_file(home).exists():
        with suppress(Refused):  # one that does not fit is no worse there than it was here
            _adopt_secrets_key(home, tx)


def own_signing_key(home: Home) -> str:
    from remit.posting import signing_key

    return signing_key(home)


def take_signing_key(home: Home, key: str) -> None:
    """Put a shared store's where this home's senders look for it. One that it replaces is kept."""
    path = home.root / "webhook.key"
    with suppress(OSError):
        if path.read_bytes().strip() == key.encode():
            return
        layout.replaced(home).mkdir(mode=0o700, exist_ok=True)
        os.link(path, layout.replaced(home) / f"webhook-{short(new_id())}.key")
    write_privately(path, key)


def _proof(tx: Transaction) -> Secret | None:
    """Something that only the right key opens."""
    if tx.is_shared and (sealed := tx.marks.all().get(Mark.SECRETS_KEY)):
        return Secret("", Mark.SECRETS_KEY, sealed, "", tx.now)
    return tx.secrets.latest()


def _adopt_secrets_key(home: Home, tx: Transaction) -> None:
    tx.marks.put(Mark.SECRETS_KEY, vault.seal(home, "", Mark.SECRETS_KEY, "It fits.", existing=tx.secrets.latest()))
    tx.marks.put(Mark.KEY_HOST, f"{home.root} on {socket.gethostname()}")
