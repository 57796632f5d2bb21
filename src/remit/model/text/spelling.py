"""Suggests the name that was meant when one is misspelt."""

from collections.abc import Iterable
from difflib import get_close_matches


def find_nearest_name(name: str, known: Iterable[str]) -> str | None:
    """Return the known name that is most like this one, in any letter case, or None if none is close."""
    by_folded = {candidate.casefold(): candidate for candidate in known}
    return next((by_folded[match] for match in get_close_matches(name[:100].casefold(), by_folded, n=1)), None)


def did_you_mean(name: str, known: Iterable[str], otherwise: str) -> str:
    """Return the sentence "Did you mean X?" for the nearest known name, or `otherwise` if none is close."""
    match = find_nearest_name(name, known)
    return f"Did you mean {match!r}?" if match else otherwise
