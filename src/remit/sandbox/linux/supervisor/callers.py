"""Reads the paths, folders and descriptors of a run's threads, through files of /proc that are kept open for speed."""

# ruff: noqa: E402
import sys

assert sys.platform == "linux"

import os
from contextlib import suppress

from remit.sandbox.linux.seccomp import syscall_number
from remit.sandbox.linux.supervisor.call import PATH_MAX
from remit.sandbox.linux.supervisor.signatures import AT_FDCWD
from remit.sandbox.processes import libc

_MOST_OPEN, _MOST_FOLDERS = 32, 1000
_CWD = AT_FDCWD & 0xFFFFFFFF
_PIDFD_OPEN, _PIDFD_GETFD = map(syscall_number, ("pidfd_open", "pidfd_getfd"))


class Callers:
    """For the supervisor's thread alone. Each answer is None if it cannot be had in this quick way."""

    def __init__(self, *, is_watched: bool) -> None:
        """Only a watched run's `exec` and `chdir` are seen, which put what is kept here out of date."""
        self._is_watched = is_watched
        self._memories: dict[int, int] = {}
        self._tables: dict[int, int] = {}
        self._handles: dict[int, int] = {}
        self._working_folders: dict[int, bytes] = {}

    def text(self, thread: int, address: int) -> bytes | None:
        try:
            memory = self._memories.get(thread) or _kept(self._memories, thread, os.open(f"/proc/{thread}/mem", 0))
            text, ends, _ = os.pread(memory, 256, address).partition(b"\0")
            if not ends:
                text, ends, _ = os.pread(memory, PATH_MAX, address).partition(b"\0")
        except (OSError, OverflowError):
            text = ends = b""
        if not (ends and self._is_watched):
            self.forget_memory(thread)
        return text if ends else None

    def path_of(self, thread: int, descriptor: int) -> bytes | None:
        """The path of what one of its descriptors stands for, which may be AT_FDCWD."""
        try:
            if (descriptor := descriptor & 0xFFFFFFFF) != _CWD:
                if not (table := self._tables.get(thread)):
                    table = _kept(self._tables, thread, os.open(f"/proc/{thread}/fd", os.O_PATH))
                found = os.readlink(b"%d" % descriptor, dir_fd=table)
            elif not (found := self._working_folders.get(thread, b"")):
                found = os.readlink(b"/proc/%d/cwd" % thread)
                if self._is_watched and len(self._working_folders) < _MOST_FOLDERS:
                    self._working_folders[thread] = found
        except OSError:
            _drop(self._tables, thread)
            return None
        return found if found[:1] == b"/" else None

    def duplicate(self, thread: int, descriptor: int) -> int | None:
        """A copy of one of its descriptors. Many containers forbid that, and it needs a process's first thread."""
        with suppress(OSError):
            if not (handle := self._handles.get(thread)):
                handle = _kept(self._handles, thread, libc.call("syscall", _PIDFD_OPEN, thread, 0))
            if (copy := libc.library.syscall(_PIDFD_GETFD, handle, descriptor, 0)) >= 0:
                return int(copy)
        _drop(self._handles, thread)
        return None

    def forget_memory(self, thread: int) -> None:
        _drop(self._memories, thread)

    def forget_working_folders(self) -> None:
        self._working_folders.clear()

    def close(self) -> None:
        for kept in (self._memories, self._tables, self._handles):
            for thread in list(kept):
                _drop(kept, thread)


def _kept(descriptors: dict[int, int], thread: int, descriptor: int) -> int:
    if len(descriptors) >= _MOST_OPEN:
        _drop(descriptors, next(iter(descriptors)))
    descriptors[thread] = descriptor
    return descriptor


def _drop(descriptors: dict[int, int], thread: int) -> None:
    if thread in descriptors:
        os.close(descriptors.pop(thread))
