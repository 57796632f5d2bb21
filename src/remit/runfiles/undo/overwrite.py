"""Gives one of a user's files new contents, and leaves it as it was if the disk has no room for them."""

import errno
import os
import shutil
import stat
from contextlib import suppress
from typing import BinaryIO

from remit.fd_path import path_of_descriptor
from remit.model.ids import new_id
from remit.model.limits import MIB
from remit.runfiles.folders import open_nofollow

_SPECIAL_BITS = stat.S_ISUID | stat.S_ISGID | stat.S_ISVTX


def can_be_replaced(path: str) -> bool:
    """Whether a new file with the same mode, renamed over this one, would differ only in its contents.

    A rename would lose the file's hard links, another owner or group, its access list and its extended attributes.
    """
    try:
        status, folder_status = os.lstat(path), os.stat(folder := os.path.dirname(path))
    except OSError:
        return False
    is_plain = stat.S_ISREG(status.st_mode) and status.st_nlink == 1 and not status.st_mode & _SPECIAL_BITS
    is_ours = (status.st_uid, status.st_gid) == (os.geteuid(), os.getegid())
    would_inherit = (folder_status.st_mode & stat.S_ISGID and folder_status.st_gid != status.st_gid) or _has_attributes(
        folder
    )
    can_rename = os.access(folder, os.W_OK) and folder_status.st_dev == status.st_dev
    return is_plain and is_ours and can_rename and not would_inherit and not _has_attributes(path)


def _has_attributes(path: str) -> bool:
    """Whether a path has extended attributes. True where the system cannot list them, as on macOS.

    SELinux's label does not count, as a new file gets one by itself.
    """
    if not (list_attributes := getattr(os, "listxattr", None)):
        return True
    try:
        return bool(set(list_attributes(path)) - {"security.selinux"})
    except OSError as error:
        return error.errno != errno.ENOTSUP


def overwrite(folder: int, name: str, source: BinaryIO, size: int, new_mode: int) -> None:
    """Write `source` to the file `name` in the folder with this descriptor, or raise OSError.

    The file is replaced by a rename if that loses nothing, and otherwise written in place. No symlink is followed.
    `new_mode` is for a file that does not exist yet.
    """
    try:
        mode = stat.S_IMODE(os.lstat(name, dir_fd=folder).st_mode)
    except FileNotFoundError:
        return _replace_by_rename(folder, name, source, new_mode)
    if not can_be_replaced(f"{path_of_descriptor(folder)}/{name}"):
        return _write_in_place(open_nofollow(folder, name, os.O_WRONLY), source, size)
    try:
        return _replace_by_rename(folder, name, source, mode)
    except OSError as error:
        if error.errno != errno.EBUSY:
            raise
    source.seek(0)  # it is a mount point
    return _write_in_place(open_nofollow(folder, name, os.O_WRONLY), source, size)


def _replace_by_rename(folder: int, name: str, source: BinaryIO, mode: int) -> None:
    descriptor = open_nofollow(folder, temp_name := f".remit-{new_id()}", os.O_WRONLY | os.O_CREAT | os.O_EXCL)
    try:
        with open(descriptor, "wb") as target:
            shutil.copyfileobj(source, target)
            target.flush()
            os.fchmod(descriptor, mode)
            os.fsync(descriptor)
        os.replace(temp_name, name, src_dir_fd=folder, dst_dir_fd=folder)
    except BaseException:
        with suppress(OSError):
            os.unlink(temp_name, dir_fd=folder)
        raise


def _write_in_place(descriptor: int, source: BinaryIO, size: int) -> None:
    """Overwrite an open file. It is first grown to `size`, so that a full disk is found before any of it is changed."""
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
