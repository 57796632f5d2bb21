"""Measures what a run's processes use together, and ends the attempt when that passes a limit.

It samples, so that the receipt can name the limit. A limit that the kernel enforced would look like any other crash.
"""

import os
import re
import stat
import sys
import time
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress

from remit.model.access.permissions import Limits
from remit.model.outcome import AttemptEnded, Reason
from remit.model.text.sizes import format_size
from remit.sandbox.policy.paths import list_entries
from remit.sandbox.processes import tree

_INTERVAL = 0.1
_MAX_INTERVAL = 1.0
_SHARE_OF_TIME = 0.02
"""The fraction of the time that may be spent on measuring."""
_BLOCK_BYTES = 512
_SMALLEST_FILE_BYTES = 4096  # an empty file takes an inode and a name, and a million of them fill a disk too

_THREADS = re.compile(rb"^Threads:\s*(\d+)", re.MULTILINE)
_RESIDENT = re.compile(rb"^(?:RssAnon|RssShmem|VmSwap):\s*(\d+)", re.MULTILINE)
_PROPORTIONAL = re.compile(rb"^(?:Pss_Anon|Pss_Shmem|SwapPss):\s*(\d+)", re.MULTILINE)


class ResourceMonitor:
    """Holds a run to its limits on memory, processes and temporary files."""

    def __init__(
        self, limits: Limits, folders: Sequence[str], caches: Sequence[str] = (), files: Collection[str] = ()
    ) -> None:
        """`folders`, `caches` and `files` count as temporary files.

        `caches` may be large, so only the periodic check walks them. `files` may gain paths as the run goes on.
        """
        self.limits = limits
        self._folders, self._caches, self._files = folders, caches, files
        self._next_process_check = self._next_file_check = time.monotonic() + _INTERVAL

    def check(self) -> bool:
        """Take a sample if one is due, and return whether it was. Call this often. Raises AttemptEnded past a limit."""
        if (started := time.monotonic()) < self._next_process_check:
            return False
        pids = [] if self.limits == Limits() else [process.pid for process in tree.descendants() if process.alive]
        self._check_processes(pids)
        self._next_process_check = started + min(sampling_pause(started), _MAX_INTERVAL)
        if (started := time.monotonic()) >= self._next_file_check:
            self.check_files(pids if sys.platform == "linux" else (), self._caches)
            self._next_file_check = started + sampling_pause(started)
        return True

    def check_files(self, pids: Sequence[int] = (), caches: Sequence[str] = ()) -> None:
        """Raise AttemptEnded if the temporary files take more disk space than the limit."""
        if not (limit := self.limits.temp):
            return
        total, counted = 0, set()
        for status in stat_temporary_files([*self._folders, *caches], list(self._files), pids):
            if (status.st_dev, status.st_ino) not in counted:
                counted.add((status.st_dev, status.st_ino))
                total += max(status.st_blocks * _BLOCK_BYTES, _SMALLEST_FILE_BYTES)
            if total > limit:
                where = f" Those of its /tmp last, in {self._folders[1]}." if self._folders[1:] else ""
                detail = f"Its temporary files passed its limit of {format_size(limit)}.{where}"
                raise AttemptEnded(Reason.TEMP_LIMIT, detail)

    def _check_processes(self, pids: Sequence[int]) -> None:
        memory_limit, process_limit = self.limits.memory, self.limits.processes
        threads, resident = 0, {}
        for pid in pids:
            thread_count, resident[pid] = _threads_and_memory(pid)
            threads += thread_count
            if process_limit and threads > process_limit:
                raise AttemptEnded(
                    Reason.PROCESS_LIMIT, f"It passed its limit of {process_limit:,} processes and threads."
                )
        if not memory_limit or sum(resident.values()) <= memory_limit:
            return
        # Forked processes share pages. Counting each once is slow, so it is done only when it matters.
        if sum(_proportional_memory(pid) or size for pid, size in resident.items()) > memory_limit:
            raise AttemptEnded(Reason.MEMORY_LIMIT, f"It passed its limit of {format_size(memory_limit)} of memory.")


def _threads_and_memory(pid: int) -> tuple[int, int]:
    """Return a process's number of threads, and its bytes of memory."""
    if sys.platform != "linux":
        from remit.sandbox.processes.tree_psutil import threads_and_memory

        return threads_and_memory(pid)
    status = tree.read_proc_file(pid, "status")
    return _sum_matches(_THREADS, status), 1024 * _sum_matches(_RESIDENT, status)


def _proportional_memory(pid: int) -> int:
    """Return a process's memory with each shared page divided among its users (PSS), or 0 if that is unknown."""
    return (
        1024 * _sum_matches(_PROPORTIONAL, tree.read_proc_file(pid, "smaps_rollup")) if sys.platform == "linux" else 0
    )


def sampling_pause(started: float) -> float:
    """Return how long to wait after a measurement that began at `started`. The slower it was, the longer the pause."""
    return max(_INTERVAL, (time.monotonic() - started) / _SHARE_OF_TIME)


def stat_trees(folders: Sequence[str]) -> Iterator[os.stat_result]:
    """Yield the status of everything inside the folders, following no symlinks."""
    pending = list(folders)
    while pending:
        for entry in list_entries(pending.pop()):
            with suppress(OSError):
                yield (status := entry.stat(follow_symlinks=False))
                if stat.S_ISDIR(status.st_mode):
                    pending.append(entry.path)


def stat_temporary_files(folders: Sequence[str], files: Sequence[str], pids: Sequence[int]) -> Iterator[os.stat_result]:
    """Yield the status of a run's temporary files.

    They are `files`, those in `folders` and in the run's private /dev/shm, and deleted files that `pids` hold open.
    """
    pending = list(folders)
    with suppress(OSError):
        is_counted = (os.path.samefile(f"/proc/{pids[-1]}/root/dev/shm", folder) for folder in ("/dev/shm", *folders))
        if pids and not any(is_counted):
            pending.append(f"/proc/{pids[-1]}/root/dev/shm")
    yield from stat_trees(pending)
    for path in files:
        with suppress(OSError):
            yield os.lstat(path)
    for entry in (entry for pid in pids for entry in list_entries(f"/proc/{pid}/fd")):
        with suppress(OSError):
            if stat.S_ISREG((status := entry.stat()).st_mode) and not status.st_nlink:
                yield status


def _sum_matches(pattern: re.Pattern[bytes], text: bytes) -> int:
    return sum(map(int, pattern.findall(text)))
