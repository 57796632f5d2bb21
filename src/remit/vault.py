"""Encrypts secrets with a key that is kept beside the store, and never in it."""

import os
from base64 import b64decode, b64encode
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from remit.home import Home
from remit.model.errors import Refused
from remit.model.outcome import AttemptEnded, Reason
from remit.model.repository import TOKEN_SECRET, GitHubAccess
from remit.model.request import Endpoint
from remit.model.secrets.secret import Secret
from remit.runfiles import postgres_marker
from remit.runfiles.durable import write_privately

if TYPE_CHECKING:
    from cryptography.hazmat.primitives.ciphers.aead import AESGCM

    from remit.repository.settings import GitHubSettings

_KEY_BYTES, _NONCE_BYTES = 32, 12


def reveal(home: Home, held: Mapping[str, Secret], names: Collection[str]) -> dict[str, str]:
    """The named values, from among an owner's secrets as `tx.secrets.owned_by` gives them."""
    if missing := [name for name in dict.fromkeys(names) if name not in held]:
        subject = f"The secrets {', '.join(missing)} are" if missing[1:] else f"The secret {missing[0]} is"
        commands = " && ".join(f"remit secret set {name}" for name in missing)
        raise Refused(f"{subject} not set (type: {commands}).", code="secret-missing")
    return {name: _unseal(home, held[name]) for name in names}


def with_key(home: Home, endpoint: Endpoint, held: Mapping[str, Secret], *, is_first_owner: bool) -> Endpoint:
    """The owner's secret comes first. The keys in this process's environment are the first owner's alone."""
    name = endpoint.key_secret(held) or (None if endpoint.key and is_first_owner else endpoint.key_variable)
    if name is None:
        return endpoint
    return replace(endpoint, key_variable=name, key=reveal(home, held, [name])[name].strip(), key_is_stored=True)


def github_access(
    home: Home, settings: "GitHubSettings", owner: str, held: Mapping[str, Secret], first_owners: Mapping[str, Secret]
) -> GitHubAccess:
    """The token is the task's owner's. The App's key is the first owner's, as the config is. Raises AttemptEnded."""
    login = settings.logins.get(owner.lower())
    if TOKEN_SECRET not in held and not login:
        otherwise = ", or an admin can give your login under [github.logins] in config.toml" if settings.app else ""
        detail = f"You have no GitHub token (type: remit secret set {TOKEN_SECRET}){otherwise}."
        raise AttemptEnded(Reason.GITHUB_SIGN_IN, detail)
    if settings.app and settings.key_secret not in first_owners:
        detail = f"The GitHub App has no key (the first owner types: remit secret set {settings.key_secret} < key.pem)."
        raise AttemptEnded(Reason.GITHUB_SIGN_IN, detail)
    try:
        token = _unseal(home, held[TOKEN_SECRET]).strip() if TOKEN_SECRET in held else None
        key = _unseal(home, first_owners[settings.key_secret]) if settings.app else None
    except Refused as error:
        raise AttemptEnded(Reason.GITHUB_SIGN_IN, error.message) from error
    return GitHubAccess(settings.url, settings.api_url, token, login, settings.app, key)


def seal(home: Home, owner: str, name: str, value: str, *, existing: Secret | None) -> str:
    """`existing` is any stored secret, which the key must fit. Call it in a write transaction: it may make the key."""
    check_key(home, existing)
    if not existing and (not os.path.exists(key_file(home)) or _cipher(home) is None):
        write_privately(key_file(home), b64encode(os.urandom(_KEY_BYTES)).decode())
    cipher, nonce = _require_cipher(home), os.urandom(_NONCE_BYTES)
    return b64encode(nonce + cipher.encrypt(nonce, value.encode(), _label(owner, name))).decode()


def check_key(home: Home, existing: Secret | None) -> None:
    """Secrets under two keys could never all be read, so none is added while the key does not fit the rest."""
    if existing:
        _unseal(home, existing)


def key_file(home: Home) -> Path:
    return home.root / "secrets.key"


def _unseal(home: Home, secret: Secret) -> str:
    from cryptography.exceptions import InvalidTag

    cipher = _require_cipher(home)
    try:
        sealed = b64decode(secret.sealed)
        return cipher.decrypt(sealed[:_NONCE_BYTES], sealed[_NONCE_BYTES:], _label(secret.owner, secret.name)).decode()
    except (InvalidTag, ValueError):
        raise _unusable(home, "does not fit them") from None


def _label(owner: str, name: str) -> bytes:
    """Binds a value to its row, so that it cannot be passed off as another name's or owner's."""
    return f"{owner}\0{name}".encode()


def _cipher(home: Home) -> "AESGCM | None":
    """None if the file holds no key."""
    from cryptography.hazmat.primitives.ciphers.aead import AESGCM

    try:
        written = key_file(home).read_bytes()
    except OSError as error:
        missing = isinstance(error, FileNotFoundError)
        raise _unusable(home, "is missing" if missing else f"cannot be read ({error.strerror})") from error
    with suppress(ValueError):
        if len(key := b64decode(written)) == _KEY_BYTES:
            return AESGCM(key)
    return None


def _require_cipher(home: Home) -> "AESGCM":
    if cipher := _cipher(home):
        return cipher
    raise _unusable(home, "is damaged")


def _unusable(home: Home, how: str) -> Refused:
    if postgres_marker.read(home) or not home.database.exists():
        fix = "Every node needs the same one: copy secrets.key here from the home of a node that has it, with mode 600."
    else:
        fix = "Restore it from a backup, or else delete every secret with `remit secret delete` and set them again."
    return Refused(f"The key to the stored secrets, {key_file(home)}, {how}. {fix}", code="secret-key")
