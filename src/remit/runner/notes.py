"""The folder that lasts between a task's runs."""

import os
import stat
from contextlib import suppress

from remit.model.limits import MIB, NOTES_BYTES, NOTES_FILES
from remit.model.outcome import AttemptEnded, Reason
from remit.runfiles.own_files import files_below
from remit.sandbox.gauge import files_in


def open_notes(folder: str) -> dict[str, int]:
    """Gives the size of each thing that is in it."""
    with suppress(FileExistsError):
        os.mkdir(folder, 0o700)
    check_notes(folder)
    return {path: status.st_size for path, status in files_below([folder])}


def check_notes(folder: str) -> None:
    """Nothing is removed to keep to the limits: what a task has noted may be what keeps it from repeating itself."""
    with suppress(OSError):
        if not os.listdir(folder):
            return
    size = 0
    for count, status in enumerate(files_in([folder]), 1):
        size += status.st_size if stat.S_ISREG(status.st_mode) else 0
        if size > NOTES_BYTES or count > NOTES_FILES:
            limits = f"{NOTES_BYTES // MIB} MiB or {NOTES_FILES:,} files"
            raise AttemptEnded(Reason.NOTES_LIMIT, f"Its notes in {folder} have passed {limits}.")
