"""Encrypts and decrypts the part of a backup that needs the recovery key: the home's keys and credentials."""

import json
from base64 import b64decode, b64encode, urlsafe_b64encode
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from remit.channels.signing import digest_signing_key
from remit.config.redaction import redact_authority, redact_config
from remit.home import CONFIG, WEBHOOK_KEY, Home
from remit.model.secrets.recovery_key import RecoveryKey
from remit.runfiles import layout
from remit.store.sqlite_copies import rewrite_authorities

if TYPE_CHECKING:
    from cryptography.fernet import Fernet


@dataclass(frozen=True)
class SealedKeys:
    """The encrypted part of a backup, with what anyone may know of it. The fields' names are the backup's format."""

    files: list[str]
    """The names of the files that `token` holds."""
    settings: list[str]
    """The settings that were taken out of the readable config."""
    signing_key_digest: str | None
    token: str | None = field(repr=False)
    """The encrypted content, or None if there was no recovery key to encrypt it with."""


def seal(home: Home, store_copy: Path, key: RecoveryKey | None) -> tuple[dict[str, bytes], SealedKeys]:
    """Encrypt the home's keys and credentials, and take the config's credentials out of the copy of the store.

    Returns the files that go into the backup in place of the home's own, by name, and the sealed part.
    """
    # This follows symbolic links, since a config may be kept among someone's dotfiles.
    files = {name: path.read_bytes() for name in layout.CONFIG_AND_KEYS if (path := home.root / name).is_file()}
    readable: dict[str, bytes] = {}
    settings: list[str] = []
    if CONFIG in files:
        content, settings = redact_config(files[CONFIG])
        readable = {} if content is None else {CONFIG: content}
        if not settings:
            del files[CONFIG]
    plaintext = {
        "files": {name: b64encode(content).decode() for name, content in files.items()},
        "authorities": rewrite_authorities(store_copy, lambda _, text: redact_authority(text)),
    }
    token = _make_cipher(key).encrypt(json.dumps(plaintext).encode()).decode() if key else None
    sealed = SealedKeys(
        list(files), settings, digest_signing_key(files[WEBHOOK_KEY]) if WEBHOOK_KEY in files else None, token
    )
    return readable | {layout.SEALED_KEYS: json.dumps(vars(sealed)).encode()}, sealed


def read_sealed(staged: Home) -> SealedKeys | None:
    """Read the sealed part of an unpacked backup, or raise ValueError if it is malformed.

    Returns None for a backup that has its keys in clear, or is only a store.
    """
    if not (path := staged.root / layout.SEALED_KEYS).exists():
        return None
    try:
        document = json.loads(path.read_bytes())
        files, settings = ([str(item) for item in document[name]] for name in ("files", "settings"))
        return SealedKeys(files, settings, document["signing_key_digest"], document["token"] and str(document["token"]))
    except (KeyError, TypeError, RecursionError) as error:
        raise ValueError(error) from error


def unseal(staged: Home, sealed: SealedKeys, keys: Iterable[RecoveryKey]) -> RecoveryKey | None:
    """Put back in the unpacked backup all that `seal` took out. Return the key that fitted, or None if none did."""
    from cryptography.fernet import InvalidToken

    for key in keys:
        try:
            plaintext = json.loads(_make_cipher(key).decrypt((sealed.token or "").encode()))
        except InvalidToken:
            continue
        _write_unsealed(staged, plaintext["files"], plaintext["authorities"])
        return key
    return None


def _write_unsealed(staged: Home, files: Mapping[str, str], authorities: Mapping[str, str]) -> None:
    for name in set(layout.CONFIG_AND_KEYS) & set(files):
        (path := staged.root / name).touch(mode=0o600)
        path.write_bytes(b64decode(files[name]))
    if authorities:
        rewrite_authorities(staged.database, authorities.get)


def _make_cipher(key: RecoveryKey) -> "Fernet":
    from cryptography.fernet import Fernet
    from cryptography.hazmat.primitives.hashes import SHA256
    from cryptography.hazmat.primitives.kdf.hkdf import HKDF

    return Fernet(urlsafe_b64encode(HKDF(SHA256(), 32, None, b"remit backup").derive(key.secret)))
