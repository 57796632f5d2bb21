"""Reads the file $REMIT_NEXT, in which a run writes how long its task should wait before it starts again."""

import os
import stat
from codecs import BOM_UTF16_BE, BOM_UTF16_LE

from remit.model.errors import BadInput
from remit.model.fast_dataclass import fast_replace
from remit.model.limits import KIB
from remit.model.outcome import NextStart, Outcome
from remit.model.secrets.masking import Mask
from remit.model.text.durations import parse_wait

_MOST_BYTES = 64 * KIB


def add_next_start(outcome: Outcome, path: str, mask: Mask) -> Outcome:
    """Add the choice that a run left in the file, unless its agent has made one. A bad one costs only a warning."""
    if outcome.next_start:
        return outcome
    try:
        lines = mask(read_run_file(path, _MOST_BYTES)).strip().splitlines()
        # A run that appends to the file has changed its mind. The lines must not be added up.
        return fast_replace(outcome, next_start=NextStart(parse_wait(lines[-1]))) if lines else outcome
    except BadInput as error:
        warning = "It chose no next start, as $REMIT_NEXT could not be used: " + error.message
        return fast_replace(outcome, warnings=(*outcome.warnings, warning))


def read_run_file(path: str, most_bytes: int) -> str:
    """Return the text of a file that a run writes for Remit, or none if it has not made it. Raises BadInput."""
    try:
        if not stat.S_ISREG((status := os.lstat(path)).st_mode):  # a link could lead beyond the grant
            raise BadInput("it is not an ordinary file.")
        if status.st_size > most_bytes:
            raise BadInput(f"it is larger than {most_bytes // KIB:,} KiB.")
        with open(os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as file:
            data = file.read(most_bytes)
        return data.decode("utf-16" if data.startswith((BOM_UTF16_LE, BOM_UTF16_BE)) else "utf-8-sig")
    except FileNotFoundError:
        return ""
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise BadInput(f"line {line} is not {error.encoding.upper()} text.") from error
    except OSError as error:
        raise BadInput(f"{error.strerror}.") from error
