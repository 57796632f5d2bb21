"""Matches what a person types into a search box against text."""

import re
import unicodedata

_ACCENTS = re.compile("[\u0300-\u036f]")
_WORD = re.compile(r'[^\s_"“”„-]+')


def fold(text: str) -> str:
    """Return text in lower case and without accents, in any script."""
    return text.lower() if text.isascii() else _ACCENTS.sub("", unicodedata.normalize("NFKD", text)).casefold()


def split_search(search: str) -> list[str]:
    """Split a search into words. Hyphens and underscores part them too, as few remember which a name has."""
    folded = fold(search)
    return _WORD.findall(folded) or folded.split()


def has_all_words(text: str, words: list[str]) -> bool:
    """Whether each of the words from `split_search` is somewhere in the text, in any order."""
    folded = fold(text)
    return all(word in folded for word in words)
