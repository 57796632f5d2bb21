"""Finds refusals in what a command prints or logs, for when Remit did not see the call."""

import os
import re
import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from remit.model.outcome import Refusal
from remit.sandbox.policy.incidental import is_cache, is_cache_write, is_looked_for
from remit.sandbox.policy.path_rules import PathRules
from remit.sandbox.policy.paths import handle, within_any, would_work
from remit.sandbox.policy.suggested_paths import read_refusal, write_allowance
from remit.sandbox.policy.system import KERNEL_FOLDERS

QUOTES = "'\"`\u2018\u2019"

_MOST_LOGS, _CHUNK_BYTES, _MOST_UNREAD = 16, 1024**2, 256 * 1024**2
_MOST_LINES, _LONGEST_LINE = 50, 4096
_READ_ONLY = (b"ead-only file system", b"EROFS")
_REFUSED = (*_READ_ONLY, b"ermission denied", b"peration not permitted", b"EACCES", b"EPERM")
_REFUSED_PATH = re.compile(
    rf"[{QUOTES}]([^{QUOTES}]+)[{QUOTES}](?: failed| for \w+)?: (?:Read-only|Permission|Operation)"
    rf"|(?:system|denied|permitted)(?:: |, \w+ )[{QUOTES}]([^{QUOTES}]+)[{QUOTES}]"
    rf"|(?:^|: )(?:cannot \w+ )?([^:{QUOTES}]+): (?:Cannot \w+: )?(?:Read-only|Permission|Operation)"
)
"""As the shells, coreutils, tar, rsync, Python and Node put it."""


class Lines:
    """Picks the lines that read as a refusal out of one stream."""

    def __init__(self, found: list[bytes]) -> None:
        self._found, self._unfinished = found, b""

    def add(self, chunk: bytes) -> None:
        if len(self._found) >= _MOST_LINES:
            return
        finished, _, unfinished = (self._unfinished + chunk).rpartition(b"\n")
        self._unfinished = unfinished[-_LONGEST_LINE:]
        if any(phrase in finished for phrase in _REFUSED):
            found = (line for line in finished.split(b"\n") if any(phrase in line for phrase in _REFUSED))
            self._found += [line[-_LONGEST_LINE:] for line in found][:_MOST_LINES]


@dataclass
class Log:
    descriptor: int
    read_to: int
    lines: Lines


class Complaints:
    """The lines that read as a refusal, in an attempt's output and in the files that it sends its errors to."""

    def __init__(self) -> None:
        self.lines: list[bytes] = []
        self.output = Lines(self.lines)
        self.await_output: Callable[[], None] = lambda: None
        """Returns once what the command has printed so far has been added."""
        self._logs: dict[tuple[int, int], Log] = {}
        self._lock = threading.Lock()

    def follow(self, file: int) -> None:
        """From now, also read what is added to this regular file. It may be open only as a path."""
        status = os.fstat(file)
        with self._lock:
            if log := self._logs.get(key := (status.st_dev, status.st_ino)):
                log.read_to = min(log.read_to, status.st_size)  # it may have been emptied
                return
            if len(self._logs) >= _MOST_LOGS:
                _finish(self._logs.pop(next(iter(self._logs))))
            self._logs[key] = Log(os.open(handle(file), os.O_RDONLY), status.st_size, Lines(self.lines))

    def catch_up(self) -> None:
        self.await_output()
        with self._lock:
            for log in self._logs.values():
                _read(log)

    def close_logs(self) -> None:
        with self._lock:
            while self._logs:
                _finish(self._logs.popitem()[1])

    def refusals(self, reach: PathRules) -> Iterator[Refusal]:
        """For each path in the lines that the grant withholds, and that would be open with no sandbox."""
        for line in list(self.lines):
            if found := _REFUSED_PATH.search(os.fsdecode(line).replace("\0", "")):
                named = found[1] or found[2] or found[3]
                path = os.path.join(reach.confinement.workspace, named)
                if found[3] and " " in named and "/" not in named and not os.path.lexists(path):
                    continue  # words, such as "could not create socket"
                is_write = any(phrase in line for phrase in _READ_ONLY)
                if refusal := _refusal_at(os.path.realpath(path), reach, is_write, is_folder=b"mkdir" in line):
                    yield refusal


def _read(log: Log) -> None:
    """Only as far as it goes now, and of a great deal only the end: the run could make it as long as it likes."""
    end = os.fstat(log.descriptor).st_size
    for start in range(max(log.read_to, end - _MOST_UNREAD), end, _CHUNK_BYTES):
        log.lines.add(os.pread(log.descriptor, min(_CHUNK_BYTES, end - start), start))
    log.read_to = end


def _finish(log: Log) -> None:
    try:
        _read(log)
    finally:
        os.close(log.descriptor)


def _refusal_at(path: str, reach: PathRules, is_write: bool, is_folder: bool) -> Refusal | None:
    if reach.may_write(path) or is_cache(path) or within_any(path, KERNEL_FOLDERS):
        return None
    if not is_write and os.path.exists(path) and not reach.may_read(path):
        return read_refusal(reach, path, incidental=is_looked_for(path, reach)) if would_work(path, os.R_OK) else None
    if not would_work(path if os.path.lexists(path) else os.path.dirname(path), os.W_OK):
        return None
    allow = write_allowance(reach, path, is_folder=is_folder)
    return Refusal("write", path, allow, False, is_cache_write(path, reach), reach.is_hidden_in_home(path))
