"""Identifiers are random, so that a short prefix names one thing."""

import os


def new_id() -> str:
    return os.urandom(10).hex()


def short(identifier: str) -> str:
    return identifier[:8]
