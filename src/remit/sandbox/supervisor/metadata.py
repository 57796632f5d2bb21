"""Changes of mode, owner, times, extended attributes and length, which only a write path may have."""

# ruff: noqa: E402
import sys

assert sys.platform == "linux"

import errno
import os
import struct
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from remit.model.descriptors import path_of
from remit.sandbox import libc
from remit.sandbox.paths import handle
from remit.sandbox.reach import Access
from remit.sandbox.ruleset import Ruleset
from remit.sandbox.supervisor.call import AT_EMPTY_PATH, AT_FDCWD, AT_SYMLINK_NOFOLLOW, Call, Handler, failure

_LARGEST_ATTRIBUTE = 64 * 1024

Change = Callable[[Call, int, str], None]
"""Takes the call, the index of its first argument after those that name the file, and a handle on the file."""


@dataclass(frozen=True)
class Target:
    """Which of a call's arguments name the file."""

    descriptor: int | None = None
    path: int | None = None
    flags: int | None = None
    follow: bool = True
    path_is_optional: bool = False

    def read(self, call: Call) -> tuple[int, bytes | None, bool]:
        """A descriptor, a path from it unless it is the file itself, and whether a last link is followed."""
        start = AT_FDCWD if self.descriptor is None else call.integer(self.descriptor)
        flags = 0 if self.flags is None else call.integer(self.flags)
        if self.path is None or (self.path_is_optional and not call.arguments[self.path]):
            if start < 0:
                raise failure(errno.EBADF)
            return start, None, False
        if not (path := call.text(self.path)) and flags & AT_EMPTY_PATH:
            return start, None, False
        return start, path, self.follow and not flags & AT_SYMLINK_NOFOLLOW

    def open(self, call: Call) -> int:
        start, path, follow = self.read(call)
        return call.file(start) if path is None else call.resolve(start, path, follow=follow)


def _handle(target: Target, change: Change, call: Call, ruleset: Ruleset) -> None:
    file = target.open(call)
    if ruleset.reach.access(path := path_of(file)) is Access.WRITE or _is_nameless(file, path):
        change(call, (target.path or 0) + 1, handle(file))
    elif path != os.devnull or change is not _set_times:  # scripts touch a log file that may be /dev/null
        raise failure(errno.EACCES)


def _is_nameless(file: int, path: str) -> bool:
    return path.startswith("pipe:") or (path.endswith(" (deleted)") and not os.fstat(file).st_nlink)


def _set_mode(call: Call, first: int, file: str) -> None:
    os.chmod(file, call.arguments[first] & 0o7777)


def _set_owner(call: Call, first: int, file: str) -> None:
    libc.call("chown", file.encode(), call.integer(first), call.integer(first + 1))


def _set_times(call: Call, first: int, file: str) -> None:
    libc.call("utimensat", AT_FDCWD, file.encode(), call.memory(first, 32) if call.arguments[first] else None, 0)


def _set_times_in_microseconds(call: Call, first: int, file: str) -> None:
    libc.call("utimes", file.encode(), call.memory(first, 32) if call.arguments[first] else None)


def _set_times_in_seconds(call: Call, first: int, file: str) -> None:
    os.utime(file, struct.unpack("=2q", call.memory(first, 16)) if call.arguments[first] else None)


def _set_attribute(call: Call, first: int, file: str) -> None:
    if (size := call.arguments[first + 2]) > _LARGEST_ATTRIBUTE:
        raise failure(errno.E2BIG)
    os.setxattr(file, call.text(first), call.memory(first + 1, size), call.integer(first + 3))


def _remove_attribute(call: Call, first: int, file: str) -> None:
    os.removexattr(file, call.text(first))


def _set_length(call: Call, first: int, file: str) -> None:
    libc.call("truncate", file.encode(), call.arguments[first])


_PATH, _LINK, _DESCRIPTOR = Target(path=0), Target(path=0, follow=False), Target(descriptor=0)
CALLS: dict[str, tuple[Target, Change]] = {
    "chmod": (_PATH, _set_mode),
    "fchmod": (_DESCRIPTOR, _set_mode),
    "fchmodat": (Target(0, 1), _set_mode),
    "chown": (_PATH, _set_owner),
    "lchown": (_LINK, _set_owner),
    "fchown": (_DESCRIPTOR, _set_owner),
    "fchownat": (Target(0, 1, flags=4), _set_owner),
    "utime": (_PATH, _set_times_in_seconds),
    "utimes": (_PATH, _set_times_in_microseconds),
    "futimesat": (Target(0, 1, path_is_optional=True), _set_times_in_microseconds),
    "utimensat": (Target(0, 1, flags=3, path_is_optional=True), _set_times),
    "setxattr": (_PATH, _set_attribute),
    "lsetxattr": (_LINK, _set_attribute),
    "fsetxattr": (_DESCRIPTOR, _set_attribute),
    "removexattr": (_PATH, _remove_attribute),
    "lremovexattr": (_LINK, _remove_attribute),
    "fremovexattr": (_DESCRIPTOR, _remove_attribute),
    "truncate": (_PATH, _set_length),
}
HANDLERS: dict[str, Handler] = {name: partial(_handle, *how) for name, how in CALLS.items()}
