"""Reads what is at a path, in enough detail to tell later whether it is still the same."""

import fcntl
import hashlib
import os
import signal
import stat
import sys
from collections.abc import Callable
from typing import BinaryIO, NamedTuple

from remit.fd_path import path_of_descriptor
from remit.model.limits import MIB, UNDO_FILE_BYTES


class FileState(NamedTuple):
    """What was at a path at one moment. The default value means that nothing was there."""

    kind: str = "none"
    """One of `file`, `link`, `folder`, `other` and `none`."""
    mode: int = 0
    size: int = 0
    content: str = ""
    """A file's SHA-256, or `@INODE:MTIME` if it was too large or could not be read. For a link, its target."""


def read_file_state(
    path: str, on_content: Callable[[bytes], object] | None = None, max_bytes: int = UNDO_FILE_BYTES
) -> FileState:
    """Return what is at `path`.

    A file of up to `max_bytes` is hashed, and each chunk of it is given to `on_content`.
    """
    try:
        status = os.lstat(path)
    except (FileNotFoundError, NotADirectoryError):
        return FileState()
    mode = stat.S_IMODE(status.st_mode)
    if stat.S_ISLNK(status.st_mode):
        return FileState("link", content=os.readlink(path))
    if not stat.S_ISREG(status.st_mode):
        return FileState("folder" if stat.S_ISDIR(status.st_mode) else "other", mode)
    if status.st_size > max_bytes or not os.access(path, os.R_OK):
        return FileState("file", mode, status.st_size, f"@{status.st_ino}:{status.st_mtime_ns}")
    digest, size = hashlib.sha256(), 0
    with _open_without_links(path) as file:
        while chunk := file.read(min(MIB, status.st_size - size)):
            digest.update(chunk)
            size += len(chunk)
            if on_content:
                on_content(chunk)
    return FileState("file", mode, size, digest.hexdigest())


def is_hashed(state: FileState) -> bool:
    return state.kind == "file" and not state.content.startswith("@")


def is_in_state(path: str, state: FileState) -> bool:
    """Whether `path` is still as `state` describes it."""
    return read_file_state(path, max_bytes=state.size if is_hashed(state) else -1) == state


def is_open_for_writing(path: str) -> bool:
    """Whether any process has the file open or mapped for writing. True when the system cannot say."""
    if not os.path.isfile(path) or os.path.islink(path):
        return False
    if sys.platform != "linux":
        return True
    try:
        with _open_without_links(path) as file:
            # A read lease is refused to a file that has a writer. One that arrives meanwhile must not kill us.
            fcntl.fcntl(file, fcntl.F_SETSIG, signal.SIGURG)
            fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_RDLCK)
    except OSError:
        return True
    return False


def _open_without_links(path: str) -> BinaryIO:
    """Open a file to read. Raise OSError if its path has a symlink, which could lead to what the run may not read."""
    file = open(path, "rb", opener=lambda name, flags: os.open(name, flags | os.O_NOFOLLOW | os.O_NONBLOCK))  # noqa: SIM115
    if path_of_descriptor(file.fileno()) != path:
        file.close()
        raise OSError(f"{path} has moved")
    return file
