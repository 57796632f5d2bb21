"""Help with names that are nearly right."""

from collections.abc import Iterable
from difflib import get_close_matches


def nearest(name: str, known: Iterable[str]) -> str | None:
    by_folded = {each.casefold(): each for each in known}
    return next((by_folded[match] for match in get_close_matches(name[:100].casefold(), by_folded, n=1)), None)


def did_you_mean(name: str, known: Iterable[str], otherwise: str) -> str:
    match = nearest(name, known)
    return f"Did you mean {match!r}?" if match else otherwise
