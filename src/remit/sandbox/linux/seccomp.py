"""The seccomp filters: system calls that no confined run may make, and those that a supervisor answers."""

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

from remit.sandbox.processes import libc

NEW_LISTENER = 8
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

_SIDE_DOORS = (
    *("ptrace", "process_vm_readv", "process_vm_writev", "process_madvise", "process_mrelease", "pidfd_getfd", "kcmp"),
    *("add_key", "request_key", "keyctl", "bpf", "perf_event_open", "userfaultfd", "syslog", "fanotify_init"),
    *("setns", "mount", "umount2", "pivot_root", "chroot", "open_by_handle_at", "quotactl", "quotactl_fd"),
    *("open_tree", "move_mount", "fsopen", "fsconfig", "fsmount", "fspick", "mount_setattr"),
)
_NEWER_THAN_REVIEWED = sorted({*range(451, 512)} - {453, 454, 455, 456, 462})  # but for shadow stacks, futexes, mseal


class Rule(NamedTuple):
    syscall: str | int
    conditions: tuple[Arg, ...] = ()
    error: int = errno.EPERM


def equals(index: int, value: int) -> Arg:
    """The kernel ignores the upper half of an `int` argument, so a filter must too."""
    return Arg(index, MASKED_EQ, 0xFFFFFFFF, value)


def syscall_number(name: str) -> int:
    """Negative when this processor has no such call."""
    return int(pyseccomp.resolve_syscall(pyseccomp.Arch.NATIVE, name))


def by_number(by_name: Mapping[str, T]) -> dict[int, T]:
    return {syscall_number(name): value for name, value in by_name.items()}


@cache
def denials(*, any_host: bool, namespaces: bool, supervised: bool = True) -> bytes:
    """A compiled filter. Without `namespaces` it also closes what they, and read-only mounts, would have."""
    rules = [*_side_doors(), *_sockets(any_host), *(() if namespaces else _beyond_landlock())]
    # ssh-agent and its kin close their memory, which would close their calls to the supervisor. This one succeeds idly.
    rules += [Rule("prctl", (equals(0, _PR_SET_DUMPABLE), equals(1, 0)), 0)] if supervised else _all_but_tcp()
    return _compile((pyseccomp.ERRNO(rule.error), rule) for rule in rules)


def traps(rules: Iterable[Rule]) -> bytes:
    """A compiled filter that hands these calls to a supervisor. Where `denials` refuses one too, that wins."""
    return _compile((pyseccomp.NOTIFY, rule) for rule in rules)


def _side_doors() -> Iterator[Rule]:
    yield from map(Rule, _SIDE_DOORS)
    # These take their arguments from memory, where a filter cannot look. ENOSYS makes programs use the older call.
    for name in ("clone3", "openat2", "io_uring_setup", "io_uring_enter", "io_uring_register"):
        yield Rule(name, error=errno.ENOSYS)
    # New calls bring new ways to change a file, as fchmodat2 and setxattrat did. To a run, the kernel is older.
    for number in _NEWER_THAN_REVIEWED:
        yield Rule(number, error=errno.ENOSYS)
    for name in ("clone", "unshare"):
        yield Rule(name, (Arg(0, MASKED_EQ, _CLONE_NEWUSER, _CLONE_NEWUSER),))
    for request in (termios.TIOCSTI, _TIOCLINUX):
        yield Rule("ioctl", (equals(1, request),))
    # Were the supervisor to die, a listener of the run's own could answer in its place.
    yield Rule("seccomp", (Arg(1, MASKED_EQ, NEW_LISTENER, NEW_LISTENER),))


def _sockets(any_host: bool) -> Iterator[Rule]:
    yield Rule("socketpair", (Arg(0, NE, socket.AF_UNIX),), errno.EACCES)
    # One of a datagram pair can be pointed at any Unix socket on the machine.
    for kind in (socket.SOCK_DGRAM, socket.SOCK_RAW):
        yield Rule("socketpair", (Arg(1, MASKED_EQ, SOCKET_TYPE_MASK, kind),), errno.EACCES)
    if any_host:
        return
    # What is left is TCP, whose sockets the supervisor makes and connects. These are the other ways to use one.
    for name, flags in (("sendto", 3), ("sendmsg", 2), ("sendmmsg", 3)):
        yield Rule(name, (Arg(flags, MASKED_EQ, socket.MSG_FASTOPEN, socket.MSG_FASTOPEN),), errno.EOPNOTSUPP)
    # A route among a packet's options would send it first to an address that was never checked.
    for level, option in _ROUTING_OPTIONS:
        yield Rule("setsockopt", (equals(1, level), equals(2, option)), errno.EACCES)
    yield Rule("ioctl", (Arg(1, MASKED_EQ, 0xFFFFFFF0, _INTERFACE_IOCTLS),), errno.EACCES)


def _all_but_tcp() -> Iterator[Rule]:
    yield Rule("socket", (Arg(0, LT, socket.AF_INET),), errno.EACCES)
    yield Rule("socket", (Arg(0, GE, socket.AF_INET6 + 1),), errno.EACCES)
    for family in range(socket.AF_INET + 1, socket.AF_INET6):
        yield Rule("socket", (Arg(0, EQ, family),), errno.EACCES)
    for kind in {*range(SOCKET_TYPE_MASK + 1)} - {socket.SOCK_STREAM}:
        yield Rule("socket", (Arg(1, MASKED_EQ, SOCKET_TYPE_MASK, kind),), errno.EACCES)


def _beyond_landlock() -> Iterator[Rule]:
    yield from map(Rule, ("mq_open", "mq_unlink"))
    for name, flags in (("open", 1), ("openat", 2)):
        # Landlock checks nothing when a file is opened for neither reading nor writing, nor O_TRUNC before ABI 3.
        yield Rule(name, (Arg(flags, MASKED_EQ, os.O_ACCMODE, os.O_ACCMODE),), errno.EACCES)
        yield Rule(name, (Arg(flags, MASKED_EQ, os.O_ACCMODE | os.O_TRUNC, os.O_TRUNC),), errno.EACCES)
    # chattr, snapshots and their kin need no more than a descriptor open for reading.
    for family in _FILESYSTEM_IOCTL_FAMILIES:
        changes = Arg(1, MASKED_EQ, _IOCTL_WRITES | _IOCTL_FAMILY, _IOCTL_WRITES | family << 8)
        yield Rule("ioctl", (changes,), errno.EOPNOTSUPP)


def _compile(rules: Iterable[tuple[int, Rule]]) -> bytes:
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
