"""A table of the system calls that name a file: what each does, and which arguments hold its paths and flags."""

# ruff: noqa: E402
import sys

assert sys.platform == "linux"

import os
from collections.abc import Sequence
from enum import Enum, auto
from typing import NamedTuple

from remit.sandbox.linux.seccomp import key_by_syscall_number

AT_FDCWD = -100
AT_SYMLINK_NOFOLLOW, AT_REMOVEDIR, AT_SYMLINK_FOLLOW, AT_EMPTY_PATH = 0x100, 0x200, 0x400, 0x1000
WRITING_FLAGS = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC
EXCLUSIVE = os.O_CREAT | os.O_EXCL


class FileOperation(Enum):
    """What a system call does to the file that it names."""

    OPEN = auto()
    EXECUTE = auto()
    MAKE_FOLDER = auto()
    MAKE_NODE = auto()
    MAKE_SYMLINK = auto()
    REMOVE = auto()
    RENAME = auto()
    HARD_LINK = auto()
    CHANGE_METADATA = auto()
    """Changes the mode, owner, times, extended attributes or length."""
    CHDIR = auto()
    STAT = auto()
    ACCESS = auto()
    READ_LINK = auto()


class PathArguments(NamedTuple):
    """The indexes of the arguments that hold a folder's descriptor and a path. A call may lack either."""

    folder: int | None
    path: int | None


class SyscallSignature(NamedTuple):
    """The layout of one system call's arguments."""

    syscall: str
    operation: FileOperation
    target: PathArguments
    flags_index: int | None = None
    fixed_flags: int = 0
    """The flags that a call with no argument for them implies."""
    destination: PathArguments | None = None
    """The new name, for a rename or a hard link."""

    @property
    def next_argument(self) -> int:
        """The index of the first argument after those that name the target."""
        return (self.target.path or 0) + 1

    def flags(self, arguments: Sequence[int]) -> int:
        return self.fixed_flags if self.flags_index is None else arguments[self.flags_index] & 0xFFFFFFFF

    def follows_symlink(self, flags: int) -> bool:
        """Whether a symlink at the end of the target's path is followed."""
        if self.operation is FileOperation.OPEN:
            return not flags & os.O_NOFOLLOW and flags & EXCLUSIVE != EXCLUSIVE
        if self.operation is FileOperation.HARD_LINK:
            return bool(flags & AT_SYMLINK_FOLLOW)
        return self.operation in _FOLLOWING and not flags & AT_SYMLINK_NOFOLLOW


_FOLLOWING = (
    FileOperation.EXECUTE,
    FileOperation.CHANGE_METADATA,
    FileOperation.CHDIR,
    FileOperation.STAT,
    FileOperation.ACCESS,
)
_PATH, _AT, _DESCRIPTOR = PathArguments(None, 0), PathArguments(0, 1), PathArguments(0, None)
SIGNATURES = (
    SyscallSignature("open", FileOperation.OPEN, _PATH, 1),
    SyscallSignature("openat", FileOperation.OPEN, _AT, 2),
    SyscallSignature("creat", FileOperation.OPEN, _PATH, fixed_flags=os.O_CREAT | os.O_WRONLY | os.O_TRUNC),
    SyscallSignature("execve", FileOperation.EXECUTE, _PATH),
    SyscallSignature("execveat", FileOperation.EXECUTE, _AT, 4),
    SyscallSignature("mkdir", FileOperation.MAKE_FOLDER, _PATH),
    SyscallSignature("mkdirat", FileOperation.MAKE_FOLDER, _AT),
    SyscallSignature("mknod", FileOperation.MAKE_NODE, _PATH),
    SyscallSignature("mknodat", FileOperation.MAKE_NODE, _AT),
    SyscallSignature("symlink", FileOperation.MAKE_SYMLINK, PathArguments(None, 1)),
    SyscallSignature("symlinkat", FileOperation.MAKE_SYMLINK, PathArguments(1, 2)),
    SyscallSignature("rmdir", FileOperation.REMOVE, _PATH, fixed_flags=AT_REMOVEDIR),
    SyscallSignature("unlink", FileOperation.REMOVE, _PATH),
    SyscallSignature("unlinkat", FileOperation.REMOVE, _AT, 2),
    SyscallSignature("rename", FileOperation.RENAME, _PATH, destination=PathArguments(None, 1)),
    SyscallSignature("renameat", FileOperation.RENAME, _AT, destination=PathArguments(2, 3)),
    SyscallSignature("renameat2", FileOperation.RENAME, _AT, 4, destination=PathArguments(2, 3)),
    SyscallSignature("link", FileOperation.HARD_LINK, _PATH, destination=PathArguments(None, 1)),
    SyscallSignature("linkat", FileOperation.HARD_LINK, _AT, 4, destination=PathArguments(2, 3)),
    *(
        SyscallSignature(call, FileOperation.CHANGE_METADATA, _PATH)
        for call in ("chmod", "chown", "utime", "utimes", "setxattr", "removexattr", "truncate")
    ),
    *(
        SyscallSignature(call, FileOperation.CHANGE_METADATA, _PATH, fixed_flags=AT_SYMLINK_NOFOLLOW)
        for call in ("lchown", "lsetxattr", "lremovexattr")
    ),
    *(
        SyscallSignature(call, FileOperation.CHANGE_METADATA, _DESCRIPTOR)
        for call in ("fchmod", "fchown", "fsetxattr", "fremovexattr")
    ),
    SyscallSignature("fchmodat", FileOperation.CHANGE_METADATA, _AT),
    SyscallSignature("futimesat", FileOperation.CHANGE_METADATA, _AT),
    SyscallSignature("fchownat", FileOperation.CHANGE_METADATA, _AT, 4),
    SyscallSignature("utimensat", FileOperation.CHANGE_METADATA, _AT, 3),
    SyscallSignature("chdir", FileOperation.CHDIR, _PATH),
    SyscallSignature("fchdir", FileOperation.CHDIR, _DESCRIPTOR),
    SyscallSignature("stat", FileOperation.STAT, _PATH),
    SyscallSignature("lstat", FileOperation.STAT, _PATH, fixed_flags=AT_SYMLINK_NOFOLLOW),
    SyscallSignature("newfstatat", FileOperation.STAT, _AT, 3),
    SyscallSignature("statx", FileOperation.STAT, _AT, 2),
    SyscallSignature("access", FileOperation.ACCESS, _PATH),
    SyscallSignature("faccessat", FileOperation.ACCESS, _AT),
    SyscallSignature("faccessat2", FileOperation.ACCESS, _AT, 3),
    SyscallSignature("readlink", FileOperation.READ_LINK, _PATH),
    SyscallSignature("readlinkat", FileOperation.READ_LINK, _AT),
)
SIGNATURES_BY_NUMBER = key_by_syscall_number({signature.syscall: signature for signature in SIGNATURES})
