"""The key that opens the secrets in a backup, as a person writes it down and pastes it back."""

import hashlib
import re
import unicodedata
from base64 import b32decode, b32encode
from dataclasses import field

from remit.model.fast_dataclass import frozen

KEY_BYTES = 20
_CHECK_BYTES = 5
_LETTERS = (KEY_BYTES + _CHECK_BYTES) * 8 // 5
_LOOKALIKES = str.maketrans("018", "OIB")


@frozen
class RecoveryKey:
    """The random key that decrypts the secrets in a backup."""

    secret: bytes = field(repr=False)

    @property
    def text(self) -> str:
        """The key as a person writes it down: Base32 in groups of five, ending in a checksum."""
        letters = b32encode(self.secret + _compute_checksum(self.secret)).decode()
        return "-".join(["REMIT", *re.findall(".{5}", letters)])


def find_recovery_keys(text: str) -> list[RecoveryKey]:
    """Return every recovery key in a text. The checksum finds each, whatever its case, separators and surroundings."""
    plain = unicodedata.normalize("NFKC", text).upper().translate(_LOOKALIKES)
    letters = re.sub("[^A-Z2-7]", "", plain)
    candidates = (b32decode(letters[start : start + _LETTERS]) for start in range(len(letters) - _LETTERS + 1))
    return [RecoveryKey(raw[:KEY_BYTES]) for raw in candidates if raw[KEY_BYTES:] == _compute_checksum(raw[:KEY_BYTES])]


def _compute_checksum(secret: bytes) -> bytes:
    return hashlib.sha256(secret).digest()[:_CHECK_BYTES]
