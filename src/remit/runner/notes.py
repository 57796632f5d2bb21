"""The folder that lasts between a task's runs."""

import os
import stat
from contextlib import suppress

from remit.model.limits import MIB, NOTES_BYTES, NOTES_FILES
from remit.model.outcome import AttemptEnded, Reason
from remit.sandbox.gauge import files_in


def open_notes(folder: str) -> None:
    try:
        os.mkdir(folder, 0o700)
    except FileExistsError:
        check_notes(folder)


def check_notes(folder: str) -> None:
    """Nothing is ever removed to make room: what a task has noted may be all that keeps it from repeating itself."""
    with suppress(OSError):
        if not os.listdir(folder):
            return
    size = 0
    for count, status in enumerate(files_in([folder]), 1):
        size += status.st_size if stat.S_ISREG(status.st_mode) else 0
        if size > NOTES_BYTES or count > NOTES_FILES:
            limits = f"{NOTES_BYTES // MIB} MiB or {NOTES_FILES:,} files"
            raise AttemptEnded(Reason.NOTES_LIMIT, f"Its notes in {folder} have passed {limits}.")
