"""Translates a trapped file call into the writes that it would make, for the access recorder.

A run could swap a path after it has been read here. So this serves only to explain refusals and to journal changes, and
the sandbox does the enforcing.
"""

# ruff: noqa: E402
import sys

assert sys.platform == "linux"

import os
import re

from remit.sandbox.access_recorder import Write, WriteKind
from remit.sandbox.linux.supervisor.resolve_path import FileCall
from remit.sandbox.linux.supervisor.signatures import EXCLUSIVE, WRITING_FLAGS, FileOperation, SyscallSignature

_RENAME_NOREPLACE, _RENAME_EXCHANGE = 1, 2
# An access list, which is an extended attribute, sets the mode too.
_METADATA_WRITE_KINDS = dict.fromkeys(("chmod", "fchmod", "fchmodat", "setxattr", "fsetxattr"), WriteKind.CHANGE) | {
    "truncate": WriteKind.OVERWRITE
}
_RANDOM_NAME = re.compile(r"(?:^|[._-]|tmp|temp|sed)[A-Za-z0-9_]{6,}(?:\.\w{1,8})?$|[0-9A-Z].{0,7}(?:\.\w{1,8})?$")


def metadata_write_kind(signature: SyscallSignature) -> WriteKind:
    """Return the kind of write that a call such as `chmod`, `utime` or `truncate` makes."""
    return _METADATA_WRITE_KINDS.get(signature.syscall, WriteKind.TOUCH)


def describe_writes(file_call: FileCall) -> list[Write]:
    """Return the writes that the call would make. A call that only reads has none."""
    _, signature, flags, target, destination = file_call
    path = target.host_path
    match signature.operation:
        case FileOperation.OPEN:
            return _describe_open(file_call) if flags & WRITING_FLAGS and not flags & os.O_PATH else []
        case FileOperation.MAKE_FOLDER:
            return [Write(WriteKind.MAKE_FOLDER, path, has_random_name=_has_random_name(path, file_call.mode == 0o700))]
        case FileOperation.MAKE_NODE | FileOperation.MAKE_SYMLINK:
            return [Write(WriteKind.CREATE, path, is_symlink=signature.operation is FileOperation.MAKE_SYMLINK)]
        case FileOperation.REMOVE:
            return [Write(WriteKind.REMOVE, path)]
        case FileOperation.CHANGE_METADATA:
            return [Write(metadata_write_kind(signature), path)]
        case FileOperation.HARD_LINK if destination:
            return [Write(WriteKind.LINK, path), Write(WriteKind.CREATE, destination.host_path)]
        case FileOperation.RENAME if destination and destination.host_path != path:
            if flags & _RENAME_NOREPLACE and os.path.lexists(destination.host_path):
                return []
            kind = WriteKind.SWAP if flags & _RENAME_EXCHANGE else WriteKind.MOVE
            return [Write(kind, path, destination.host_path, is_symlink=os.path.islink(path))]
    return []


def _describe_open(file_call: FileCall) -> list[Write]:
    path, flags = file_call.target.host_path, file_call.flags
    if flags & os.O_TMPFILE == os.O_TMPFILE:
        return [Write(WriteKind.TOUCH, path)]
    if not os.path.lexists(path):
        is_like_mkstemp = flags & (EXCLUSIVE | os.O_ACCMODE) == EXCLUSIVE | os.O_RDWR and file_call.mode == 0o600
        return (
            [Write(WriteKind.CREATE, path, has_random_name=_has_random_name(path, is_like_mkstemp))]
            if flags & os.O_CREAT
            else []
        )
    if flags & EXCLUSIVE == EXCLUSIVE or os.path.isdir(path) or not flags & (os.O_ACCMODE | os.O_TRUNC):
        return []
    if flags & os.O_APPEND and not flags & os.O_TRUNC:
        return [Write(WriteKind.CHANGE, path)]
    return [
        Write(
            WriteKind.OPEN_READ_WRITE if flags & (os.O_ACCMODE | os.O_TRUNC) == os.O_RDWR else WriteKind.OVERWRITE, path
        )
    ]


def _has_random_name(path: str, is_created_like_temp: bool) -> bool:
    """Whether the path seems to be a temporary file or folder with a random name."""
    return is_created_like_temp and bool(_RANDOM_NAME.search(os.path.basename(path)))
