"""Emulates the file calls that the grant allows, but that Landlock's rules or the mounts would refuse.

Nothing is refused here. Unless a call is clearly both allowed and in need of help, it continues in the kernel. Each
call is made on exactly the path that was checked, with no symlink followed.
"""

# ruff: noqa: E402
import sys

assert sys.platform == "linux"

import ctypes
import errno
import os
import re
import stat
from collections.abc import Collection
from contextlib import suppress

from remit.sandbox.access_recorder import AccessRecorder
from remit.sandbox.linux.ruleset import RENAME_ABI, LandlockRuleset
from remit.sandbox.linux.seccomp import syscall_number
from remit.sandbox.linux.supervisor import metadata
from remit.sandbox.linux.supervisor.call import CallResult, ContinueInKernel, DescriptorResult, TrappedCall, os_error
from remit.sandbox.linux.supervisor.named_pipes import open_pipe
from remit.sandbox.linux.supervisor.resolve_path import FileCall, ResolvedPath, open_exactly
from remit.sandbox.linux.supervisor.signatures import (
    AT_EMPTY_PATH,
    AT_FDCWD,
    AT_SYMLINK_FOLLOW,
    EXCLUSIVE,
    FileOperation,
)
from remit.sandbox.linux.supervisor.traps import ASSIST_FILES, ASSIST_LISTINGS, ASSIST_RENAMES
from remit.sandbox.policy.incidental import is_archiver_traversal
from remit.sandbox.policy.path_rules import Access
from remit.sandbox.policy.paths import is_within_any, parents, proc_fd_path
from remit.sandbox.processes import libc

_RENAMEAT2, _NEWFSTATAT, _STATX = map(syscall_number, ("renameat2", "newfstatat", "statx"))
_STAT_BYTES, _STATX_BYTES = 144 if os.uname().machine == "x86_64" else 128, 256


class FileEmulator:
    """Makes file calls on a run's behalf, and notes which groups of calls needed that, so that later runs trap them."""

    def __init__(self, ruleset: LandlockRuleset, recorder: AccessRecorder, mounts: Collection[str]) -> None:
        self._ruleset, self._path_rules, self._view = ruleset, ruleset.path_rules, ruleset.path_rules.view
        self._emulated_groups, self._mounts = recorder.traps.assists, mounts
        self._may_replace_symlinks = not recorder.journal
        self._unmounted = {entry for entry in self._view.host_entries if entry not in mounts}
        """The host's entries in the run's private /tmp that have no mount, being missing or removed."""

    def emulate(self, file_call: FileCall) -> CallResult:
        """Make the call and return its result, or raise ContinueInKernel."""
        call, signature, flags, target, destination = file_call
        if signature.operation in (FileOperation.REMOVE, FileOperation.RENAME) and self._would_seem_read_only(target):
            self._emulated_groups.add(ASSIST_FILES)
            raise os_error(errno.ENOENT)
        match signature.operation:
            case FileOperation.OPEN:
                return self._open(file_call)
            case FileOperation.MAKE_FOLDER:
                folder, name = self._open_entry_to_emulate(call, target)
                os.mkdir(name, file_call.mode & ~call.umask(), dir_fd=folder)
            case FileOperation.MAKE_NODE if stat.S_ISFIFO(call.arguments[signature.next_argument]):
                folder, name = self._open_entry_to_emulate(call, target)
                os.mkfifo(name, file_call.mode & ~call.umask(), dir_fd=folder)
            case FileOperation.MAKE_SYMLINK if not self._path_rules.is_granted_by_name(target.host_path):
                folder, name = self._open_entry_to_emulate(call, target)
                if os.path.islink(target.host_path) and self._may_replace_symlinks and _is_forced_ln(call):
                    os.unlink(name, dir_fd=folder)  # or `ln -f` would use a temporary name, which is not granted
                os.symlink(call.read_string(0), name, dir_fd=folder)
            case FileOperation.REMOVE:
                libc.call("unlinkat", *self._open_entry_to_emulate(call, target), flags)
                self.unmount(target)
            case FileOperation.RENAME | FileOperation.HARD_LINK if destination:
                self._rename_or_link(file_call, destination)
            case FileOperation.CHANGE_METADATA if self._needs_emulation(target, Access.WRITE):
                metadata.apply_change(call, signature, open_exactly(call, target.host_path))
                self._emulated_groups.add(ASSIST_FILES)
            case FileOperation.STAT | FileOperation.ACCESS | FileOperation.READ_LINK:
                return self._inspect(file_call)
            case _:
                raise ContinueInKernel
        return None

    def _would_seem_read_only(self, target: ResolvedPath) -> bool:
        """Whether a read-only mount would answer EROFS for a missing file, where programs expect ENOENT."""
        return self._ruleset.has_mounts and not os.path.lexists(target.host_path) and self._kernel_refuses_entry(target)

    def _is_outside_mounts(self, target: ResolvedPath) -> bool:
        """Whether the run's mounts lack the file, or have another in its place."""
        is_unmounted = target.run_path in self._unmounted and self._path_rules.is_granted_by_name(target.host_path)
        return is_unmounted or self._view.is_redirected(target.run_path)

    def _needs_emulation(self, target: ResolvedPath, needed: Access) -> bool:
        """Whether the grant allows this access to the file, and the kernel would not."""
        kernel_refuses = self._is_outside_mounts(target) or self._ruleset.access(target.run_path) < needed
        return kernel_refuses and needed <= self._path_rules.access(target.host_path)

    def _kernel_refuses_entry(self, target: ResolvedPath) -> bool:
        """Whether the kernel would not let the run create or remove this name, or would do it in the wrong folder."""
        is_elsewhere = target.run_path in self._view.host_entries or self._view.is_redirected(target.run_path)
        return is_elsewhere or self._ruleset.access(os.path.dirname(target.run_path)) < Access.WRITE

    def _open_entry_to_emulate(self, call: TrappedCall, target: ResolvedPath) -> tuple[int, bytes]:
        """Return an entry's open folder and its name, if the run may change it and the kernel would not let it.

        Raises ContinueInKernel otherwise.
        """
        _continue_unless(self._kernel_refuses_entry(target) and self._path_rules.may_change_entry(target.host_path))
        self._emulated_groups.add(ASSIST_FILES)
        return _open_entry(call, target)

    def _open(self, file_call: FileCall) -> DescriptorResult:
        call, _, flags, target, _ = file_call
        is_listing = bool(flags & os.O_DIRECTORY)
        if flags & os.O_TMPFILE == os.O_TMPFILE:
            _continue_unless(self._needs_emulation(target, Access.WRITE))
            opened = os.open(".", flags, file_call.mode & ~call.umask(), dir_fd=open_exactly(call, target.host_path))
        elif os.path.lexists(target.host_path):
            opened = self._open_existing(file_call)
        elif flags & os.O_CREAT:
            folder, name = self._open_entry_to_emulate(call, target)
            try:
                # O_EXCL follows no link, and opens nothing that has appeared since the check.
                opened = os.open(name, flags | os.O_EXCL, file_call.mode & ~call.umask(), dir_fd=folder)
            except FileExistsError:
                opened = self._open_existing(file_call)
        elif self._is_outside_mounts(target):
            raise os_error(errno.ENOENT)
        else:
            raise ContinueInKernel
        self._emulated_groups.add(ASSIST_LISTINGS if is_listing and not flags & os.O_ACCMODE else ASSIST_FILES)
        return DescriptorResult(call.close_later(opened), close_on_exec=bool(flags & os.O_CLOEXEC))

    def _open_existing(self, file_call: FileCall) -> int:
        call, _, flags, target, _ = file_call
        path_rules, mode = self._path_rules, os.lstat(target.host_path).st_mode
        is_redirected = self._view.is_redirected(target.run_path)
        _continue_unless(self._is_outside_mounts(target) or not flags & os.O_PATH)
        if flags & EXCLUSIVE == EXCLUSIVE:
            raise os_error(errno.EEXIST)
        if stat.S_ISDIR(mode):
            may_open = path_rules.may_list(target.host_path) or is_archiver_traversal(
                target.host_path, path_rules, call
            )
            _continue_unless(may_open and not flags & os.O_CREAT and not self._ruleset.access(target.run_path))
        else:
            needed = Access.WRITE if flags & (os.O_ACCMODE | os.O_TRUNC) else Access.READ
            is_file = (stat.S_ISREG(mode) or stat.S_ISFIFO(mode)) and not target.has_trailing_slash
            _continue_unless(is_file and self._needs_emulation(target, needed))
        # The host's mounts are writable, so through them the run gets only files that it may write anyway.
        if not stat.S_ISDIR(mode) and path_rules.access(target.host_path) is Access.WRITE:
            file = open_exactly(call, target.host_path)
        else:
            file = open_exactly(call, target.host_path if is_redirected else target.run_path, in_run_mounts=True)
        _continue_unless(stat.S_IFMT(os.fstat(file).st_mode) == stat.S_IFMT(mode))
        reopening = flags & ~(os.O_CREAT | os.O_NOFOLLOW | os.O_PATH)
        if not stat.S_ISFIFO(mode):
            return os.open(proc_fd_path(file), reopening)
        self._emulated_groups.add(ASSIST_FILES)
        return open_pipe(call, proc_fd_path(file), reopening | (os.O_NONBLOCK if flags & os.O_PATH else 0))

    def _rename_or_link(self, file_call: FileCall, new: ResolvedPath) -> None:
        call, signature, flags, old, _ = file_call
        path_rules, is_rename = self._path_rules, signature.operation is FileOperation.RENAME
        _continue_unless(
            path_rules.may_change_entry(old.host_path)
            if is_rename
            else path_rules.access(old.host_path) is Access.WRITE
        )
        _continue_unless(path_rules.may_change_entry(new.host_path))
        # A symlink in place of a write path would redirect the task's owner, or the next run, to another file.
        for name, file in ((new, old), (old, new)):
            _continue_unless(not (path_rules.is_granted_by_name(name.host_path) and os.path.islink(file.host_path)))
        kernel_refuses = self._kernel_refuses_entry(old) or self._kernel_refuses_entry(new)
        _continue_unless(kernel_refuses or self._mount_of(old) != self._mount_of(new))
        if is_rename:
            libc.call("syscall", _RENAMEAT2, *_open_entry(call, old), *_open_entry(call, new), flags)
            self.unmount(old)
            self.unmount(new)
        else:
            source = os.fsencode(proc_fd_path(open_exactly(call, old.host_path)))
            libc.call("linkat", AT_FDCWD, source, *_open_entry(call, new), AT_SYMLINK_FOLLOW)
        self._emulated_groups.add(ASSIST_FILES if kernel_refuses else ASSIST_RENAMES)

    def _mount_of(self, target: ResolvedPath) -> str | None:
        """Return the mount that holds a path. The kernel neither renames nor links between mounts, even on one disk.

        The first version of Landlock has the same limit between any two folders.
        """
        if self._ruleset.abi < RENAME_ABI:
            return os.path.dirname(target.run_path)
        return next((parent for parent in parents(target.run_path) if parent in self._mounts), None)

    def unmount(self, target: ResolvedPath) -> None:
        """Drop the mount of a removed host file, which the run's private /tmp would otherwise still show."""
        if target.run_path in self._view.host_entries:
            self._unmounted.add(target.run_path)
            with suppress(OSError):
                mount_point = self._view.mount_point_of(target.run_path)
                os.rmdir(mount_point) if os.path.isdir(mount_point) else os.unlink(mount_point)

    def _inspect(self, file_call: FileCall) -> CallResult:
        """Answer `stat`, `access` or `readlink` from the host's file, where the mounts lack it or make it read-only."""
        call, signature, _, target, _ = file_call
        index, is_outside_mounts = signature.next_argument, self._is_outside_mounts(target)
        if signature.operation is FileOperation.ACCESS:
            mode = call.int_argument(index)
            is_closed = is_within_any(target.run_path, ("/proc", self._path_rules.remit_home))
            _continue_unless(is_outside_mounts or (mode & os.W_OK and self._ruleset.has_mounts and not is_closed))
            return libc.call("access", os.fsencode(proc_fd_path(open_exactly(call, target.host_path))), mode)
        _continue_unless(is_outside_mounts)
        file = open_exactly(call, target.host_path)
        if signature.operation is FileOperation.READ_LINK:
            if not stat.S_ISLNK(os.fstat(file).st_mode):
                raise os_error(errno.EINVAL)
            call.write_buffer(index, text := os.readlink(b"", dir_fd=file)[: call.int_argument(index + 1)])
            return len(text)
        if signature.syscall == "statx":
            status = ctypes.create_string_buffer(_STATX_BYTES)
            libc.call("syscall", _STATX, file, b"", AT_EMPTY_PATH, call.int_argument(3), status)
        else:
            status = ctypes.create_string_buffer(_STAT_BYTES)
            libc.call("syscall", _NEWFSTATAT, file, b"", status, AT_EMPTY_PATH)
        call.write_buffer(4 if signature.syscall == "statx" else index, status.raw)
        return None


def _open_entry(call: TrappedCall, target: ResolvedPath) -> tuple[int, bytes]:
    """Return a descriptor of the folder that holds a path, and the path's last name, for an *at system call."""
    folder, name = os.path.split(target.host_path)
    return open_exactly(call, folder, os.O_PATH | os.O_DIRECTORY), os.fsencode(name) + b"/" * target.has_trailing_slash


def _is_forced_ln(call: TrappedCall) -> bool:
    return call.program() == "ln" and any(re.match(r"-[a-zA-Z]*f|--force", word) for word in call.command_line()[1:])


def _continue_unless(condition: object) -> None:
    """Leave the call to the kernel unless the condition holds."""
    if not condition:
        raise ContinueInKernel
