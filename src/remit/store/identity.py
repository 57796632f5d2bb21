"""Knowing that a home and its store are still the ones that this process opened."""

import os
from pathlib import Path

from remit.model.errors import Refused
from remit.store.errors import StoreUnavailable


class StoreReplaced(StoreUnavailable):
    """Trying again cannot help: another process may be running the same slots from the new store."""

    code = "store-replaced"

    def __init__(self, place: str) -> None:
        super().__init__(
            f"{place} has been removed or replaced since this process opened it, so this process starts nothing more. "
            "Start Remit again to use what is there now."
        )


class StoreInOlderUse(Refused):
    code = "older-server"

    def __init__(self, path: Path) -> None:
        super().__init__(
            f"The store {path} has an older format, and an older Remit is still using it, so it has been left as it "
            "is. If that is the service: remit service restart. Otherwise stop it, or let its `remit run` finish."
        )


def identity_of(path: Path) -> tuple[int, int] | None:
    """No other file can get it while this one is open. None if there is no file."""
    try:
        status = os.stat(path)
    except (FileNotFoundError, NotADirectoryError):
        return None
    except OSError as error:
        raise StoreUnavailable(f"{path} cannot be used just now: {error.strerror}.") from error
    return status.st_dev, status.st_ino
