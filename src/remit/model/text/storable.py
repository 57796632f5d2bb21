"""Finds and replaces the characters that databases and model providers reject: NUL, and half of a surrogate pair."""

import re

_UNSTORABLE = re.compile("[\0\ud800-\udfff]")


def is_storable(text: str) -> bool:
    return not _UNSTORABLE.search(text)


def make_storable(text: str) -> str:
    return _UNSTORABLE.sub("\ufffd", text)
