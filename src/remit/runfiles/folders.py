"""Reaching a folder that a run may be rearranging, from outside its sandbox."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import PurePosixPath


@contextmanager
def folder_at(path: str, *, make: bool = False) -> Iterator[int]:
    """A descriptor, got step by step, so that a link swapped in after any check is not followed."""
    descriptor = os.open("/", os.O_RDONLY)
    try:
        for part in PurePosixPath(path).parts[1:]:
            if make:
                with suppress(FileExistsError):
                    os.mkdir(part, dir_fd=descriptor)
            step = os.open(part, getattr(os, "O_PATH", 0) | os.O_DIRECTORY | os.O_NOFOLLOW, dir_fd=descriptor)
            os.close(descriptor)
            descriptor = step
        yield descriptor
    finally:
        os.close(descriptor)


def open_in(folder: int, name: str, flags: int) -> int:
    """Never through a link, and never waiting at a pipe."""
    return os.open(name, flags | os.O_NOFOLLOW | os.O_NONBLOCK, 0o600, dir_fd=folder)
