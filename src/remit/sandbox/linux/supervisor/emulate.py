"""Makes the file calls that a grant allows and that the rules or mounts of the kernel miss.

Nothing is refused here. Whatever is not plainly both allowed and missed goes on to the kernel. Each call is made on
exactly the path that was checked, with no link followed.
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
from remit.sandbox.linux.ruleset import RENAME_ABI, Ruleset
from remit.sandbox.linux.seccomp import syscall_number
from remit.sandbox.linux.supervisor import metadata
from remit.sandbox.linux.supervisor.call import Call, Opened, Proceed, Result, failure
from remit.sandbox.linux.supervisor.resolve_path import FileCall, Place, open_exactly
from remit.sandbox.linux.supervisor.signatures import AT_EMPTY_PATH, AT_FDCWD, AT_SYMLINK_FOLLOW, EXCLUSIVE, Operation
from remit.sandbox.linux.supervisor.traps import FILES, LISTINGS, RENAMES
from remit.sandbox.policy.incidental import is_way_in
from remit.sandbox.policy.path_rules import Access
from remit.sandbox.policy.paths import handle, parents, within_any
from remit.sandbox.processes import libc

_RENAMEAT2, _NEWFSTATAT, _STATX = map(syscall_number, ("renameat2", "newfstatat", "statx"))
_STAT_BYTES, _STATX_BYTES = 144 if os.uname().machine == "x86_64" else 128, 256


class Assistant:
    def __init__(self, ruleset: Ruleset, witness: AccessRecorder, mounts: Collection[str]) -> None:
        self._ruleset, self._reach, self._view = ruleset, ruleset.reach, ruleset.reach.view
        self._needed, self._mounts = witness.traps.assists, mounts
        self._may_replace = not witness.recorder
        self._unmounted = {each for each in self._view.real if each not in mounts}

    def assist(self, file_call: FileCall) -> Result:
        call, signature, flags, place, second = file_call
        if signature.operation in (Operation.REMOVE, Operation.RENAME) and self._would_seem_read_only(place):
            self._needed.add(FILES)
            raise failure(errno.ENOENT)
        match signature.operation:
            case Operation.OPEN:
                return self._open(file_call)
            case Operation.MAKE_FOLDER:
                folder, name = self._entry(call, place)
                os.mkdir(name, file_call.mode & ~call.umask(), dir_fd=folder)
            case Operation.MAKE_NODE if stat.S_ISFIFO(call.arguments[signature.next_argument]):
                folder, name = self._entry(call, place)
                os.mkfifo(name, file_call.mode & ~call.umask(), dir_fd=folder)
            case Operation.MAKE_LINK if not self._reach.is_granted_by_name(place.host):
                folder, name = self._entry(call, place)
                if os.path.islink(place.host) and self._may_replace and _forces_link(call):
                    os.unlink(name, dir_fd=folder)  # or it would go by a random name, which no grant has
                os.symlink(call.text(0), name, dir_fd=folder)
            case Operation.REMOVE:
                libc.call("unlinkat", *self._entry(call, place), flags)
                self.unmount(place)
            case Operation.RENAME | Operation.HARD_LINK if second:
                self._give_second_name(file_call, second)
            case Operation.CHANGE if self._misses(place, Access.WRITE):
                metadata.change(call, signature, open_exactly(call, place.host))
                self._needed.add(FILES)
            case Operation.STAT | Operation.ACCESS | Operation.READ_LINK:
                return self._look(file_call)
            case _:
                raise Proceed
        return None

    def _would_seem_read_only(self, place: Place) -> bool:
        """Whether a read-only mount would refuse a file that is not even there. Programs pass over only the latter."""
        return self._ruleset.has_mounts and not os.path.lexists(place.host) and self._misses_entry(place)

    def _is_apart(self, place: Place) -> bool:
        """Whether the run's mounts lack the file, or have another in its place."""
        is_unmounted = place.seen in self._unmounted and self._reach.is_granted_by_name(place.host)
        return is_unmounted or self._view.is_redirected(place.seen)

    def _misses(self, place: Place, needed: Access) -> bool:
        is_missed = self._is_apart(place) or self._ruleset.access(place.seen) < needed
        return is_missed and needed <= self._reach.access(place.host)

    def _misses_entry(self, place: Place) -> bool:
        is_elsewhere = place.seen in self._view.real or self._view.is_redirected(place.seen)
        return is_elsewhere or self._ruleset.access(os.path.dirname(place.seen)) < Access.WRITE

    def _entry(self, call: Call, place: Place) -> tuple[int, bytes]:
        """The folder and the name of an entry that the run may change, and that the kernel would not let it."""
        _require(self._misses_entry(place) and self._reach.may_change_entry(place.host))
        self._needed.add(FILES)
        return _entry(call, place)

    def _open(self, file_call: FileCall) -> Opened:
        call, _, flags, place, _ = file_call
        is_listing = bool(flags & os.O_DIRECTORY)
        if flags & os.O_TMPFILE == os.O_TMPFILE:
            _require(self._misses(place, Access.WRITE))
            opened = os.open(".", flags, file_call.mode & ~call.umask(), dir_fd=open_exactly(call, place.host))
        elif os.path.lexists(place.host):
            opened = self._open_existing(file_call)
        elif flags & os.O_CREAT:
            folder, name = self._entry(call, place)
            try:
                # O_EXCL follows no link, and opens nothing that has appeared since the check.
                opened = os.open(name, flags | os.O_EXCL, file_call.mode & ~call.umask(), dir_fd=folder)
            except FileExistsError:
                opened = self._open_existing(file_call)
        elif self._is_apart(place):
            raise failure(errno.ENOENT)
        else:
            raise Proceed
        self._needed.add(LISTINGS if is_listing and not flags & os.O_ACCMODE else FILES)
        return Opened(call.keep(opened), close_on_exec=bool(flags & os.O_CLOEXEC))

    def _open_existing(self, file_call: FileCall) -> int:
        call, _, flags, place, _ = file_call
        reach, kind = self._reach, os.lstat(place.host).st_mode
        is_redirected = self._view.is_redirected(place.seen)
        _require(self._is_apart(place) or not flags & os.O_PATH)
        if flags & EXCLUSIVE == EXCLUSIVE:
            raise failure(errno.EEXIST)
        if stat.S_ISDIR(kind):
            may_open = reach.may_list(place.host) or is_way_in(place.host, reach, call)
            _require(may_open and not flags & os.O_CREAT and not self._ruleset.access(place.seen))
        else:
            needed = Access.WRITE if flags & (os.O_ACCMODE | os.O_TRUNC) else Access.READ
            _require(stat.S_ISREG(kind) and not place.has_slash and self._misses(place, needed))
        # The machine's mounts are writable, so on them the run gets nothing but files that it may write anyway.
        if stat.S_ISREG(kind) and reach.access(place.host) is Access.WRITE:
            file = open_exactly(call, place.host)
        else:
            file = open_exactly(call, place.host if is_redirected else place.seen, as_seen=True)
        _require(stat.S_IFMT(os.fstat(file).st_mode) == stat.S_IFMT(kind))
        return os.open(handle(file), flags & ~(os.O_CREAT | os.O_NOFOLLOW | os.O_PATH))

    def _give_second_name(self, file_call: FileCall, new: Place) -> None:
        call, signature, flags, old, _ = file_call
        reach, moves = self._reach, signature.operation is Operation.RENAME
        _require(reach.may_change_entry(old.host) if moves else reach.access(old.host) is Access.WRITE)
        _require(reach.may_change_entry(new.host))
        # A link in the place of a write path would lead its owner, or the next run, elsewhere.
        for name, file in ((new, old), (old, new)):
            _require(not (reach.is_granted_by_name(name.host) and os.path.islink(file.host)))
        is_missed = self._misses_entry(old) or self._misses_entry(new)
        _require(is_missed or self._mount_of(old) != self._mount_of(new))
        if moves:
            libc.call("syscall", _RENAMEAT2, *_entry(call, old), *_entry(call, new), flags)
            self.unmount(old)
            self.unmount(new)
        else:
            source = os.fsencode(handle(open_exactly(call, old.host)))
            libc.call("linkat", AT_FDCWD, source, *_entry(call, new), AT_SYMLINK_FOLLOW)
        self._needed.add(FILES if is_missed else RENAMES)

    def _mount_of(self, place: Place) -> str | None:
        """Files cannot be moved or linked between mounts, though they are on one disk."""
        if self._ruleset.abi < RENAME_ABI:
            return os.path.dirname(place.seen)
        return next((each for each in parents(place.seen) if each in self._mounts), None)

    def unmount(self, place: Place) -> None:
        """For a removed file of the machine's, which the run's own /tmp would go on showing as it was."""
        if place.seen in self._view.real:
            self._unmounted.add(place.seen)
            with suppress(OSError):
                point = self._view.mount_point_of(place.seen)
                os.rmdir(point) if os.path.isdir(point) else os.unlink(point)

    def _look(self, file_call: FileCall) -> Result:
        """Answers from the machine's file where the run's mounts would have none, or would call it read-only."""
        call, signature, _, place, _ = file_call
        first, is_apart = signature.next_argument, self._is_apart(place)
        if signature.operation is Operation.ACCESS:
            mode = call.integer(first)
            is_closed = within_any(place.seen, ("/proc", self._reach.remit_home))
            _require(is_apart or (mode & os.W_OK and self._ruleset.has_mounts and not is_closed))
            return libc.call("access", os.fsencode(handle(open_exactly(call, place.host))), mode)
        _require(is_apart)
        file = open_exactly(call, place.host)
        if signature.operation is Operation.READ_LINK:
            if not stat.S_ISLNK(os.fstat(file).st_mode):
                raise failure(errno.EINVAL)
            call.fill(first, text := os.readlink(b"", dir_fd=file)[: call.integer(first + 1)])
            return len(text)
        if signature.call == "statx":
            status = ctypes.create_string_buffer(_STATX_BYTES)
            libc.call("syscall", _STATX, file, b"", AT_EMPTY_PATH, call.integer(3), status)
        else:
            status = ctypes.create_string_buffer(_STAT_BYTES)
            libc.call("syscall", _NEWFSTATAT, file, b"", status, AT_EMPTY_PATH)
        call.fill(4 if signature.call == "statx" else first, status.raw)
        return None


def _entry(call: Call, place: Place) -> tuple[int, bytes]:
    folder, name = os.path.split(place.host)
    return open_exactly(call, folder, os.O_PATH | os.O_DIRECTORY), os.fsencode(name) + b"/" * place.has_slash


def _forces_link(call: Call) -> bool:
    return call.program() == "ln" and any(re.match(r"-[a-zA-Z]*f|--force", word) for word in call.command_line()[1:])


def _require(condition: object) -> None:
    if not condition:
        raise Proceed
