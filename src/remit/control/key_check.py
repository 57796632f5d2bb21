"""The two keys. The nodes of a shared store must all use the same ones."""

import socket
from contextlib import suppress

from remit import vault
from remit.control import signing_key
from remit.home import Home
from remit.model.errors import Refused
from remit.store import Store, Transaction
from remit.store.collections.cluster_settings import ClusterSetting


def seal(home: Home, tx: Transaction, owner: str, name: str, value: str) -> str:
    """In a write transaction. The first key that seals anything in a shared store is its key for good."""
    sealed = vault.seal(home, owner, name, value, existing=signing_key.proof_of_secrets_key(tx))
    if tx.is_shared and ClusterSetting.SECRETS_KEY not in tx.cluster_settings.get_all():
        _adopt_secrets_key(home, tx)
    return sealed


def check(home: Home, tx: Transaction) -> bool:
    """Whether the store has a key for secrets. Refuses if this home does not hold it."""
    vault.check_key(home, proof := signing_key.proof_of_secrets_key(tx))
    return proof is not None


def require_to_work(store: Store, home: Home) -> None:
    """A node without the key would take its share of the runs that need a secret, and fail them."""
    if store.is_shared:
        with store.read() as tx:
            check(home, tx)
        signing_key.require_if_used(home)


def bring_along(home: Home, tx: Transaction) -> None:
    """Make a home's keys those of the shared store that it moves to."""
    if vault.key_file(home).exists():
        with suppress(Refused):  # one that does not fit is no worse there than it was here
            _adopt_secrets_key(home, tx)
    signing_key.share(home, tx)


def _adopt_secrets_key(home: Home, tx: Transaction) -> None:
    tx.cluster_settings.put(
        ClusterSetting.SECRETS_KEY,
        vault.seal(home, "", ClusterSetting.SECRETS_KEY, "It fits.", existing=tx.secrets.get_latest()),
    )
    tx.cluster_settings.put(ClusterSetting.KEY_HOST, f"{home.root} on {socket.gethostname()}")
    signing_key.seal_again(home, tx)
