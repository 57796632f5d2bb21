"""Changes of mode, owner, times, extended attributes and length, which only a write path may have."""

# ruff: noqa: E402
import sys

assert sys.platform == "linux"

import ctypes
import errno
import fcntl
import os
import re
import stat
import struct
from collections.abc import Callable
from functools import lru_cache

from remit.sandbox.linux.supervisor.call import Call, failure, proc_entry
from remit.sandbox.linux.supervisor.callers import Callers
from remit.sandbox.linux.supervisor.resolve_path import NO_MAGIC_LINKS, open_restricted
from remit.sandbox.linux.supervisor.signatures import AT_EMPTY_PATH, AT_FDCWD, Signature
from remit.sandbox.policy.path_rules import Access, PathRules
from remit.sandbox.policy.paths import handle
from remit.sandbox.processes import libc

_LARGEST_ATTRIBUTE = 64 * 1024
_OWN_FILE = re.compile(rb"(?:/proc/(?:self|thread-self)|/dev)/fd/(\d{1,9})(?:/+(.*))?", re.DOTALL)
_STANDARD_STREAMS = {b"/dev/stdin": b"/dev/fd/0", b"/dev/stdout": b"/dev/fd/1", b"/dev/stderr": b"/dev/fd/2"}


class Changer:
    """Makes these calls for a run that has no read-only mounts, on the file as the kernel finds it."""

    def __init__(self, reach: PathRules, callers: Callers) -> None:
        self._reach, self._callers = reach, callers
        self._is_writable = lru_cache(maxsize=4096)(self._is_writable_throughout)
        self._holders = {os.path.dirname(path) for path in (*reach.edges, *reach.patterns)} | {*reach.homes}

    def change_if_allowed(self, call: Call, signature: Signature) -> bool:
        if self._change_open_file(call, signature):
            return True
        file, is_descriptor = _open_target(call, signature)
        path = os.readlink(handle(file))
        is_allowed = self._is_writable(path.rpartition("/")[0]) or self._reach.access(path) is Access.WRITE
        if is_allowed or (is_descriptor and _is_nameless(file, path)):
            change(call, signature, file)
            return True
        return path == os.devnull and _CHANGES[signature.call] is _set_times  # scripts touch a log that may be that

    def _change_open_file(self, call: Call, signature: Signature) -> bool:
        """The usual case, at a third of the cost: a file that the run has open for writing, as the rules allowed."""
        folder_at, path_at = signature.name
        if folder_at is None or not (
            path_at is None or (signature.call == "utimensat" and not call.arguments[path_at])
        ):
            return False
        if (file := self._callers.duplicate(call.thread, call.integer(folder_at))) is None:
            return False
        call.keep(file)
        is_written = fcntl.fcntl(file, fcntl.F_GETFL) & os.O_ACCMODE in (os.O_WRONLY, os.O_RDWR)
        if is_allowed := is_written and stat.S_ISREG(os.fstat(file).st_mode):
            _CHANGES[signature.call](call, signature.next_argument, file)
        return is_allowed

    def _is_writable_throughout(self, folder: str) -> bool:
        return folder.startswith("/") and folder not in self._holders and self._reach.access(folder) is Access.WRITE


def change(call: Call, signature: Signature, file: int) -> None:
    _CHANGES[signature.call](call, signature.next_argument, handle(file))


def _open_target(call: Call, signature: Signature) -> tuple[int, bool]:
    """An O_PATH descriptor, and whether the run named the file by a descriptor of its own."""
    (folder_at, path_at), flags = signature.name, signature.flags(call.arguments)
    folder = AT_FDCWD if folder_at is None else call.integer(folder_at)
    if path_at is None or (signature.call in ("utimensat", "futimesat") and not call.arguments[path_at]):
        if folder < 0:
            raise failure(errno.EBADF)
        return call.file(folder), True
    if not (path := call.text(path_at)):
        if not flags & AT_EMPTY_PATH:
            raise failure(errno.ENOENT)
        return call.file(folder), True
    follow = signature.follows(flags)
    # Here /proc/self is the runner, so such a start is translated.
    own = path[:1] == b"/" and _OWN_FILE.fullmatch(_STANDARD_STREAMS.get(path, path))
    if own and (follow or own[2]):
        if not (path := own[2]):
            return call.file(int(own[1])), True
        folder = int(own[1])
    if not follow and b"/" not in path:  # the usual case, with no link to follow and a call fewer
        beside = b"/proc/%d/%s/%s" % (call.thread, proc_entry(folder).encode(), path)
        return call.keep(os.open(beside, os.O_PATH | os.O_NOFOLLOW)), False
    start = AT_FDCWD if path.startswith(b"/") else call.file(folder)
    # One of /proc's links further on would lead to a file of the runner's, or into another namespace.
    flags = os.O_PATH | (0 if follow else os.O_NOFOLLOW)
    return call.keep(open_restricted(start, path, flags, NO_MAGIC_LINKS)), False


def _is_nameless(file: int, path: str) -> bool:
    return path.startswith(("pipe:", "socket:")) or (path.endswith(" (deleted)") and not os.fstat(file).st_nlink)


def _set_mode(call: Call, first: int, file: str | int) -> None:
    os.chmod(file, call.arguments[first] & 0o7777)


def _set_owner(call: Call, first: int, file: str | int) -> None:
    owner, group = call.integer(first), call.integer(first + 1)
    os.chown(file, owner if owner == -1 else owner & 0xFFFFFFFF, group if group == -1 else group & 0xFFFFFFFF)


def _set_times(call: Call, first: int, file: str | int) -> None:
    times = call.memory(first, 32) if call.arguments[first] else None
    if isinstance(file, int):
        failed = libc.library.futimens(file, times)
    else:
        failed = libc.library.utimensat(AT_FDCWD, file.encode(), times, 0)
    if failed:
        raise failure(ctypes.get_errno())


def _set_times_in_microseconds(call: Call, first: int, file: str | int) -> None:
    libc.call("utimes", str(file).encode(), call.memory(first, 32) if call.arguments[first] else None)


def _set_times_in_seconds(call: Call, first: int, file: str | int) -> None:
    os.utime(file, struct.unpack("=2q", call.memory(first, 16)) if call.arguments[first] else None)


def _set_attribute(call: Call, first: int, file: str | int) -> None:
    if (size := call.arguments[first + 2]) > _LARGEST_ATTRIBUTE:
        raise failure(errno.E2BIG)
    os.setxattr(file, call.text(first), call.memory(first + 1, size), call.integer(first + 3))


def _remove_attribute(call: Call, first: int, file: str | int) -> None:
    os.removexattr(file, call.text(first))


def _set_length(call: Call, first: int, file: str | int) -> None:
    libc.call("truncate", str(file).encode(), call.arguments[first])


_CHANGES: dict[str, Callable[[Call, int, str | int], None]] = {
    **dict.fromkeys(("chmod", "fchmod", "fchmodat"), _set_mode),
    **dict.fromkeys(("chown", "lchown", "fchown", "fchownat"), _set_owner),
    "utime": _set_times_in_seconds,
    **dict.fromkeys(("utimes", "futimesat"), _set_times_in_microseconds),
    "utimensat": _set_times,
    **dict.fromkeys(("setxattr", "lsetxattr", "fsetxattr"), _set_attribute),
    **dict.fromkeys(("removexattr", "lremovexattr", "fremovexattr"), _remove_attribute),
    "truncate": _set_length,
}
"""Each takes the call, the index of its first argument after those that name the file, and the file."""
