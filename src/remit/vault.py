"""Encrypts secrets with a key that is kept beside the store, and never in it."""

import os
from base64 import b64decode, b64encode
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from remit.home import Home
from remit.model.advice import Command, ask_to_set_secrets, inline_step
from remit.model.errors import Refused
from remit.model.outcome import AttemptEnded, Reason
from remit.model.repository import TOKEN_SECRET, GitHubAccess
from remit.model.request import Endpoint
from remit.model.secrets.logins import is_login_secret
from remit.model.secrets.masking import Mask
from remit.model.secrets.secret import Secret
from remit.runfiles import postgres_marker
from remit.runfiles.durable import write_private_file

if TYPE_CHECKING:
    from cryptography.hazmat.primitives.ciphers.aead import AESGCM

    from remit.repository.settings import GitHubSettings

_KEY_BYTES, _NONCE_BYTES = 32, 12


def reveal(home: Home, owner_secrets: Mapping[str, Secret], names: Collection[str]) -> dict[str, str]:
    """Decrypt the named secrets, from among an owner's as `tx.secrets.get_for_owner` gives them.

    Raises Refused if one is not set, or if the key does not open it.
    """
    if missing := [name for name in dict.fromkeys(names) if name not in owner_secrets]:
        subject = f"The secrets {', '.join(missing)} are" if missing[1:] else f"The secret {missing[0]} is"
        raise Refused(f"{subject} not set " + ask_to_set_secrets(*missing) + ".", code="secret-missing")
    return {name: _unseal(home, owner_secrets[name]) for name in names}


def make_mask(home: Home, owner_secrets: Mapping[str, Secret]) -> Mask:
    """Return a mask for all of an owner's secrets. If the key does not open them, it hides nothing."""
    try:
        # A login is a record, most of which is no secret.
        return Mask(reveal(home, owner_secrets, [name for name in owner_secrets if not is_login_secret(name)]))
    except Refused:
        return Mask({})


def add_endpoint_key(
    home: Home, endpoint: Endpoint, owner_secrets: Mapping[str, Secret], *, is_first_owner: bool
) -> Endpoint:
    """Return the endpoint with its key. The owner's secret comes first.

    A key from this process's environment is kept only for the first owner.
    """
    name = endpoint.find_key_secret(owner_secrets) or (
        None if endpoint.key and is_first_owner else endpoint.key_variable
    )
    if name is None:
        return endpoint
    return replace(
        endpoint, key_variable=name, key=reveal(home, owner_secrets, [name])[name].strip(), key_is_stored=True
    )


def reveal_github_access(
    home: Home,
    settings: "GitHubSettings",
    owner: str,
    owner_secrets: Mapping[str, Secret],
    instance_secrets: Mapping[str, Secret],
) -> GitHubAccess:
    """Decrypt what an owner signs in to GitHub with: their own token, and the GitHub App's key.

    The App's key is among the instance's secrets, which are the first owner's, as the config is. Raises AttemptEnded.
    """
    login = settings.logins.get(owner.lower())
    if TOKEN_SECRET not in owner_secrets and not login:
        otherwise = ", or an admin can give your login under [github.logins] in config.toml" if settings.app else ""
        detail = "You have no GitHub token " + ask_to_set_secrets(TOKEN_SECRET) + f"{otherwise}."
        raise AttemptEnded(Reason.GITHUB_SIGN_IN, detail)
    if settings.app and settings.key_secret not in instance_secrets:
        set_key = Command("secret set", settings.key_secret, "< key.pem", needs_terminal=True)
        detail = inline_step("The GitHub App has no key (the first owner types: {}).", set_key)
        raise AttemptEnded(Reason.GITHUB_SIGN_IN, detail)
    try:
        token = _unseal(home, owner_secrets[TOKEN_SECRET]).strip() if TOKEN_SECRET in owner_secrets else None
        key = _unseal(home, instance_secrets[settings.key_secret]) if settings.app else None
    except Refused as error:
        raise AttemptEnded(Reason.GITHUB_SIGN_IN, error.message) from error
    return GitHubAccess(settings.url, settings.api_url, token, login, settings.app, key)


def seal(home: Home, owner: str, name: str, value: str, *, existing: Secret | None) -> str:
    """Encrypt a secret's value for storing. `existing` is any stored secret, which the key must fit.

    Call it in a write transaction, as it may make the key.
    """
    check_key(home, existing)
    if not existing and (not os.path.exists(key_file(home)) or _load_cipher(home) is None):
        write_private_file(key_file(home), b64encode(os.urandom(_KEY_BYTES)).decode())
    cipher, nonce = _require_cipher(home), os.urandom(_NONCE_BYTES)
    return b64encode(nonce + cipher.encrypt(nonce, value.encode(), _associated_data(owner, name))).decode()


def check_key(home: Home, existing: Secret | None) -> None:
    """Raise Refused unless the key opens this stored secret.

    Secrets under two keys could never all be read, so none is added while the key does not fit the rest.
    """
    if existing:
        _unseal(home, existing)


def key_file(home: Home) -> Path:
    return home.root / "secrets.key"


def _unseal(home: Home, secret: Secret) -> str:
    from cryptography.exceptions import InvalidTag

    cipher = _require_cipher(home)
    try:
        sealed = b64decode(secret.sealed)
        return cipher.decrypt(
            sealed[:_NONCE_BYTES], sealed[_NONCE_BYTES:], _associated_data(secret.owner, secret.name)
        ).decode()
    except (InvalidTag, ValueError):
        raise _key_error(home, "does not fit them") from None


def _associated_data(owner: str, name: str) -> bytes:
    """Return the bytes that bind a value to its row, so that it cannot be passed off as another name's or owner's."""
    return f"{owner}\0{name}".encode()


def _load_cipher(home: Home) -> "AESGCM | None":
    """Return a cipher with the home's key, or None if the file holds no key. Raises Refused if it cannot be read."""
    from cryptography.hazmat.primitives.ciphers.aead import AESGCM

    try:
        written = key_file(home).read_bytes()
    except OSError as error:
        missing = isinstance(error, FileNotFoundError)
        raise _key_error(home, "is missing" if missing else f"cannot be read ({error.strerror})") from error
    with suppress(ValueError):
        if len(key := b64decode(written)) == _KEY_BYTES:
            return AESGCM(key)
    return None


def _require_cipher(home: Home) -> "AESGCM":
    if cipher := _load_cipher(home):
        return cipher
    raise _key_error(home, "is damaged")


def _key_error(home: Home, problem: str) -> Refused:
    if postgres_marker.read(home) or not home.database.exists():
        fix = "Every node needs the same one: copy secrets.key here from the home of a node that has it, with mode 600."
    else:
        fix = "Restore it from a backup, or else delete every secret with `remit secret delete` and set them again."
    return Refused(f"The key to the stored secrets, {key_file(home)}, {problem}. {fix}", code="secret-key")
