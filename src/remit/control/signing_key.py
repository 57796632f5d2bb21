"""The webhook signing key of a shared store. The database has only its digest, and a copy sealed with secrets.key."""

import os
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime

from remit import vault
from remit.channels.signing import digest_of, new_signing_key
from remit.home import WEBHOOK_KEY, Home
from remit.model.errors import BadInput, Refused
from remit.model.ids import new_id, short
from remit.model.secrets.secret import Secret
from remit.runfiles import layout
from remit.runfiles.durable import write_private_file
from remit.store import Transaction
from remit.store.collections.cluster_settings import ClusterSetting


def needs_sharing(home: Home, marks: Mapping[str, str]) -> bool:
    """Whether `share` has anything to do."""
    if ClusterSetting.SIGNING_KEY in marks or ClusterSetting.SIGNING_KEY_DIGEST not in marks:
        return True
    return ClusterSetting.SIGNING_KEY_SEALED not in marks and vault.key_file(home).exists() and bool(_held(home, marks))


def share(home: Home, tx: Transaction) -> None:
    """Settles which key the store has, and seals it for the other nodes if this one can. In a write transaction."""
    marks = tx.cluster_settings.get_all()
    if ClusterSetting.SIGNING_KEY_DIGEST not in marks:
        key = marks.get(ClusterSetting.SIGNING_KEY) or _own(home) or new_signing_key()
        _install(home, key)
        tx.cluster_settings.put(ClusterSetting.SIGNING_KEY_DIGEST, digest_of(key.encode()))
        tx.cluster_settings.remove(ClusterSetting.SIGNING_KEY_SEALED)
    tx.cluster_settings.remove(ClusterSetting.SIGNING_KEY)
    if ClusterSetting.SIGNING_KEY_SEALED not in (marks := tx.cluster_settings.get_all()) and (
        held := _held(home, marks)
    ):
        with suppress(Refused):  # it is left to a node that has the right secrets.key
            sealed = vault.seal(home, "", ClusterSetting.SIGNING_KEY_SEALED, held, existing=proof_of_secrets_key(tx))
            tx.cluster_settings.put(ClusterSetting.SIGNING_KEY_SEALED, sealed)


def seal_again(home: Home, tx: Transaction) -> None:
    """Encrypt the store's copy of the signing key anew, once this home's secrets.key has become the store's."""
    if ClusterSetting.SIGNING_KEY_DIGEST in (marks := tx.cluster_settings.get_all()) and not _unsealed(home, marks):
        tx.cluster_settings.remove(ClusterSetting.SIGNING_KEY_SEALED)
        share(home, tx)


def take(home: Home, marks: Mapping[str, str]) -> None:
    """Puts the store's key where this home's senders look for it. If it cannot, they are left with none."""
    if not _held(home, marks):
        _install(home, _unsealed(home, marks))


def require_if_used(home: Home) -> None:
    """Refuses if this node lacks the key, and its config has a channel that is signed with it."""
    if _own(home):
        return
    from remit import delivery
    from remit.config import Config

    with suppress(BadInput):
        if any(channel.webhook and not channel.secret for channel in Config.load(home).channels.values()):
            delivery.signing_key(home)


def proof_of_secrets_key(tx: Transaction) -> Secret | None:
    """Something that only the store's secrets.key opens."""
    if tx.is_shared and (sealed := tx.cluster_settings.get_all().get(ClusterSetting.SECRETS_KEY)):
        return Secret("", ClusterSetting.SECRETS_KEY, sealed, "", tx.now)
    return tx.secrets.get_latest()


def _own(home: Home) -> str | None:
    with suppress(OSError, ValueError):
        return (home.root / WEBHOOK_KEY).read_text().strip()
    return None


def _held(home: Home, marks: Mapping[str, str]) -> str | None:
    """This home's key, if it is the store's."""
    own = _own(home)
    return own if own and digest_of(own.encode()) == marks.get(ClusterSetting.SIGNING_KEY_DIGEST) else None


def _unsealed(home: Home, marks: Mapping[str, str]) -> str | None:
    with suppress(Refused, KeyError):
        name = ClusterSetting.SIGNING_KEY_SEALED
        return vault.reveal(home, {name: Secret("", name, marks[name], "", datetime.now(UTC))}, [name])[name]
    return None


def _install(home: Home, key: str | None) -> None:
    """A key that it replaces is kept."""
    path = home.root / WEBHOOK_KEY
    if (own := _own(home)) == key:
        return
    with suppress(OSError):
        if own is not None:
            layout.replaced_folder(home).mkdir(mode=0o700, exist_ok=True)
            os.link(path, layout.replaced_folder(home) / f"webhook-{short(new_id())}.key")
        if not key:
            path.unlink()
    if key:
        write_private_file(path, key)
