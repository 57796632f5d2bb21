"""Emulates changes to a file's mode, owner, times, extended attributes and length, which only write paths allow.

Landlock does not check most of these calls. Under bubblewrap the read-only mounts do; without it, this module does.
"""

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

from remit.sandbox.linux.supervisor.call import TrappedCall, os_error, proc_entry
from remit.sandbox.linux.supervisor.proc_cache import ProcCache
from remit.sandbox.linux.supervisor.resolve_path import RESOLVE_NO_MAGICLINKS, openat2
from remit.sandbox.linux.supervisor.signatures import AT_EMPTY_PATH, AT_FDCWD, SyscallSignature
from remit.sandbox.policy.path_rules import Access, PathRules
from remit.sandbox.policy.paths import proc_fd_path
from remit.sandbox.processes import libc

_MAX_ATTRIBUTE_BYTES = 64 * 1024
_DESCRIPTOR_PATH = re.compile(rb"(?:/proc/(?:self|thread-self)|/dev)/fd/(\d{1,9})(?:/+(.*))?", re.DOTALL)
_STANDARD_STREAMS = {b"/dev/stdin": b"/dev/fd/0", b"/dev/stdout": b"/dev/fd/1", b"/dev/stderr": b"/dev/fd/2"}


class MetadataEmulator:
    """Checks and makes these calls for a run that has no read-only mounts, on the file that the kernel would find."""

    def __init__(self, path_rules: PathRules, proc_cache: ProcCache) -> None:
        self._path_rules, self._proc_cache = path_rules, proc_cache
        self._is_writable = lru_cache(maxsize=4096)(self._is_writable_throughout)
        self._mixed_folders = {
            os.path.dirname(path) for path in (*path_rules.boundaries, *path_rules.write_patterns)
        } | {*path_rules.homes}
        """The folders whose entries may differ in access."""

    def change_if_allowed(self, call: TrappedCall, signature: SyscallSignature) -> bool:
        """Make the change if the grant allows it, and return whether the call has succeeded."""
        if self._change_open_file(call, signature):
            return True
        file, is_descriptor = _open_target(call, signature)
        path = os.readlink(proc_fd_path(file))
        is_allowed = self._is_writable(path.rpartition("/")[0]) or self._path_rules.access(path) is Access.WRITE
        if is_allowed or (is_descriptor and _is_anonymous(file, path)):
            apply_change(call, signature, file)
            return True
        # Scripts `touch` their log file, which may be /dev/null.
        return path == os.devnull and _EMULATORS[signature.syscall] is _set_times

    def _change_open_file(self, call: TrappedCall, signature: SyscallSignature) -> bool:
        """Handle the usual case at a third of the cost: a descriptor that Landlock let the run open for writing."""
        folder_index, path_index = signature.target
        if folder_index is None or not (
            path_index is None or (signature.syscall == "utimensat" and not call.arguments[path_index])
        ):
            return False
        if (file := self._proc_cache.duplicate(call.thread, call.int_argument(folder_index))) is None:
            return False
        call.close_later(file)
        is_written = fcntl.fcntl(file, fcntl.F_GETFL) & os.O_ACCMODE in (os.O_WRONLY, os.O_RDWR)
        if is_allowed := is_written and stat.S_ISREG(os.fstat(file).st_mode):
            _EMULATORS[signature.syscall](call, signature.next_argument, file)
        return is_allowed

    def _is_writable_throughout(self, folder: str) -> bool:
        return (
            folder.startswith("/")
            and folder not in self._mixed_folders
            and self._path_rules.access(folder) is Access.WRITE
        )


def apply_change(call: TrappedCall, signature: SyscallSignature, file: int) -> None:
    """Make the call's change to the file behind one of our descriptors, with no check."""
    _EMULATORS[signature.syscall](call, signature.next_argument, proc_fd_path(file))


def _open_target(call: TrappedCall, signature: SyscallSignature) -> tuple[int, bool]:
    """Open the call's file with O_PATH. Also return whether the run named it by a descriptor."""
    (folder_index, path_index), flags = signature.target, signature.flags(call.arguments)
    folder = AT_FDCWD if folder_index is None else call.int_argument(folder_index)
    if path_index is None or (signature.syscall in ("utimensat", "futimesat") and not call.arguments[path_index]):
        if folder < 0:
            raise os_error(errno.EBADF)
        return call.open_descriptor(folder), True
    if not (path := call.read_string(path_index)):
        if not flags & AT_EMPTY_PATH:
            raise os_error(errno.ENOENT)
        return call.open_descriptor(folder), True
    follow = signature.follows_symlink(flags)
    # To the supervisor /proc/self is the runner, so a path that starts there is translated.
    descriptor_path = path[:1] == b"/" and _DESCRIPTOR_PATH.fullmatch(_STANDARD_STREAMS.get(path, path))
    if descriptor_path and (follow or descriptor_path[2]):
        if not (path := descriptor_path[2]):
            return call.open_descriptor(int(descriptor_path[1])), True
        folder = int(descriptor_path[1])
    if not follow and b"/" not in path:  # the usual case, with no link to follow and a call fewer
        via_proc = b"/proc/%d/%s/%s" % (call.thread, proc_entry(folder).encode(), path)
        return call.close_later(os.open(via_proc, os.O_PATH | os.O_NOFOLLOW)), False
    start = AT_FDCWD if path.startswith(b"/") else call.open_descriptor(folder)
    # One of /proc's links further on would lead to a file of the runner's, or into another namespace.
    flags = os.O_PATH | (0 if follow else os.O_NOFOLLOW)
    return call.close_later(openat2(start, path, flags, RESOLVE_NO_MAGICLINKS)), False


def _is_anonymous(file: int, path: str) -> bool:
    """Whether the file has no name in any folder: a pipe, a socket or a deleted file."""
    return path.startswith(("pipe:", "socket:")) or (path.endswith(" (deleted)") and not os.fstat(file).st_nlink)


def _set_mode(call: TrappedCall, index: int, file: str | int) -> None:
    os.chmod(file, call.arguments[index] & 0o7777)


def _set_owner(call: TrappedCall, index: int, file: str | int) -> None:
    owner, group = call.int_argument(index), call.int_argument(index + 1)
    os.chown(file, owner if owner == -1 else owner & 0xFFFFFFFF, group if group == -1 else group & 0xFFFFFFFF)


def _set_times(call: TrappedCall, index: int, file: str | int) -> None:
    times = call.read_buffer(index, 32) if call.arguments[index] else None
    if isinstance(file, int):
        failed = libc.library.futimens(file, times)
    else:
        failed = libc.library.utimensat(AT_FDCWD, file.encode(), times, 0)
    if failed:
        raise os_error(ctypes.get_errno())


def _set_times_in_microseconds(call: TrappedCall, index: int, file: str | int) -> None:
    libc.call("utimes", str(file).encode(), call.read_buffer(index, 32) if call.arguments[index] else None)


def _set_times_in_seconds(call: TrappedCall, index: int, file: str | int) -> None:
    os.utime(file, struct.unpack("=2q", call.read_buffer(index, 16)) if call.arguments[index] else None)


def _set_attribute(call: TrappedCall, index: int, file: str | int) -> None:
    if (size := call.arguments[index + 2]) > _MAX_ATTRIBUTE_BYTES:
        raise os_error(errno.E2BIG)
    os.setxattr(file, call.read_string(index), call.read_buffer(index + 1, size), call.int_argument(index + 3))


def _remove_attribute(call: TrappedCall, index: int, file: str | int) -> None:
    os.removexattr(file, call.read_string(index))


def _set_length(call: TrappedCall, index: int, file: str | int) -> None:
    libc.call("truncate", str(file).encode(), call.arguments[index])


_EMULATORS: dict[str, Callable[[TrappedCall, int, str | int], None]] = {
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
