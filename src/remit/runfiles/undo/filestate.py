"""What is at a path, in enough detail to tell later whether it is still the same."""

import fcntl
import hashlib
import os
import signal
import stat
import sys
from collections.abc import Callable
from typing import BinaryIO, NamedTuple

from remit.fd_path import path_of
from remit.model.limits import MIB, UNDO_FILE_BYTES


class FileState(NamedTuple):
    kind: str = "none"
    """`file`, `link`, `folder`, `other` or `none`."""
    mode: int = 0
    size: int = 0
    content: str = ""
    """A file's hash, or its stamp if it is too large to read; a link's text."""


def state_of(path: str, on_content: Callable[[bytes], object] | None = None, most: int = UNDO_FILE_BYTES) -> FileState:
    """`on_content` is given all of a file that is hashed."""
    try:
        status = os.lstat(path)
    except (FileNotFoundError, NotADirectoryError):
        return FileState()
    mode = stat.S_IMODE(status.st_mode)
    if stat.S_ISLNK(status.st_mode):
        return FileState("link", content=os.readlink(path))
    if not stat.S_ISREG(status.st_mode):
        return FileState("folder" if stat.S_ISDIR(status.st_mode) else "other", mode)
    if status.st_size > most or not os.access(path, os.R_OK):
        return FileState("file", mode, status.st_size, f"@{status.st_ino}:{status.st_mtime_ns}")
    digest, size = hashlib.sha256(), 0
    with _open(path) as file:
        while chunk := file.read(min(MIB, status.st_size - size)):
            digest.update(chunk)
            size += len(chunk)
            if on_content:
                on_content(chunk)
    return FileState("file", mode, size, digest.hexdigest())


def is_hashed(state: FileState) -> bool:
    return state.kind == "file" and not state.content.startswith("@")


def is_still(path: str, state: FileState) -> bool:
    return state_of(path, most=state.size if is_hashed(state) else -1) == state


def is_open_for_writing(path: str) -> bool:
    """By any process, or mapped by one. True when the file system cannot say."""
    if not os.path.isfile(path) or os.path.islink(path):
        return False
    if sys.platform != "linux":
        return True
    try:
        with _open(path) as file:
            # A read lease is refused to a file that has a writer. One that arrives meanwhile must not kill us.
            fcntl.fcntl(file, fcntl.F_SETSIG, signal.SIGURG)
            fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_RDLCK)
    except OSError:
        return True
    return False


def _open(path: str) -> BinaryIO:
    """Raises OSError if a link has been slipped into the path, which could lead to what the run may not read."""
    file = open(path, "rb", opener=lambda name, flags: os.open(name, flags | os.O_NOFOLLOW | os.O_NONBLOCK))  # noqa: SIM115
    if path_of(file.fileno()) != path:
        file.close()
        raise OSError(f"{path} has moved")
    return file
