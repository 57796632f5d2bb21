"""Works out which file a trapped call names, and opens such a file without following any symlink."""

# ruff: noqa: E402
import sys

assert sys.platform == "linux"

import os
import struct
from functools import partial
from typing import NamedTuple

from remit.sandbox.linux.supervisor.call import ContinueInKernel, TrappedCall, proc_entry
from remit.sandbox.linux.supervisor.signatures import (
    AT_EMPTY_PATH,
    AT_FDCWD,
    FileOperation,
    PathArguments,
    SyscallSignature,
)
from remit.sandbox.policy.path_translation import FilesystemView
from remit.sandbox.policy.paths import is_within
from remit.sandbox.processes import libc

OWN_PROCESS = "/proc/self"
RESOLVE_NO_MAGICLINKS, _RESOLVE_NO_SYMLINKS, _RESOLVE_IN_ROOT = 2, 4, 0x10
_OPENAT2 = 437


class ResolvedPath(NamedTuple):
    """A path from a system call, made absolute and with its symlinks resolved."""

    run_path: str
    """The path as the run sees it."""
    host_path: str
    """Where the file really is. It differs only in the run's private /tmp and the like."""
    has_trailing_slash: bool = False
    """Whether the run wrote it with a `/` at the end, so that it must be a folder."""


class FileCall(NamedTuple):
    """A trapped file call, with its paths resolved."""

    call: TrappedCall
    signature: SyscallSignature
    flags: int
    target: ResolvedPath
    destination: ResolvedPath | None
    """The new name, for a rename or a hard link."""

    @property
    def mode(self) -> int:
        """The permission bits, for a call that creates a file or a folder."""
        return self.call.arguments[(self.signature.flags_index or self.signature.next_argument - 1) + 1] & 0o7777


def read_file_call(call: TrappedCall, signature: SyscallSignature, view: FilesystemView) -> FileCall:
    """Read a call's flags and resolve its paths.

    Raises ContinueInKernel if the call is malformed or names something with no path, such as a pipe. Raises
    PermissionError if the caller's memory cannot be read.
    """
    flags = signature.flags(call.arguments)
    may_be_empty = signature.operation is not FileOperation.OPEN and bool(flags & AT_EMPTY_PATH)
    try:
        target = _resolve_arguments(
            call, signature.target, view, follow=signature.follows_symlink(flags), may_be_empty=may_be_empty
        )
        destination = signature.destination and _resolve_arguments(
            call, signature.destination, view, follow=False, may_be_empty=False
        )
    except PermissionError:
        raise
    except OSError:
        raise ContinueInKernel from None
    return FileCall(call, signature, flags, target, destination)


def resolve_for_caller(
    call: TrappedCall, view: FilesystemView, path: str, folder: int = AT_FDCWD, *, follow: bool
) -> ResolvedPath | None:
    """Resolve a path as the caller would. Return None for a pipe, a deleted file or a loop of symlinks."""
    start = "/" if path.startswith("/") else _path_or_empty(os.readlink(f"/proc/{call.thread}/{proc_entry(folder)}"))
    run_path = start and view.resolve(path, start, follow=follow, read_link=partial(_read_link, call.thread, view))
    return ResolvedPath(run_path, view.host_path(run_path), path.endswith("/")) if run_path else None


def open_exactly(call: TrappedCall, path: str, flags: int = os.O_PATH, *, in_run_mounts: bool = False) -> int:
    """Open a path, failing if it leads through a symlink. The descriptor is closed once the call has been handled.

    With `in_run_mounts`, the path is looked up in the run's mount namespace and not the host's.
    """
    root = call.close_later(os.open(f"/proc/{call.thread}/root", os.O_PATH)) if in_run_mounts else AT_FDCWD
    resolve_flags = _RESOLVE_NO_SYMLINKS | (_RESOLVE_IN_ROOT if in_run_mounts else 0)
    return call.close_later(openat2(root, os.fsencode(path), flags | os.O_NOFOLLOW, resolve_flags))


def openat2(folder: int, path: bytes, flags: int, resolve_flags: int) -> int:
    """Call openat2(2), whose RESOLVE_* flags restrict how the path is resolved."""
    how = struct.pack("=3Q", flags | os.O_CLOEXEC, 0, resolve_flags)
    return libc.call("syscall", _OPENAT2, folder, path, how, len(how))


def _resolve_arguments(
    call: TrappedCall, indexes: PathArguments, view: FilesystemView, *, follow: bool, may_be_empty: bool
) -> ResolvedPath:
    folder = AT_FDCWD if indexes.folder is None else call.int_argument(indexes.folder)
    if indexes.path is None or (indexes.folder is not None and not call.arguments[indexes.path]):
        path = ""
    elif not (path := os.fsdecode(call.read_string(indexes.path))) and not may_be_empty:
        raise ContinueInKernel
    if not (target := resolve_for_caller(call, view, path, folder, follow=follow)):
        raise ContinueInKernel
    return target


def _read_link(thread: int, view: FilesystemView, run_path: str) -> str | None:
    """Read a symlink as the caller would. To us /proc/self is the runner, and the run may have its own process ids."""
    if not run_path.startswith("/proc/"):
        return view.read_link(run_path)
    if run_path in (OWN_PROCESS, "/proc/thread-self"):
        return None if run_path == OWN_PROCESS else OWN_PROCESS
    suffix = run_path.removeprefix(OWN_PROCESS) if is_within(run_path, OWN_PROCESS) else f"/root{run_path}"
    try:
        text = os.readlink(f"/proc/{thread}{suffix}")
    except OSError:
        return None
    return text if text.startswith("self/") else _path_or_empty(text)


def _path_or_empty(link: str) -> str:
    """Return the target of one of /proc's symlinks, or '' if that is not the path of an existing file."""
    return link if link.startswith("/") and not link.endswith(" (deleted)") else ""
