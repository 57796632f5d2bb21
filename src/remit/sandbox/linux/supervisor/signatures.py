"""The system calls that name a file: what each does, and which of its arguments hold the name and the flags."""

# ruff: noqa: E402
import sys

assert sys.platform == "linux"

import os
from collections.abc import Sequence
from enum import Enum, auto
from typing import NamedTuple

from remit.sandbox.linux.seccomp import by_number

AT_FDCWD = -100
AT_SYMLINK_NOFOLLOW, AT_REMOVEDIR, AT_SYMLINK_FOLLOW, AT_EMPTY_PATH = 0x100, 0x200, 0x400, 0x1000
WRITING_FLAGS = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC
EXCLUSIVE = os.O_CREAT | os.O_EXCL


class Operation(Enum):
    OPEN = auto()
    EXECUTE = auto()
    MAKE_FOLDER = auto()
    MAKE_NODE = auto()
    MAKE_LINK = auto()
    REMOVE = auto()
    RENAME = auto()
    HARD_LINK = auto()
    CHANGE = auto()
    """Of mode, owner, times, extended attributes or length."""
    ENTER = auto()
    STAT = auto()
    ACCESS = auto()
    READ_LINK = auto()


class Name(NamedTuple):
    """The indexes of the arguments that hold a folder's descriptor and a path. A call may lack either."""

    folder: int | None
    path: int | None


class Signature(NamedTuple):
    call: str
    operation: Operation
    name: Name
    flags_at: int | None = None
    fixed_flags: int = 0
    second: Name | None = None
    """The new name, for a rename or a hard link."""

    @property
    def next_argument(self) -> int:
        """The index of the first argument after the name."""
        return (self.name.path or 0) + 1

    def flags(self, arguments: Sequence[int]) -> int:
        return self.fixed_flags if self.flags_at is None else arguments[self.flags_at] & 0xFFFFFFFF

    def follows(self, flags: int) -> bool:
        """Whether a link at the end of the name is followed."""
        if self.operation is Operation.OPEN:
            return not flags & os.O_NOFOLLOW and flags & EXCLUSIVE != EXCLUSIVE
        if self.operation is Operation.HARD_LINK:
            return bool(flags & AT_SYMLINK_FOLLOW)
        return self.operation in _FOLLOWING and not flags & AT_SYMLINK_NOFOLLOW


_FOLLOWING = (Operation.EXECUTE, Operation.CHANGE, Operation.ENTER, Operation.STAT, Operation.ACCESS)
_PATH, _AT, _DESCRIPTOR = Name(None, 0), Name(0, 1), Name(0, None)
SIGNATURES = (
    Signature("open", Operation.OPEN, _PATH, 1),
    Signature("openat", Operation.OPEN, _AT, 2),
    Signature("creat", Operation.OPEN, _PATH, fixed_flags=os.O_CREAT | os.O_WRONLY | os.O_TRUNC),
    Signature("execve", Operation.EXECUTE, _PATH),
    Signature("execveat", Operation.EXECUTE, _AT, 4),
    Signature("mkdir", Operation.MAKE_FOLDER, _PATH),
    Signature("mkdirat", Operation.MAKE_FOLDER, _AT),
    Signature("mknod", Operation.MAKE_NODE, _PATH),
    Signature("mknodat", Operation.MAKE_NODE, _AT),
    Signature("symlink", Operation.MAKE_LINK, Name(None, 1)),
    Signature("symlinkat", Operation.MAKE_LINK, Name(1, 2)),
    Signature("rmdir", Operation.REMOVE, _PATH, fixed_flags=AT_REMOVEDIR),
    Signature("unlink", Operation.REMOVE, _PATH),
    Signature("unlinkat", Operation.REMOVE, _AT, 2),
    Signature("rename", Operation.RENAME, _PATH, second=Name(None, 1)),
    Signature("renameat", Operation.RENAME, _AT, second=Name(2, 3)),
    Signature("renameat2", Operation.RENAME, _AT, 4, second=Name(2, 3)),
    Signature("link", Operation.HARD_LINK, _PATH, second=Name(None, 1)),
    Signature("linkat", Operation.HARD_LINK, _AT, 4, second=Name(2, 3)),
    *(
        Signature(call, Operation.CHANGE, _PATH)
        for call in ("chmod", "chown", "utime", "utimes", "setxattr", "removexattr", "truncate")
    ),
    *(
        Signature(call, Operation.CHANGE, _PATH, fixed_flags=AT_SYMLINK_NOFOLLOW)
        for call in ("lchown", "lsetxattr", "lremovexattr")
    ),
    *(Signature(call, Operation.CHANGE, _DESCRIPTOR) for call in ("fchmod", "fchown", "fsetxattr", "fremovexattr")),
    Signature("fchmodat", Operation.CHANGE, _AT),
    Signature("futimesat", Operation.CHANGE, _AT),
    Signature("fchownat", Operation.CHANGE, _AT, 4),
    Signature("utimensat", Operation.CHANGE, _AT, 3),
    Signature("chdir", Operation.ENTER, _PATH),
    Signature("fchdir", Operation.ENTER, _DESCRIPTOR),
    Signature("stat", Operation.STAT, _PATH),
    Signature("lstat", Operation.STAT, _PATH, fixed_flags=AT_SYMLINK_NOFOLLOW),
    Signature("newfstatat", Operation.STAT, _AT, 3),
    Signature("statx", Operation.STAT, _AT, 2),
    Signature("access", Operation.ACCESS, _PATH),
    Signature("faccessat", Operation.ACCESS, _AT),
    Signature("faccessat2", Operation.ACCESS, _AT, 3),
    Signature("readlink", Operation.READ_LINK, _PATH),
    Signature("readlinkat", Operation.READ_LINK, _AT),
)
BY_NUMBER = by_number({each.call: each for each in SIGNATURES})
