"""Makes and recognises the ids of tasks, runs and other records. Ids are random, so a short prefix names one thing."""

import os
import re


def new_id() -> str:
    return os.urandom(10).hex()


def is_id(text: str) -> bool:
    return bool(re.fullmatch(r"[0-9a-f]{20}", text))


def shorten_id(identifier: str) -> str:
    """Return the prefix of an id that people are shown, and that commands accept."""
    return identifier[:8]
