"""Measures what a run's processes use together, and ends the attempt when that passes a limit.

It samples, so that the receipt can name the limit. A refusal by the kernel would look like any other crash.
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
from remit.sandbox.policy.paths import entries
from remit.sandbox.processes import tree

_INTERVAL = 0.1
_LONGEST_INTERVAL = 1.0
_SHARE_OF_TIME = 0.02
_BLOCK_BYTES = 512
_SMALLEST_FILE_BYTES = 4096  # an empty file takes an inode and a name, and a million of them fill a disk too

_THREADS = re.compile(rb"^Threads:\s*(\d+)", re.MULTILINE)
_RESIDENT = re.compile(rb"^(?:RssAnon|RssShmem|VmSwap):\s*(\d+)", re.MULTILINE)
_OWN_SHARE = re.compile(rb"^(?:Pss_Anon|Pss_Shmem|SwapPss):\s*(\d+)", re.MULTILINE)


class Gauge:
    def __init__(
        self, limits: Limits, folders: Sequence[str], caches: Sequence[str] = (), files: Collection[str] = ()
    ) -> None:
        """`caches` may be large, so they are looked through only now and then. `files` may grow as the run goes on."""
        self.limits = limits
        self._folders, self._caches, self._files = folders, caches, files
        self._processes_at = self._files_at = time.monotonic() + _INTERVAL

    def check(self) -> bool:
        """Call it often: it looks only when that is due, and says if it did. Raises AttemptEnded."""
        if (started := time.monotonic()) < self._processes_at:
            return False
        pids = [] if self.limits == Limits() else [process.pid for process in tree.descendants() if process.alive]
        self._check_processes(pids)
        self._processes_at = started + min(pause_after(started), _LONGEST_INTERVAL)
        if (started := time.monotonic()) >= self._files_at:
            self.check_files(pids if sys.platform == "linux" else (), self._caches)
            self._files_at = started + pause_after(started)
        return True

    def check_files(self, pids: Sequence[int] = (), caches: Sequence[str] = ()) -> None:
        if not (limit := self.limits.temp):
            return
        total, seen = 0, set()
        for status in temporary_files([*self._folders, *caches], list(self._files), pids):
            if (status.st_dev, status.st_ino) not in seen:
                seen.add((status.st_dev, status.st_ino))
                total += max(status.st_blocks * _BLOCK_BYTES, _SMALLEST_FILE_BYTES)
            if total > limit:
                lasting = f" Those of its /tmp last, in {self._folders[1]}." if self._folders[1:] else ""
                detail = f"Its temporary files passed its limit of {format_size(limit)}.{lasting}"
                raise AttemptEnded(Reason.TEMP_LIMIT, detail)

    def _check_processes(self, pids: Sequence[int]) -> None:
        memory, most = self.limits.memory, self.limits.processes
        threads, resident = 0, {}
        for pid in pids:
            its_threads, resident[pid] = _usage(pid)
            threads += its_threads
            if most and threads > most:
                raise AttemptEnded(Reason.PROCESS_LIMIT, f"It passed its limit of {most:,} processes and threads.")
        if not memory or sum(resident.values()) <= memory:
            return
        # Forked processes share pages. Counting each once is slow, so it is done only when it matters.
        if sum(_own_share(pid) or size for pid, size in resident.items()) > memory:
            raise AttemptEnded(Reason.MEMORY_LIMIT, f"It passed its limit of {format_size(memory)} of memory.")


def _usage(pid: int) -> tuple[int, int]:
    if sys.platform != "linux":
        from remit.sandbox.processes.tree_psutil import usage

        return usage(pid)
    status = tree.read_about(pid, "status")
    return _sum(_THREADS, status), 1024 * _sum(_RESIDENT, status)


def _own_share(pid: int) -> int:
    return 1024 * _sum(_OWN_SHARE, tree.read_about(pid, "smaps_rollup")) if sys.platform == "linux" else 0


def pause_after(started: float) -> float:
    return max(_INTERVAL, (time.monotonic() - started) / _SHARE_OF_TIME)


def files_in(folders: Sequence[str]) -> Iterator[os.stat_result]:
    pending = list(folders)
    while pending:
        for entry in entries(pending.pop()):
            with suppress(OSError):
                yield (status := entry.stat(follow_symlinks=False))
                if stat.S_ISDIR(status.st_mode):
                    pending.append(entry.path)


def temporary_files(folders: Sequence[str], files: Sequence[str], pids: Sequence[int]) -> Iterator[os.stat_result]:
    """Those in the run's own folders and its own /dev/shm, and those that it holds open with no name."""
    pending = list(folders)
    with suppress(OSError):
        known = (os.path.samefile(f"/proc/{pids[-1]}/root/dev/shm", each) for each in ("/dev/shm", *folders))
        if pids and not any(known):
            pending.append(f"/proc/{pids[-1]}/root/dev/shm")
    yield from files_in(pending)
    for path in files:
        with suppress(OSError):
            yield os.lstat(path)
    for entry in (entry for pid in pids for entry in entries(f"/proc/{pid}/fd")):
        with suppress(OSError):
            if stat.S_ISREG((status := entry.stat()).st_mode) and not status.st_nlink:
                yield status


def _sum(pattern: re.Pattern[bytes], text: bytes) -> int:
    return sum(map(int, pattern.findall(text)))
