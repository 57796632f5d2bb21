"""Looking at the store's file without making, upgrading or changing it."""

from pathlib import Path

from remit.store.errors import translated
from remit.store.schema import VERSION
from remit.store.sqlite import version_of


def age_of(path: Path) -> str:
    """Its format: `current`, `older` or `newer`."""
    with translated(path):
        version = version_of(path, check=False)
    if version == VERSION:
        return "current"
    from remit.store.migrations import is_known

    return "older" if is_known(version) else "newer"


def check_whole(path: Path) -> None:
    """It reads all of the file, and refuses one that is damaged."""
    with translated(path):
        version_of(path, check=True)
