"""Reads path arguments, working folders and descriptors from a run's threads, keeping /proc's files open for speed."""

# ruff: noqa: E402
import sys

assert sys.platform == "linux"

import os
from contextlib import suppress

from remit.sandbox.linux.seccomp import syscall_number
from remit.sandbox.linux.supervisor.call import PATH_MAX
from remit.sandbox.linux.supervisor.signatures import AT_FDCWD
from remit.sandbox.processes import libc

_MAX_OPEN, _MAX_FOLDERS = 32, 1000
_CWD = AT_FDCWD & 0xFFFFFFFF
_PIDFD_OPEN, _PIDFD_GETFD = map(syscall_number, ("pidfd_open", "pidfd_getfd"))


class ProcCache:
    """Cached access to the threads that make trapped calls. Only the supervisor's thread may use it.

    A method returns None when this quick way fails, and the caller then falls back on `TrappedCall`.
    """

    def __init__(self, *, is_watched: bool) -> None:
        """Memory and working folders are cached only for a watched run, whose `exec` and `chdir` are trapped."""
        self._is_watched = is_watched
        self._memory_files: dict[int, int] = {}
        self._fd_folders: dict[int, int] = {}
        self._pidfds: dict[int, int] = {}
        self._working_folders: dict[int, bytes] = {}

    def read_string(self, thread: int, address: int) -> bytes | None:
        """Return the NUL-terminated string at an address in a thread's memory."""
        try:
            memory = self._memory_files.get(thread) or _cache_descriptor(
                self._memory_files, thread, os.open(f"/proc/{thread}/mem", 0)
            )
            text, terminator, _ = os.pread(memory, 256, address).partition(b"\0")
            if not terminator:
                text, terminator, _ = os.pread(memory, PATH_MAX, address).partition(b"\0")
        except (OSError, OverflowError):
            text = terminator = b""
        if not (terminator and self._is_watched):
            self.forget_memory(thread)
        return text if terminator else None

    def path_of(self, thread: int, descriptor: int) -> bytes | None:
        """Return the path of the file behind one of a thread's descriptors, which may be AT_FDCWD."""
        try:
            if (descriptor := descriptor & 0xFFFFFFFF) != _CWD:
                if not (fd_folder := self._fd_folders.get(thread)):
                    fd_folder = _cache_descriptor(self._fd_folders, thread, os.open(f"/proc/{thread}/fd", os.O_PATH))
                found = os.readlink(b"%d" % descriptor, dir_fd=fd_folder)
            elif not (found := self._working_folders.get(thread, b"")):
                found = os.readlink(b"/proc/%d/cwd" % thread)
                if self._is_watched and len(self._working_folders) < _MAX_FOLDERS:
                    self._working_folders[thread] = found
        except OSError:
            _evict_descriptor(self._fd_folders, thread)
            return None
        return found if found[:1] == b"/" else None

    def duplicate(self, thread: int, descriptor: int) -> int | None:
        """Copy one of a thread's descriptors. Many containers forbid that, and it works only for a main thread."""
        with suppress(OSError):
            if not (pidfd := self._pidfds.get(thread)):
                pidfd = _cache_descriptor(self._pidfds, thread, libc.call("syscall", _PIDFD_OPEN, thread, 0))
            if (copy := libc.library.syscall(_PIDFD_GETFD, pidfd, descriptor, 0)) >= 0:
                return int(copy)
        _evict_descriptor(self._pidfds, thread)
        return None

    def forget_memory(self, thread: int) -> None:
        _evict_descriptor(self._memory_files, thread)

    def forget_working_folders(self) -> None:
        self._working_folders.clear()

    def close(self) -> None:
        for descriptors in (self._memory_files, self._fd_folders, self._pidfds):
            for thread in list(descriptors):
                _evict_descriptor(descriptors, thread)


def _cache_descriptor(descriptors: dict[int, int], thread: int, descriptor: int) -> int:
    """Store a thread's descriptor and return it. If the cache is full, close the oldest."""
    if len(descriptors) >= _MAX_OPEN:
        _evict_descriptor(descriptors, next(iter(descriptors)))
    descriptors[thread] = descriptor
    return descriptor


def _evict_descriptor(descriptors: dict[int, int], thread: int) -> None:
    if thread in descriptors:
        os.close(descriptors.pop(thread))
