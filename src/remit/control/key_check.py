"""Makes sure that every node of a shared store has the same two keys.

secrets.key encrypts ("seals") secrets, and webhook.key signs outgoing webhooks. `signing_key` handles the second.
"""

import socket
from contextlib import suppress

from remit import vault
from remit.control import signing_key
from remit.home import Home
from remit.model.errors import Refused
from remit.store import Store, Transaction
from remit.store.collections.cluster_settings import ClusterSetting


def seal(home: Home, tx: Transaction, owner: str, name: str, value: str) -> str:
    """Encrypt a secret's value with this home's secrets.key. `tx` must be a write transaction.

    The first key that seals anything in a shared store becomes that store's key for good.
    """
    sealed = vault.seal(home, owner, name, value, existing=signing_key.get_sealed_sample(tx))
    if tx.is_shared and ClusterSetting.SECRETS_KEY not in tx.cluster_settings.get_all():
        _adopt_secrets_key(home, tx)
    return sealed


def check_secrets_key(home: Home, tx: Transaction) -> bool:
    """Refuse unless this home holds the store's secrets.key, and return whether the store has such a key yet."""
    vault.check_key(home, proof := signing_key.get_sealed_sample(tx))
    return proof is not None


def require_shared_keys(store: Store, home: Home) -> None:
    """Refuse to let this node work on a shared store unless it has the store's keys.

    A node without them would take its share of the runs that need a secret, and fail them.
    """
    if store.is_shared:
        with store.read() as tx:
            check_secrets_key(home, tx)
        signing_key.require_if_used(home)


def adopt_home_keys(home: Home, tx: Transaction) -> None:
    """Make a home's keys the keys of the shared store that it moves to."""
    if vault.key_file(home).exists():
        with suppress(Refused):  # a key that does not open the secrets is no worse after the move than before
            _adopt_secrets_key(home, tx)
    signing_key.share_key(home, tx)


def _adopt_secrets_key(home: Home, tx: Transaction) -> None:
    """Make this home's secrets.key the store's, by storing a sealed sample that other nodes test their key on."""
    tx.cluster_settings.put(
        ClusterSetting.SECRETS_KEY,
        vault.seal(home, "", ClusterSetting.SECRETS_KEY, "It fits.", existing=tx.secrets.get_latest()),
    )
    tx.cluster_settings.put(ClusterSetting.KEY_HOST, f"{home.root} on {socket.gethostname()}")
    signing_key.reseal_key(home, tx)
