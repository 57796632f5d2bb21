"""Detects that a home or its store has been replaced, or is in use by an older Remit."""

import os
from pathlib import Path

from remit.model.advice import Command, next_step
from remit.model.errors import Refused
from remit.store.errors import StoreUnavailable


class StoreReplaced(StoreUnavailable):
    """The store was removed or replaced after this process opened it.

    Trying again cannot help: another process may be running the same slots from the new store.
    """

    code = "store-replaced"

    def __init__(self, location: str) -> None:
        super().__init__(
            f"{location} has been removed or replaced since this process opened it, so this process starts nothing "
            "more. Start Remit again to use what is there now."
        )


class StoreInOlderUse(Refused):
    """The store needs upgrading, but an older Remit is still using it."""

    code = "older-server"

    def __init__(self, path: Path) -> None:
        super().__init__(
            f"The store {path} has an older format, and an older Remit is still using it, so it has been left as it "
            "is. "
            + next_step("If that is the service", Command("service restart"))
            + ". Otherwise stop it, or let its `remit run` finish."
        )


def get_file_identity(path: Path) -> tuple[int, int] | None:
    """Return a file's device and inode, or None if it does not exist.

    No other file can get the same identity while this one is open.
    """
    try:
        status = os.stat(path)
    except (FileNotFoundError, NotADirectoryError):
        return None
    except OSError as error:
        raise StoreUnavailable(f"{path} cannot be used just now: {error.strerror}.") from error
    return status.st_dev, status.st_ino
