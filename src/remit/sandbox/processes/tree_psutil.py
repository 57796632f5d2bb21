"""Tracks a command's processes by polling, on a system that has no subreapers, such as macOS.

A process is the command's if its parent or its session is, or if it has this process's marker in its environment. One
that sheds all three between two polls is lost.
"""

import os
import secrets
import time
from collections.abc import Container, Iterator
from contextlib import suppress

import psutil  # type: ignore[import-untyped]

MARKER = ("REMIT_TREE", secrets.token_hex(8))
"""The name and value of the environment variable that marks a command's processes."""

_INTERVAL = 0.1
_CLOCK_ERROR = 2.0


class ProcessTracker:
    """The processes of one command."""

    def __init__(self, root: int) -> None:
        """`root` is a child of this process, in a session of its own, that has not been reaped."""
        self._root: int | None = root
        self._members, self._sessions = {root}, {root}
        self._unrelated: set[int] = set()
        self._earliest_start = 0.0
        with suppress(psutil.Error):
            self._earliest_start = psutil.Process(root).create_time() - _CLOCK_ERROR
        self._next_poll = time.monotonic() + _INTERVAL

    def has_processes_left(self, reaped: Container[int]) -> bool:
        """Whether any of the command's processes is alive. Call this often, with the children that were just reaped."""
        if self._root is None or self._root in reaped:
            self._root = None
            return bool(self.list_living())
        if time.monotonic() >= self._next_poll:
            self.list_living()
        return True

    def list_living(self) -> list[tuple[int, int, int]]:
        """Return the id, parent and group of each living process. An orphan is given as a child of this process."""
        present = set(psutil.pids())
        self._members &= present
        self._unrelated &= present
        self._classify(present - self._members - self._unrelated)
        found = {}
        for pid in self._members:
            with suppress(psutil.Error, OSError):
                if (process := psutil.Process(pid)).status() != psutil.STATUS_ZOMBIE:
                    found[pid] = (process.ppid(), os.getpgid(pid), os.getsid(pid))
        # The id of a session with nobody left in it may be given out again.
        self._sessions = {session for _, _, session in found.values()} | ({self._root} if self._root else set())
        self._next_poll = time.monotonic() + _INTERVAL
        return [(pid, parent if parent in found else os.getpid(), group) for pid, (parent, group, _) in found.items()]

    def _classify(self, new_pids: set[int]) -> None:
        """Add each new process to the members or to the unrelated."""
        candidates = {}
        for pid in new_pids:
            with suppress(psutil.Error, OSError):
                if (process := psutil.Process(pid)).create_time() >= self._earliest_start:
                    candidates[pid] = (process.ppid(), os.getsid(pid), _has_variable(process, *MARKER))
        while joined := [
            pid
            for pid, (parent, session, is_marked) in candidates.items()
            if is_marked or parent in self._members or session in self._sessions
        ]:
            self._members.update(joined)
            self._sessions.update(candidates.pop(pid)[1] for pid in joined)
        self._unrelated |= new_pids - self._members


def all_processes() -> Iterator[tuple[int, int, int, bool]]:
    """Yield the id, parent and group of each process on the machine, and whether it is alive."""
    for pid in psutil.pids():
        with suppress(psutil.Error, OSError):
            process = psutil.Process(pid)
            yield pid, process.ppid(), os.getpgid(pid), process.status() != psutil.STATUS_ZOMBIE


def find_by_variable(name: str, value: str) -> Iterator[int]:
    """Yield this user's processes that have this environment variable."""
    for pid in psutil.pids():
        with suppress(psutil.Error):
            if (process := psutil.Process(pid)).uids().effective == os.geteuid() and _has_variable(
                process, name, value
            ):
                yield pid


def threads_and_memory(pid: int) -> tuple[int, int]:
    """Return a process's number of threads, and its resident bytes."""
    try:
        process = psutil.Process(pid)
        return process.num_threads(), process.memory_info().rss
    except psutil.Error:
        return 0, 0


def _has_variable(process: psutil.Process, name: str, value: str) -> bool:
    try:
        return bool(process.environ().get(name) == value)
    except (psutil.Error, OSError):
        return False
