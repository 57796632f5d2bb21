"""Silences libraries' logs and warnings, which would reach a terminal or the scheduler's log with secrets unmasked."""

import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def silence_libraries() -> Iterator[None]:
    """Turn off all logging and warnings, for the whole process, until the block ends."""
    before = logging.root.manager.disable
    logging.disable()
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.disable(before)
