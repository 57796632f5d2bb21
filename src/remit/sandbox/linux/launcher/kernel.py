"""The system calls that the launcher needs and `os` does not offer."""

# ruff: noqa: E402
import sys

assert sys.platform == "linux"

import ctypes
import errno
import os
import struct

from remit.sandbox.linux.launcher.plan import LISTENER
from remit.sandbox.processes import libc

NEW_LISTENER = 8
"""SECCOMP_FILTER_FLAG_NEW_LISTENER: loading the filter returns a descriptor that receives its trapped calls."""
CLONE_PARENT = 0x8000
READ_ONLY, NO_SETUID, NO_DEVICES, NO_PROGRAMS = 1, 2, 4, 8
"""Attributes of a mount. `mount` and `mount_setattr` give them the same values."""

_CLONE, _SECCOMP = {"x86_64": (56, 317), "aarch64": (220, 277)}[os.uname().machine]
_OPEN_TREE, _MOVE_MOUNT, _OPENAT2, _MOUNT_SETATTR, _ADD_RULE, _RESTRICT_SELF = 428, 429, 437, 442, 445, 446
_SIGCHLD, _AT_FDCWD, _AT_EMPTY_PATH, _AT_RECURSIVE = 17, -100, 0x1000, 0x8000
_OPEN_TREE_CLONE, _BOTH_BY_DESCRIPTOR, _RESOLVE_NO_SYMLINKS, _PATH_BENEATH = 1, 0x44, 4, 1
_SET_MODE_FILTER, _WAIT_KILLABLE, _INSTRUCTION_BYTES = 1, 32, 8


class _SeccompProgram(ctypes.Structure):
    _fields_ = (("length", ctypes.c_ushort), ("instructions", ctypes.c_char_p))


_pack_rule, _pack_attributes = struct.Struct("=Qi").pack, struct.Struct("=4Q").pack
_PATH_WITH_NO_SYMLINKS = struct.pack("=3Q", os.O_PATH | os.O_CLOEXEC, 0, _RESOLVE_NO_SYMLINKS)


def clone(flags: int) -> int:
    """Fork with these CLONE_* flags. The process must have only one thread."""
    return libc.syscall(_CLONE, flags | _SIGCHLD, 0, 0, 0, 0)


def open_without_symlinks(path: bytes) -> int:
    """Open a path with O_PATH. Raises OSError if any part of it is a symlink."""
    return libc.syscall(_OPENAT2, _AT_FDCWD, path, _PATH_WITH_NO_SYMLINKS, len(_PATH_WITH_NO_SYMLINKS))


def copy_mounts(descriptor: int) -> int:
    """Return a detached bind mount of an open file or folder, with the mounts below it."""
    return libc.syscall(_OPEN_TREE, descriptor, b"", _OPEN_TREE_CLONE | _AT_RECURSIVE | _AT_EMPTY_PATH | os.O_CLOEXEC)


def attach_mounts(detached: int, target: int) -> None:
    libc.syscall(_MOVE_MOUNT, detached, b"", target, b"", _BOTH_BY_DESCRIPTOR)


def change_mount(mount: bytes | int, add: int, remove: int = 0, *, recursive: bool = False) -> None:
    """Add and remove attributes of the mount at a path, or of a detached one."""
    descriptor, path = (mount, b"") if isinstance(mount, int) else (_AT_FDCWD, mount)
    attributes = _pack_attributes(add, remove, 0, 0)
    libc.syscall(_MOUNT_SETATTR, descriptor, path, _AT_EMPTY_PATH | _AT_RECURSIVE * recursive, attributes, 32)


def add_rule(ruleset: int, descriptor: int, rights: int) -> None:
    """Add the Landlock rule that gives these rights to an open file, or to all that is below an open folder."""
    # Not through `libc.syscall`, whose conversions cost as much as the call. A start under root makes 200 of these.
    if libc.library.syscall(_ADD_RULE, ruleset, _PATH_BENEATH, _pack_rule(rights, descriptor), 0) == -1:
        raise libc.last_error()


def apply_ruleset(ruleset: int) -> None:
    libc.syscall(_RESTRICT_SELF, ruleset, 0)


def load_filter(compiled: bytes, flags: int = 0) -> int:
    """Apply a seccomp filter to the calling thread and its future children."""
    program = _SeccompProgram(len(compiled) // _INSTRUCTION_BYTES, compiled)
    return libc.syscall(_SECCOMP, _SET_MODE_FILTER, flags, bytes(program))


def load_filter_with_listener(compiled: bytes) -> int:
    """Apply a seccomp filter, and return the listener: the descriptor on which a supervisor receives trapped calls."""
    # From Linux 5.19, the first flag lets only a fatal signal interrupt a call that is being handled.
    for flag in (_WAIT_KILLABLE, 0):
        try:
            return load_filter(compiled, NEW_LISTENER | flag)
        except OSError as error:
            if (number := error.errno or 0) != errno.EINVAL:
                break
    raise OSError(number, os.strerror(number), LISTENER)
