"""Sets up a command's new namespaces from inside: its mounts, its loopback and its first process."""

# ruff: noqa: E402
import sys

assert sys.platform == "linux"

import _socket
import errno
import fcntl
import os

from remit.sandbox.linux.launcher import kernel
from remit.sandbox.linux.launcher.kernel import NO_DEVICES, NO_PROGRAMS, NO_SETUID, READ_ONLY
from remit.sandbox.linux.launcher.plan import NEW_NETWORK, NEW_PIDS, Mount, StartPlan
from remit.sandbox.processes import libc

_MS_REC, _MS_SLAVE = 0x4000, 0x80000
_SIOCSIFFLAGS, _LOOPBACK_UP = 0x8914, (b"lo".ljust(16, b"\0") + b"\1").ljust(40, b"\0")
_GONE = (errno.ENOENT, errno.ENOTDIR, errno.EACCES, errno.ELOOP)


def set_up_namespaces(plan: StartPlan, namespaces: int) -> None:
    """Give the calling process, which is the first in its namespaces, the run's view of the machine."""
    if namespaces & NEW_NETWORK:
        fcntl.ioctl(_socket.socket(_socket.AF_UNIX), _SIOCSIFFLAGS, _LOOPBACK_UP)
    if namespaces & NEW_PIDS:
        _set_first_pid(plan.first_pid)
    libc.call("mount", None, b"/", None, _MS_REC | _MS_SLAVE, None)
    _mount_all(plan.mounts)
    # Allow devices in /dev, but keep it read-only: they can then be written to, but their modes cannot be changed.
    kernel.change_mount(b"/dev", 0, NO_DEVICES)
    if os.access(b"/dev/pts", os.F_OK):
        libc.call("mount", b"devpts", b"/dev/pts", b"devpts", NO_SETUID | NO_PROGRAMS, b"ptmxmode=0666,mode=620")
    if namespaces & NEW_PIDS:
        libc.call("mount", b"proc", b"/proc", b"proc", READ_ONLY | NO_SETUID | NO_DEVICES | NO_PROGRAMS, None)


def exit_with(command: int) -> None:
    """Be process 1: reap orphans until the command ends, then exit as it did, at which the kernel kills the rest."""
    os.closerange(0, 1024)
    libc.drop_capabilities()
    while (ended := os.wait())[0] != command:
        pass
    code = os.waitstatus_to_exitcode(ended[1])
    os._exit(code if code >= 0 else 128 - code)


def _set_first_pid(pid: int) -> None:
    try:
        with open(b"/proc/sys/kernel/ns_last_pid", "wb", buffering=0) as file:
            file.write(b"%d" % pid)
    except OSError:  # as in a container whose /proc/sys is read-only
        return


def _mount_all(mounts: list[Mount]) -> None:
    # Each source is copied first, while it is still writable and nothing covers it.
    copies = [None if source is None else _copy_source(source, is_writable) for _, source, is_writable in mounts]
    kernel.change_mount(b"/", READ_ONLY | NO_SETUID | NO_DEVICES, recursive=True)
    for (path, source, _), copy in zip(mounts, copies, strict=True):
        if source is None:
            libc.call("mount", b"tmpfs", path, b"tmpfs", NO_SETUID | NO_DEVICES, b"mode=0111")
        elif copy is not None:
            kernel.attach_mounts(copy, target := _open_mount_point(path, copy))
            os.close(target)
            os.close(copy)
    for path, source, _ in mounts:
        if source is None:  # left writable, it would let a write succeed and then vanish
            kernel.change_mount(path, READ_ONLY)


def _copy_source(path: bytes, is_writable: bool) -> int | None:
    """Return a detached mount of a host path, or None if that is missing or leads through a symlink."""
    try:
        source = kernel.open_without_symlinks(path)
    except OSError as error:
        if error.errno in _GONE:
            return None
        raise
    copy = kernel.copy_mounts(source)
    os.close(source)
    kernel.change_mount(copy, NO_SETUID | NO_DEVICES | (0 if is_writable else READ_ONLY), recursive=True)
    return copy


def _open_mount_point(path: bytes, mount: int) -> int:
    """Open the place for a mount. It is missing only in a private /tmp or in the cover of Remit's home, and is made."""
    try:
        return kernel.open_without_symlinks(path)
    except FileNotFoundError:
        folder, _, name = path.rpartition(b"/")
    parent = _open_mount_point(folder or b"/", -1)
    try:
        if mount < 0 or os.path.isdir(mount):
            os.mkdir(name, 0o755, dir_fd=parent)
        else:
            os.mknod(name, 0o444, dir_fd=parent)
    except FileExistsError:  # made just now by another run of the task
        pass
    os.close(parent)
    return kernel.open_without_symlinks(path)
