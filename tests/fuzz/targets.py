"""A target is a module with `check(data, world)`, and its SEEDS, the WORDS to mutate with, and what ONCE_FAILED."""

from importlib import import_module

NAMES = ("schedules", "amounts", "crontab", "systemd", "json_jobs", "manifests", "proxy")


def target_named(name):
    return import_module(f"tests.fuzz.{name}")


def as_bytes(texts):
    return [each if isinstance(each, bytes) else each.encode() for each in texts]


def as_text(data):
    """As a command's arguments arrive."""
    return data.decode(errors="surrogateescape")


def check_message(message):
    """It can be printed, and does not repeat a long input."""
    assert 0 < len(message.encode()) < 20_000
