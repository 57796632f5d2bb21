"""Gives one of a user's files new contents, and leaves it as it was if the disk has no room for them."""

import errno
import os
import shutil
import stat
from contextlib import suppress
from typing import BinaryIO

from remit.fd_path import path_of
from remit.model.ids import new_id
from remit.model.limits import MIB
from remit.runfiles.folders import open_in

_SPECIAL_BITS = stat.S_ISUID | stat.S_ISGID | stat.S_ISVTX


def can_be_replaced(path: str) -> bool:
    """Whether a new file with the same mode, renamed over this one, would differ only in its contents.

    It would lose any other name, owner or group, an access list and extended attributes.
    """
    try:
        status, above = os.lstat(path), os.stat(folder := os.path.dirname(path))
    except OSError:
        return False
    is_plain = stat.S_ISREG(status.st_mode) and status.st_nlink == 1 and not status.st_mode & _SPECIAL_BITS
    is_ours = (status.st_uid, status.st_gid) == (os.geteuid(), os.getegid())
    inherits = (above.st_mode & stat.S_ISGID and above.st_gid != status.st_gid) or _has_attributes(folder)
    is_in_reach = os.access(folder, os.W_OK) and above.st_dev == status.st_dev
    return is_plain and is_ours and is_in_reach and not inherits and not _has_attributes(path)


def _has_attributes(path: str) -> bool:
    """True where the system cannot list them, as on macOS. A new file gets a label for SELinux by itself."""
    if not (list_attributes := getattr(os, "listxattr", None)):
        return True
    try:
        return bool(set(list_attributes(path)) - {"security.selinux"})
    except OSError as error:
        return error.errno != errno.ENOTSUP


def overwrite(folder: int, name: str, source: BinaryIO, size: int, new_mode: int) -> None:
    """Raises OSError. No link is followed. `new_mode` is for a file that is not there yet."""
    try:
        mode = stat.S_IMODE(os.lstat(name, dir_fd=folder).st_mode)
    except FileNotFoundError:
        return _replace(folder, name, source, new_mode)
    if not can_be_replaced(f"{path_of(folder)}/{name}"):
        return _write_in_place(open_in(folder, name, os.O_WRONLY), source, size)
    try:
        return _replace(folder, name, source, mode)
    except OSError as error:
        if error.errno != errno.EBUSY:
            raise
    source.seek(0)  # it is a mount point
    return _write_in_place(open_in(folder, name, os.O_WRONLY), source, size)


def _replace(folder: int, name: str, source: BinaryIO, mode: int) -> None:
    descriptor = open_in(folder, draft := f".remit-{new_id()}", os.O_WRONLY | os.O_CREAT | os.O_EXCL)
    try:
        with open(descriptor, "wb") as target:
            shutil.copyfileobj(source, target)
            target.flush()
            os.fchmod(descriptor, mode)
            os.fsync(descriptor)
        os.replace(draft, name, src_dir_fd=folder, dst_dir_fd=folder)
    except BaseException:
        with suppress(OSError):
            os.unlink(draft, dir_fd=folder)
        raise


def _write_in_place(descriptor: int, source: BinaryIO, size: int) -> None:
    """The file is made long enough before any of it is changed."""
    with open(descriptor, "wb") as target:
        # Where a disk copies on write, even the part that is overwritten takes new room.
        if (disk := os.fstatvfs(descriptor)).f_blocks and disk.f_bavail * disk.f_frsize < size:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        end = old_size = os.fstat(descriptor).st_size
        try:
            while end < size:
                end += os.pwrite(descriptor, bytes(min(MIB, size - end)), end)
            os.fsync(descriptor)
        except BaseException:
            os.ftruncate(descriptor, old_size)
            raise
        shutil.copyfileobj(source, target)
        target.truncate()
        os.fsync(descriptor)
