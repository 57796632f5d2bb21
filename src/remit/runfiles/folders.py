"""Making the folders for a run's files, and reaching one that a run may be rearranging from outside its sandbox."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import PurePosixPath

_IN_A_HOME = re.compile(r"(.*)/(?:runs/[0-9a-f]{2}|scratch)/(?:files-)?[0-9a-f]{20}(?:/|$)")


def make_run_folder(path: str | os.PathLike[str], mode: int = 0o777) -> None:
    """As `os.makedirs`, but never the home itself. One that has been moved away must not come back as a stub."""
    if in_a_home := _IN_A_HOME.match(os.fspath(path)):
        os.stat(in_a_home[1])
    os.makedirs(path, mode, exist_ok=True)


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
