"""Gives all nodes of a shared store the same key for signing outgoing webhooks.

Each node keeps the key in its home. The database has only its digest, and a copy sealed with secrets.key. In this
module, `settings` are the store's cluster settings.
"""

import os
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime

from remit import vault
from remit.channels.signing import digest_signing_key, new_signing_key
from remit.home import WEBHOOK_KEY, Home
from remit.model.errors import BadInput, Refused
from remit.model.ids import new_id, shorten_id
from remit.model.secrets.secret import Secret
from remit.runfiles import layout
from remit.runfiles.durable import write_private_file
from remit.store import Transaction
from remit.store.collections.cluster_settings import ClusterSetting


def needs_sharing(home: Home, settings: Mapping[str, str]) -> bool:
    """Whether `share_key` has anything to do."""
    if ClusterSetting.SIGNING_KEY in settings or ClusterSetting.SIGNING_KEY_DIGEST not in settings:
        return True
    return (
        ClusterSetting.SIGNING_KEY_SEALED not in settings
        and vault.key_file(home).exists()
        and bool(_read_matching_key(home, settings))
    )


def share_key(home: Home, tx: Transaction) -> None:
    """Decide which signing key the store has, and seal it for the other nodes if this node can.

    A key that the store holds in the clear is adopted, and removed from it. `tx` must be a write transaction.
    """
    settings = tx.cluster_settings.get_all()
    if ClusterSetting.SIGNING_KEY_DIGEST not in settings:
        key = settings.get(ClusterSetting.SIGNING_KEY) or _read_home_key(home) or new_signing_key()
        _write_home_key(home, key)
        tx.cluster_settings.put(ClusterSetting.SIGNING_KEY_DIGEST, digest_signing_key(key.encode()))
        tx.cluster_settings.remove(ClusterSetting.SIGNING_KEY_SEALED)
    tx.cluster_settings.remove(ClusterSetting.SIGNING_KEY)
    settings = tx.cluster_settings.get_all()
    if ClusterSetting.SIGNING_KEY_SEALED not in settings and (matching_key := _read_matching_key(home, settings)):
        with suppress(Refused):  # it is left to a node that has the right secrets.key
            sealed = vault.seal(
                home, "", ClusterSetting.SIGNING_KEY_SEALED, matching_key, existing=get_sealed_sample(tx)
            )
            tx.cluster_settings.put(ClusterSetting.SIGNING_KEY_SEALED, sealed)


def reseal_key(home: Home, tx: Transaction) -> None:
    """Encrypt the store's copy of the signing key anew, once this home's secrets.key has become the store's."""
    settings = tx.cluster_settings.get_all()
    if ClusterSetting.SIGNING_KEY_DIGEST in settings and not _unseal_store_key(home, settings):
        tx.cluster_settings.remove(ClusterSetting.SIGNING_KEY_SEALED)
        share_key(home, tx)


def install_store_key(home: Home, settings: Mapping[str, str]) -> None:
    """Install the store's key in this home. If this node cannot unseal it, the home is left with no key."""
    if not _read_matching_key(home, settings):
        _write_home_key(home, _unseal_store_key(home, settings))


def require_if_used(home: Home) -> None:
    """Refuse if this node lacks the key while its config has a channel that is signed with it."""
    if _read_home_key(home):
        return
    from remit import delivery
    from remit.config import Config

    with suppress(BadInput):
        if any(channel.webhook and not channel.secret for channel in Config.load(home).channels.values()):
            delivery.load_signing_key(home)


def get_sealed_sample(tx: Transaction) -> Secret | None:
    """Return a sealed value that only the store's secrets.key opens, or None if nothing has been sealed yet."""
    if tx.is_shared and (sealed := tx.cluster_settings.get_all().get(ClusterSetting.SECRETS_KEY)):
        return Secret("", ClusterSetting.SECRETS_KEY, sealed, "", tx.now)
    return tx.secrets.get_latest()


def _read_home_key(home: Home) -> str | None:
    with suppress(OSError, ValueError):
        return (home.root / WEBHOOK_KEY).read_text().strip()
    return None


def _read_matching_key(home: Home, settings: Mapping[str, str]) -> str | None:
    """Return this home's key, if it is the store's."""
    home_key = _read_home_key(home)
    return (
        home_key
        if home_key and digest_signing_key(home_key.encode()) == settings.get(ClusterSetting.SIGNING_KEY_DIGEST)
        else None
    )


def _unseal_store_key(home: Home, settings: Mapping[str, str]) -> str | None:
    """Decrypt the store's copy of the key, or return None if there is none or this home cannot open it."""
    with suppress(Refused, KeyError):
        name = ClusterSetting.SIGNING_KEY_SEALED
        return vault.reveal(home, {name: Secret("", name, settings[name], "", datetime.now(UTC))}, [name])[name]
    return None


def _write_home_key(home: Home, key: str | None) -> None:
    """Write the home's key file, or remove it if `key` is None. A key that is replaced is kept in another folder."""
    path = home.root / WEBHOOK_KEY
    if (home_key := _read_home_key(home)) == key:
        return
    with suppress(OSError):
        if home_key is not None:
            layout.replaced_folder(home).mkdir(mode=0o700, exist_ok=True)
            os.link(path, layout.replaced_folder(home) / f"webhook-{shorten_id(new_id())}.key")
        if not key:
            path.unlink()
    if key:
        write_private_file(path, key)
