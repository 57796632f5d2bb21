"""The part of a backup that only the recovery key opens: the home's keys, and the credentials in its config."""

import json
from base64 import b64decode, b64encode, urlsafe_b64encode
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from remit.channels.signing import digest_of
from remit.config.redaction import redact_authority, redact_config
from remit.home import CONFIG, WEBHOOK_KEY, Home
from remit.model.secrets.recovery_key import RecoveryKey
from remit.runfiles import layout
from remit.store.sqlite_copies import rewrite_authorities

if TYPE_CHECKING:
    from cryptography.fernet import Fernet


@dataclass(frozen=True)
class Sealed:
    """What anyone can read of that part."""

    files: list[str]
    settings: list[str]
    """What the readable config lacks."""
    signing_key_digest: str | None
    token: str | None = field(repr=False)
    """None if there was no recovery key to seal it with."""


def seal(home: Home, store_copy: Path, key: RecoveryKey | None) -> tuple[dict[str, bytes], Sealed]:
    """Gives the files that stand for the home's own in a backup. It takes the config's credentials out of the copy."""
    # Through a link, as to a config among one's dotfiles.
    files = {name: path.read_bytes() for name in layout.CONFIG_AND_KEYS if (path := home.root / name).is_file()}
    readable: dict[str, bytes] = {}
    settings: list[str] = []
    if CONFIG in files:
        content, settings = redact_config(files[CONFIG])
        readable = {} if content is None else {CONFIG: content}
        if not settings:
            del files[CONFIG]
    hidden = {
        "files": {name: b64encode(content).decode() for name, content in files.items()},
        "authorities": rewrite_authorities(store_copy, lambda _, text: redact_authority(text)),
    }
    token = _cipher(key).encrypt(json.dumps(hidden).encode()).decode() if key else None
    sealed = Sealed(list(files), settings, digest_of(files[WEBHOOK_KEY]) if WEBHOOK_KEY in files else None, token)
    return readable | {layout.SEALED_KEYS: json.dumps(vars(sealed)).encode()}, sealed


def read_sealed(staged: Home) -> Sealed | None:
    """None for a backup that has its keys in clear, or is only a store. Raises ValueError if it is malformed."""
    if not (path := staged.root / layout.SEALED_KEYS).exists():
        return None
    try:
        found = json.loads(path.read_bytes())
        files, settings = ([str(each) for each in found[name]] for name in ("files", "settings"))
        return Sealed(files, settings, found["signing_key_digest"], found["token"] and str(found["token"]))
    except (KeyError, TypeError, RecursionError) as error:
        raise ValueError(error) from error


def unseal(staged: Home, sealed: Sealed, keys: Iterable[RecoveryKey]) -> RecoveryKey | None:
    """Puts back in the unpacked backup all that `seal` took out. Gives the key that fitted, or None if none did."""
    from cryptography.fernet import InvalidToken

    for key in keys:
        try:
            hidden = json.loads(_cipher(key).decrypt((sealed.token or "").encode()))
        except InvalidToken:
            continue
        _put_back(staged, hidden["files"], hidden["authorities"])
        return key
    return None


def _put_back(staged: Home, files: Mapping[str, str], authorities: Mapping[str, str]) -> None:
    for name in set(layout.CONFIG_AND_KEYS) & set(files):
        (path := staged.root / name).touch(mode=0o600)
        path.write_bytes(b64decode(files[name]))
    if authorities:
        rewrite_authorities(staged.database, authorities.get)


def _cipher(key: RecoveryKey) -> "Fernet":
    from cryptography.fernet import Fernet
    from cryptography.hazmat.primitives.hashes import SHA256
    from cryptography.hazmat.primitives.kdf.hkdf import HKDF

    return Fernet(urlsafe_b64encode(HKDF(SHA256(), 32, None, b"remit backup").derive(key.secret)))
