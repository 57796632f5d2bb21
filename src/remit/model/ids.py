"""Identifiers are random, so that a short prefix names one thing."""

import os
import re


def new_id() -> str:
    return os.urandom(10).hex()


def is_id(text: str) -> bool:
    return bool(re.fullmatch(r"[0-9a-f]{20}", text))


def short(identifier: str) -> str:
    return identifier[:8]
