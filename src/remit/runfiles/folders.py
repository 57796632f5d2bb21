"""Creates runs' folders, and opens paths without following symlinks.

Remit works outside the sandbox on folders that a run can change at any moment. So it goes by descriptors, and a symlink
that the run swaps in cannot redirect it.
"""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import PurePosixPath

_IN_A_HOME = re.compile(r"(.*)/(?:runs/[0-9a-f]{2}|scratch)/(?:files-)?[0-9a-f]{20}(?:/|$)")


def make_run_folder(path: str | os.PathLike[str], mode: int = 0o777) -> None:
    """Create a folder and its parents, but never the home itself.

    A home that was moved away must not return as a stub.
    """
    if match := _IN_A_HOME.match(os.fspath(path)):
        os.stat(match[1])
    os.makedirs(path, mode, exist_ok=True)


@contextmanager
def open_folder_nofollow(path: str, *, make: bool = False) -> Iterator[int]:
    """Open the folder at an absolute path, following no symlink on the way, and yield its descriptor.

    Each step is opened from the one before, so a link swapped in after any check is not followed. With `make`, missing
    folders are created.
    """
    descriptor = os.open("/", os.O_RDONLY)
    try:
        for part in PurePosixPath(path).parts[1:]:
            if make:
                with suppress(FileExistsError):
                    os.mkdir(part, dir_fd=descriptor)
            child = os.open(part, getattr(os, "O_PATH", 0) | os.O_DIRECTORY | os.O_NOFOLLOW, dir_fd=descriptor)
            os.close(descriptor)
            descriptor = child
        yield descriptor
    finally:
        os.close(descriptor)


def open_nofollow(folder: int, name: str, flags: int) -> int:
    """Open `name` in the folder with this descriptor, without following a symlink or blocking on a named pipe."""
    return os.open(name, flags | os.O_NOFOLLOW | os.O_NONBLOCK, 0o600, dir_fd=folder)
