"""Follows a command's processes on a system where orphans cannot be adopted, such as macOS.

A process is the command's if its parent or its session is, or if it has this process's mark in its environment. One
that sheds all three between two looks is lost.
"""

import os
import secrets
import time
from collections.abc import Container, Iterator
from contextlib import suppress

import psutil  # type: ignore[import-untyped]

MARK = ("REMIT_TREE", secrets.token_hex(8))

_INTERVAL = 0.1
_CLOCK_ERROR = 2.0


class Kin:
    def __init__(self, first: int) -> None:
        """`first`: a child of ours, in a session of its own, and not yet collected."""
        self._first: int | None = first
        self._ours, self._sessions = {first}, {first}
        self._strangers: set[int] = set()
        self._since = 0.0
        with suppress(psutil.Error):
            self._since = psutil.Process(first).create_time() - _CLOCK_ERROR
        self._due = time.monotonic() + _INTERVAL

    def any_left(self, collected: Container[int]) -> bool:
        """Call it often, with the children that have just been collected."""
        if self._first is None or self._first in collected:
            self._first = None
            return bool(self.living())
        if time.monotonic() >= self._due:
            self.living()
        return True

    def living(self) -> list[tuple[int, int, int]]:
        """The id, parent and group of each. An orphan is given as our child."""
        present = set(psutil.pids())
        self._ours &= present
        self._strangers &= present
        self._sort(present - self._ours - self._strangers)
        found = {}
        for pid in self._ours:
            with suppress(psutil.Error, OSError):
                if (process := psutil.Process(pid)).status() != psutil.STATUS_ZOMBIE:
                    found[pid] = (process.ppid(), os.getpgid(pid), os.getsid(pid))
        # The id of a session with nobody left in it may be given out again.
        self._sessions = {session for _, _, session in found.values()} | ({self._first} if self._first else set())
        self._due = time.monotonic() + _INTERVAL
        return [(pid, parent if parent in found else os.getpid(), group) for pid, (parent, group, _) in found.items()]

    def _sort(self, new: set[int]) -> None:
        facts = {}
        for pid in new:
            with suppress(psutil.Error, OSError):
                if (process := psutil.Process(pid)).create_time() >= self._since:
                    facts[pid] = (process.ppid(), os.getsid(pid), _has(process, *MARK))
        while joined := [
            pid
            for pid, (parent, session, is_marked) in facts.items()
            if is_marked or parent in self._ours or session in self._sessions
        ]:
            self._ours.update(joined)
            self._sessions.update(facts.pop(pid)[1] for pid in joined)
        self._strangers |= new - self._ours


def everyone() -> Iterator[tuple[int, int, int, bool]]:
    """The id, parent and group of each process, and whether it is alive."""
    for pid in psutil.pids():
        with suppress(psutil.Error, OSError):
            process = psutil.Process(pid)
            yield pid, process.ppid(), os.getpgid(pid), process.status() != psutil.STATUS_ZOMBIE


def marked(name: str, value: str) -> Iterator[int]:
    """This user's processes that have that variable."""
    for pid in psutil.pids():
        with suppress(psutil.Error):
            if (process := psutil.Process(pid)).uids().effective == os.geteuid() and _has(process, name, value):
                yield pid


def usage(pid: int) -> tuple[int, int]:
    """Its threads, and its bytes in memory."""
    try:
        process = psutil.Process(pid)
        return process.num_threads(), process.memory_info().rss
    except psutil.Error:
        return 0, 0


def _has(process: psutil.Process, name: str, value: str) -> bool:
    try:
        return bool(process.environ().get(name) == value)
    except (psutil.Error, OSError):
        return False
