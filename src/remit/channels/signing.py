"""Makes, identifies and decodes the keys that sign webhooks."""

import hashlib
from base64 import b64decode, b64encode
from contextlib import suppress
from secrets import token_bytes

from remit.model.errors import BadInput

_PREFIX = "whsec_"


def new_signing_key() -> str:
    return _PREFIX + b64encode(token_bytes(32)).decode()


def digest_signing_key(key: bytes) -> str:
    """Return a digest that tells whether two homes have the same signing key, and is of no use for signing."""
    return hashlib.sha256(b"remit signing key\0" + key.strip()).hexdigest()


def decode_signing_key(key: str) -> bytes:
    """Decode a key that is `whsec_` and base64, as Standard Webhooks says. Any other text is itself the key."""
    if not key.startswith(_PREFIX):
        return key.encode()
    encoded = key.removeprefix(_PREFIX).rstrip("=")
    with suppress(ValueError):
        if decoded := b64decode(encoded + "=" * (-len(encoded) % 4), validate=True):
            return decoded
    raise BadInput(f"the signing secret starts with {_PREFIX}, but the rest is not base64. Copy it again.")
