"""Compiles the two seccomp filters: one denies system calls outright, and one traps calls for the supervisor."""

# ruff: noqa: E402
import sys

assert sys.platform == "linux"

import errno
import os
import socket
import termios
from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from typing import NamedTuple, TypeVar

import pyseccomp
from pyseccomp import EQ, GE, LT, MASKED_EQ, NE, Arg

from remit.sandbox.linux.launcher.kernel import NEW_LISTENER
from remit.sandbox.processes import libc

T = TypeVar("T")

_BINARY_TREE = 2
_TIOCLINUX = 0x541C
_PR_SET_DUMPABLE = 4
_CLONE_NEWUSER = 0x10000000
SOCKET_TYPE_MASK = 0xF
_ROUTING_OPTIONS = (
    (socket.IPPROTO_IP, socket.IP_OPTIONS),
    *((socket.IPPROTO_IPV6, option) for option in (socket.IPV6_RTHDR, 5, 6)),  # and its two older forms
)
_INTERFACE_IOCTLS = 0x8910
_IOCTL_WRITES, _IOCTL_FAMILY = 0x40000000, 0xFF00
_FILESYSTEM_IOCTL_FAMILIES = (ord("f"), ord("v"), ord("X"), ord("r"), 0x94, 0xF5, 0xBC)

_ESCAPE_SYSCALLS = (
    *("ptrace", "process_vm_readv", "process_vm_writev", "process_madvise", "process_mrelease", "pidfd_getfd", "kcmp"),
    *("add_key", "request_key", "keyctl", "bpf", "perf_event_open", "userfaultfd", "syslog", "fanotify_init"),
    *("setns", "mount", "umount2", "pivot_root", "chroot", "open_by_handle_at", "quotactl", "quotactl_fd"),
    *("open_tree", "move_mount", "fsopen", "fsconfig", "fsmount", "fspick", "mount_setattr"),
)
"""Calls that reach into other processes, the kernel or the mounts, and so could get around the sandbox."""
_NEWER_THAN_REVIEWED = sorted({*range(451, 512)} - {453, 454, 455, 456, 462})  # but for shadow stacks, futexes, mseal


class SyscallRule(NamedTuple):
    """Matches a system call whose arguments meet all the conditions. In the deny filter, it fails with `error`."""

    syscall: str | int
    conditions: tuple[Arg, ...] = ()
    error: int = errno.EPERM


def int_argument_equals(index: int, value: int) -> Arg:
    """Return a condition on an `int` argument. The kernel ignores the upper 32 bits of one, so a filter must too."""
    return Arg(index, MASKED_EQ, 0xFFFFFFFF, value)


def syscall_number(name: str) -> int:
    """Return a system call's number, which is negative if this architecture has no such call."""
    return int(pyseccomp.resolve_syscall(pyseccomp.Arch.NATIVE, name))


def key_by_syscall_number(by_name: Mapping[str, T]) -> dict[int, T]:
    return {syscall_number(name): value for name, value in by_name.items()}


@cache
def compile_deny_filter(*, any_host: bool, namespaces: bool, supervised: bool = True) -> bytes:
    """Return the BPF program that denies what no confined run may do.

    Without `namespaces`, it also denies what namespaces and read-only mounts would have stopped. If the run is not
    `supervised`, it allows no sockets but TCP.
    """
    rules = [*_escape_rules(), *_socket_rules(any_host), *(() if namespaces else _landlock_gap_rules())]
    # Programs such as ssh-agent make themselves undumpable, which would stop the supervisor from reading their calls'
    # arguments. With an errno of 0, that call succeeds and does nothing.
    rules += (
        [SyscallRule("prctl", (int_argument_equals(0, _PR_SET_DUMPABLE), int_argument_equals(1, 0)), 0)]
        if supervised
        else _non_tcp_socket_rules()
    )
    return _compile((pyseccomp.ERRNO(rule.error), rule) for rule in rules)


def compile_notify_filter(rules: Iterable[SyscallRule]) -> bytes:
    """Return the BPF program that hands these calls to a supervisor. If the deny filter matches one too, that wins."""
    return _compile((pyseccomp.NOTIFY, rule) for rule in rules)


def _escape_rules() -> Iterator[SyscallRule]:
    yield from map(SyscallRule, _ESCAPE_SYSCALLS)
    # These take their arguments from memory, where a filter cannot look. ENOSYS makes programs use the older call.
    for name in ("clone3", "openat2", "io_uring_setup", "io_uring_enter", "io_uring_register"):
        yield SyscallRule(name, error=errno.ENOSYS)
    # New calls bring new ways to change a file, as fchmodat2 and setxattrat did. To a run, the kernel is older.
    for number in _NEWER_THAN_REVIEWED:
        yield SyscallRule(number, error=errno.ENOSYS)
    for name in ("clone", "unshare"):
        yield SyscallRule(name, (Arg(0, MASKED_EQ, _CLONE_NEWUSER, _CLONE_NEWUSER),))
    for request in (termios.TIOCSTI, _TIOCLINUX):
        yield SyscallRule("ioctl", (int_argument_equals(1, request),))
    # Were the supervisor to die, a listener of the run's own could answer in its place.
    yield SyscallRule("seccomp", (Arg(1, MASKED_EQ, NEW_LISTENER, NEW_LISTENER),))


def _socket_rules(any_host: bool) -> Iterator[SyscallRule]:
    yield SyscallRule("socketpair", (Arg(0, NE, socket.AF_UNIX),), errno.EACCES)
    # One of a datagram pair can be pointed at any Unix socket on the machine.
    for kind in (socket.SOCK_DGRAM, socket.SOCK_RAW):
        yield SyscallRule("socketpair", (Arg(1, MASKED_EQ, SOCKET_TYPE_MASK, kind),), errno.EACCES)
    if any_host:
        return
    # What is left is TCP, whose sockets the supervisor makes and connects. These are the other ways to use one.
    for name, flags in (("sendto", 3), ("sendmsg", 2), ("sendmmsg", 3)):
        yield SyscallRule(name, (Arg(flags, MASKED_EQ, socket.MSG_FASTOPEN, socket.MSG_FASTOPEN),), errno.EOPNOTSUPP)
    # A route among a packet's options would send it first to an address that was never checked.
    for level, option in _ROUTING_OPTIONS:
        yield SyscallRule("setsockopt", (int_argument_equals(1, level), int_argument_equals(2, option)), errno.EACCES)
    yield SyscallRule("ioctl", (Arg(1, MASKED_EQ, 0xFFFFFFF0, _INTERFACE_IOCTLS),), errno.EACCES)


def _non_tcp_socket_rules() -> Iterator[SyscallRule]:
    yield SyscallRule("socket", (Arg(0, LT, socket.AF_INET),), errno.EACCES)
    yield SyscallRule("socket", (Arg(0, GE, socket.AF_INET6 + 1),), errno.EACCES)
    for family in range(socket.AF_INET + 1, socket.AF_INET6):
        yield SyscallRule("socket", (Arg(0, EQ, family),), errno.EACCES)
    for kind in {*range(SOCKET_TYPE_MASK + 1)} - {socket.SOCK_STREAM}:
        yield SyscallRule("socket", (Arg(1, MASKED_EQ, SOCKET_TYPE_MASK, kind),), errno.EACCES)


def _landlock_gap_rules() -> Iterator[SyscallRule]:
    """Deny what Landlock does not check, for a run that has no namespaces or read-only mounts to stop it."""
    yield from map(SyscallRule, ("mq_open", "mq_unlink"))
    for name, flags in (("open", 1), ("openat", 2)):
        # Landlock checks nothing when a file is opened for neither reading nor writing, nor O_TRUNC before ABI 3.
        yield SyscallRule(name, (Arg(flags, MASKED_EQ, os.O_ACCMODE, os.O_ACCMODE),), errno.EACCES)
        yield SyscallRule(name, (Arg(flags, MASKED_EQ, os.O_ACCMODE | os.O_TRUNC, os.O_TRUNC),), errno.EACCES)
    # chattr, snapshots and the like need no more than a descriptor that is open for reading.
    for family in _FILESYSTEM_IOCTL_FAMILIES:
        changes = Arg(1, MASKED_EQ, _IOCTL_WRITES | _IOCTL_FAMILY, _IOCTL_WRITES | family << 8)
        yield SyscallRule("ioctl", (changes,), errno.EOPNOTSUPP)


def _compile(rules: Iterable[tuple[int, SyscallRule]]) -> bytes:
    compiled = pyseccomp.SyscallFilter(pyseccomp.ALLOW)
    compiled.set_attr(pyseccomp.Attr.ACT_BADARCH, pyseccomp.KILL_PROCESS)
    compiled.set_attr(pyseccomp.Attr.CTL_OPTIMIZE, _BINARY_TREE)  # on loading, the kernel runs it for every call
    for action, (syscall, conditions, _) in rules:
        if (number := syscall_number(syscall) if isinstance(syscall, str) else syscall) >= 0:
            compiled.add_rule(action, number, *conditions)
        elif number == -1:  # unknown to this libseccomp, as opposed to absent from this processor
            raise OSError(errno.ENOSYS, f"libseccomp does not know {syscall}; install version 2.5.2 or later")
    with open(libc.memfd_create(b"filter"), "w+b", buffering=0) as file:
        compiled.export_bpf(file)
        file.seek(0)
        return file.readall()
