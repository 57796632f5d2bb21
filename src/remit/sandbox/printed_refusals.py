"""Infers refusals from the error messages that a command prints or logs, when its system calls are not trapped."""

import os
import re
import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from remit.model.outcome import Refusal
from remit.sandbox.policy.incidental import is_cache, is_cache_write, is_commonly_probed
from remit.sandbox.policy.path_rules import PathRules
from remit.sandbox.policy.paths import is_allowed_unconfined, is_within_any, proc_fd_path
from remit.sandbox.policy.suggested_paths import read_refusal, suggest_write_path
from remit.sandbox.policy.system import KERNEL_FOLDERS

QUOTES = "'\"`\u2018\u2019"

_MAX_LOGS, _CHUNK_BYTES, _MAX_UNREAD_BYTES = 16, 1024**2, 256 * 1024**2
_MAX_LINES, _MAX_LINE_BYTES = 50, 4096
_READ_ONLY_PHRASES = (b"ead-only file system", b"EROFS")
_REFUSAL_PHRASES = (*_READ_ONLY_PHRASES, b"ermission denied", b"peration not permitted", b"EACCES", b"EPERM")
"""These lack their first letter, which programs print in either case."""
_REFUSED_PATH = re.compile(
    rf"[{QUOTES}]([^{QUOTES}]+)[{QUOTES}](?: failed| for \w+)?: (?:Read-only|Permission|Operation)"
    rf"|(?:system|denied|permitted)(?:: |, \w+ )[{QUOTES}]([^{QUOTES}]+)[{QUOTES}]"
    rf"|(?:^|: )(?:cannot \w+ )?([^:{QUOTES}]+): (?:Cannot \w+: )?(?:Read-only|Permission|Operation)"
)
"""Finds the path in an error message of the shells, coreutils, tar, rsync, Python or Node."""


class RefusalLineFilter:
    """Splits one stream into lines, and appends those that look like a refusal to a shared list."""

    def __init__(self, matches: list[bytes]) -> None:
        self._matches, self._unfinished = matches, b""

    def add(self, chunk: bytes) -> None:
        if len(self._matches) >= _MAX_LINES:
            return
        finished, _, unfinished = (self._unfinished + chunk).rpartition(b"\n")
        self._unfinished = unfinished[-_MAX_LINE_BYTES:]
        if any(phrase in finished for phrase in _REFUSAL_PHRASES):
            matches = (line for line in finished.split(b"\n") if any(phrase in line for phrase in _REFUSAL_PHRASES))
            self._matches += [line[-_MAX_LINE_BYTES:] for line in matches][:_MAX_LINES]


@dataclass
class FollowedLog:
    """A log file that is being read as it grows."""

    descriptor: int
    offset: int
    line_filter: RefusalLineFilter


class PrintedRefusals:
    """Collects the lines that look like a refusal, from an attempt's output and from the files that get its stderr."""

    def __init__(self) -> None:
        self.lines: list[bytes] = []
        self.output = RefusalLineFilter(self.lines)
        self.await_output: Callable[[], None] = lambda: None
        """A hook that returns once all that the command has printed so far has been added to `output`."""
        self._logs: dict[tuple[int, int], FollowedLog] = {}
        self._lock = threading.Lock()

    def follow_log(self, descriptor: int) -> None:
        """Start to read what is appended to a regular file. The descriptor may be an O_PATH one."""
        status = os.fstat(descriptor)
        with self._lock:
            if log := self._logs.get(key := (status.st_dev, status.st_ino)):
                log.offset = min(log.offset, status.st_size)  # it may have been emptied
                return
            if len(self._logs) >= _MAX_LOGS:
                _read_and_close(self._logs.pop(next(iter(self._logs))))
            self._logs[key] = FollowedLog(
                os.open(proc_fd_path(descriptor), os.O_RDONLY), status.st_size, RefusalLineFilter(self.lines)
            )

    def catch_up(self) -> None:
        """Take in everything that has been printed or logged so far."""
        self.await_output()
        with self._lock:
            for log in self._logs.values():
                _read_new_lines(log)

    def close_logs(self) -> None:
        with self._lock:
            while self._logs:
                _read_and_close(self._logs.popitem()[1])

    def find_refusals(self, path_rules: PathRules) -> Iterator[Refusal]:
        """Yield a refusal for each path in the lines that the grant withholds, and that is open outside the sandbox."""
        for line in list(self.lines):
            if match := _REFUSED_PATH.search(os.fsdecode(line).replace("\0", "")):
                named = match[1] or match[2] or match[3]
                path = os.path.join(path_rules.confinement.workspace, named)
                if match[3] and " " in named and "/" not in named and not os.path.lexists(path):
                    continue  # words, such as "could not create socket"
                is_write = any(phrase in line for phrase in _READ_ONLY_PHRASES)
                if refusal := _infer_refusal(os.path.realpath(path), path_rules, is_write, is_folder=b"mkdir" in line):
                    yield refusal


def _read_new_lines(log: FollowedLog) -> None:
    """Read a log up to its present end, skipping ahead if much is unread: the run could make it as long as it likes."""
    end = os.fstat(log.descriptor).st_size
    for start in range(max(log.offset, end - _MAX_UNREAD_BYTES), end, _CHUNK_BYTES):
        log.line_filter.add(os.pread(log.descriptor, min(_CHUNK_BYTES, end - start), start))
    log.offset = end


def _read_and_close(log: FollowedLog) -> None:
    try:
        _read_new_lines(log)
    finally:
        os.close(log.descriptor)


def _infer_refusal(path: str, path_rules: PathRules, is_write: bool, is_folder: bool) -> Refusal | None:
    """Return the refusal that explains an error at this path, or None if the grant is not the cause."""
    if path_rules.may_write(path) or is_cache(path) or is_within_any(path, KERNEL_FOLDERS):
        return None
    if not is_write and os.path.exists(path) and not path_rules.may_read(path):
        return (
            read_refusal(path_rules, path, incidental=is_commonly_probed(path, path_rules))
            if is_allowed_unconfined(path, os.R_OK)
            else None
        )
    if not is_allowed_unconfined(path if os.path.lexists(path) else os.path.dirname(path), os.W_OK):
        return None
    allow = suggest_write_path(path_rules, path, is_folder=is_folder)
    return Refusal("write", path, allow, False, is_cache_write(path, path_rules), path_rules.is_hidden_in_home(path))
