"""The key that opens the secrets in a backup, as a person writes it down and pastes it back."""

import hashlib
import re
import unicodedata
from base64 import b32decode, b32encode
from dataclasses import dataclass, field

KEY_BYTES = 20
_CHECK_BYTES = 5
_LETTERS = (KEY_BYTES + _CHECK_BYTES) * 8 // 5
_LOOKALIKES = str.maketrans("018", "OIB")


@dataclass(frozen=True)
class RecoveryKey:
    secret: bytes = field(repr=False)

    @property
    def text(self) -> str:
        """Base32 in groups of five, ending in a checksum."""
        letters = b32encode(self.secret + _checksum(self.secret)).decode()
        return "-".join(["REMIT", *re.findall(".{5}", letters)])


def recovery_keys_in(text: str) -> list[RecoveryKey]:
    """Every key in the text. The checksum finds each, whatever its case, its separators and the words around it."""
    plain = unicodedata.normalize("NFKC", text).upper().translate(_LOOKALIKES)
    letters = re.sub("[^A-Z2-7]", "", plain)
    candidates = (b32decode(letters[start : start + _LETTERS]) for start in range(len(letters) - _LETTERS + 1))
    return [RecoveryKey(each[:KEY_BYTES]) for each in candidates if each[KEY_BYTES:] == _checksum(each[:KEY_BYTES])]


def _checksum(secret: bytes) -> bytes:
    return hashlib.sha256(secret).digest()[:_CHECK_BYTES]
