"""Parses and formats sizes as people write them: `512MB`, `1.5 GiB`."""

import re
from fractions import Fraction

from remit.model.errors import BadInput

_UNITS = ("KiB", "MiB", "GiB", "TiB")
_TOO_MANY_KIB = 10**9 * 1024**3
# With digits enough for any size in KiB, which is how one like 1.1TiB is stored.
_SIZE = re.compile(r"([0-9]{1,19}(?:\.[0-9]{1,6})?)\s*([kmgt])i?b?")


def parse_size(text: str) -> int:
    """Parse a size into bytes, rounded down to whole KiB. Raises BadInput.

    Every unit is a power of 1,024, however it is spelt, as with Docker and systemd.
    """
    parts = _SIZE.fullmatch(text.strip().lower())
    if not parts or not 1 <= (kib := int(Fraction(parts[1]) * 1024 ** "kmgt".index(parts[2]))) < _TOO_MANY_KIB:
        raise BadInput(f"{text[:60]!r} is not a size. Give a number and a unit, such as 512MiB or 16GiB, or `none`.")
    return kib * 1024


def format_size(size: int) -> str:
    """Write a size in the shortest spelling that `parse_size` reads back."""
    power = max(power for power in range(1, len(_UNITS) + 1) if size % 1024**power == 0)
    return f"{size // 1024**power}{_UNITS[power - 1]}"
