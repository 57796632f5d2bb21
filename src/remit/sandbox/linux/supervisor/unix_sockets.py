"""Handles calls on Unix sockets. A run connects only to those that its grant names, and those that it listens on."""

# ruff: noqa: E402
import sys

assert sys.platform == "linux"

import errno
import os
import socket
import stat
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import NoReturn

from remit.model.access.sockets import ABSTRACT, covers_socket
from remit.model.outcome import Refusal
from remit.sandbox.access_recorder import AccessRecorder, Write, WriteKind
from remit.sandbox.linux.ruleset import LandlockRuleset
from remit.sandbox.linux.supervisor.call import ContinueInKernel, TrappedCall, os_error
from remit.sandbox.linux.supervisor.held_sockets import HeldSocket, HeldSockets
from remit.sandbox.linux.supervisor.resolve_path import open_exactly, resolve_for_caller
from remit.sandbox.linux.supervisor.rule_gaps import record_if_cannot_bind
from remit.sandbox.linux.supervisor.tcp_sockets import connect_in_thread
from remit.sandbox.policy.incidental import is_browser, is_name_service
from remit.sandbox.policy.paths import is_within, proc_fd_path

_MAX_DATAGRAM_BYTES = 256 * 1024
_RELAY_DRAIN_SECONDS = 1


class UnixSocketHandler:
    """Handles a command's calls on Unix sockets, and remembers which sockets are its own."""

    def __init__(
        self,
        recorder: AccessRecorder,
        ruleset: LandlockRuleset,
        held: HeldSockets,
        new_private_socket: Callable[[int], socket.socket] | None,
    ) -> None:
        self._recorder, self._path_rules, self._held = recorder, recorder.path_rules, held
        self._ruleset, self._new_private_socket = ruleset, new_private_socket
        self._own_files: dict[tuple[int, int], int] = {}
        """The socket files that the run listens on, by device and inode.

        An open descriptor keeps each inode from reuse.
        """
        self._own_abstract_names: set[str] = set()
        self._relays: list[threading.Thread] = []

    def close(self) -> None:
        for relay in self._relays:
            relay.join(_RELAY_DRAIN_SECONDS)
        for file in self._own_files.values():
            os.close(file)

    def connect(self, call: TrappedCall, held: HeldSocket, sockaddr: bytes) -> None:
        address, is_private = self._check_address(call, parse_socket_name(sockaddr))
        if held.is_datagram:
            self._relay_datagrams(held, address)
            return
        if is_private and self._new_private_socket:
            held = self._held.replace(call, held, self._new_private_socket(socket.AF_UNIX), is_private=True)
        connect_in_thread(call, self._held, held, partial(_connect, address))

    def send_to(self, call: TrappedCall, held: HeldSocket, sockaddr: bytes) -> NoReturn:
        """Connect an emulated datagram socket to the address, and let the kernel send the message."""
        if held.is_datagram:
            self.connect(call, held, sockaddr)
        raise ContinueInKernel

    def bind(self, call: TrappedCall, held: HeldSocket, sockaddr: bytes) -> None:
        """Bind the socket. An abstract name that is not granted goes in the run's own network, or is refused."""
        if held.is_datagram:
            raise os_error(errno.EOPNOTSUPP)
        if not (name := parse_socket_name(sockaddr)).startswith("\0"):
            if name and (resolved := resolve_for_caller(call, self._path_rules.view, name, follow=False)):
                self._recorder.observe_write(Write(WriteKind.CREATE, resolved.host_path), call)
                record_if_cannot_bind(self._ruleset, self._recorder, resolved)
                held.bound = resolved.host_path
            raise ContinueInKernel  # Landlock checks the path, and `listen` checks the outcome
        if (shown := ABSTRACT + name[1:]) not in self._recorder.permissions.sockets:
            if not (self._new_private_socket and held.socket.type == socket.SOCK_STREAM):
                self._refuse(call, shown)  # it could impersonate a service on the host
            held = self._held.replace(call, held, self._new_private_socket(socket.AF_UNIX), is_private=True)
            self._own_abstract_names.add(name)
        held.socket.bind(name)
        held.bound = name

    def listen(self, call: TrappedCall, held: HeldSocket) -> None:
        bound = held.socket.getsockname()
        if not held.bound or (isinstance(bound, bytes) and os.fsdecode(bound) != held.bound):
            raise os_error(errno.EINVAL)
        held.socket.listen(call.int_argument(1))
        if not held.bound.startswith("\0"):
            with suppress(OSError):
                self._record_own_socket(open_exactly(call, held.bound), held.socket)

    def _record_own_socket(self, file: int, listener: socket.socket) -> None:
        """Record the socket file as the run's own, once a test connection to it has arrived at the run's listener."""
        was_blocking = os.get_blocking(listener.fileno())
        with socket.socket(socket.AF_UNIX, listener.type | socket.SOCK_NONBLOCK) as probe:
            probe.bind("")
            probe.connect(proc_fd_path(file))
            os.set_blocking(listener.fileno(), False)
            try:
                accepted, peer = listener.accept()
            finally:
                os.set_blocking(listener.fileno(), was_blocking)
            accepted.close()
            if peer == probe.getsockname():
                self._forget_removed()
                self._own_files[_device_and_inode(os.fstat(file))] = os.dup(file)

    def _forget_removed(self) -> None:
        for key in [key for key, file in self._own_files.items() if not os.fstat(file).st_nlink]:
            os.close(self._own_files.pop(key))

    def _check_address(self, call: TrappedCall, name: str) -> tuple[str, bool]:
        """Return what to connect to, and whether that is in the run's own network.

        Raises OSError if it is not allowed.
        """
        granted, view = self._recorder.permissions.sockets, self._path_rules.view
        if name.startswith("\0"):
            if name in self._own_abstract_names or ABSTRACT + name[1:] in granted:
                return name, name in self._own_abstract_names
            if not _is_listening(ABSTRACT + name[1:]):
                raise os_error(errno.ECONNREFUSED)
            self._refuse(call, ABSTRACT + name[1:])
        if not name or not (resolved := resolve_for_caller(call, view, name, follow=True)):
            raise os_error(errno.ENOENT)
        # Servers put their sockets in the host's /tmp, which a private /tmp hides.
        path = resolved.host_path if os.path.lexists(resolved.host_path) else os.path.realpath(resolved.run_path)
        status = os.fstat(file := open_exactly(call, path))
        if not stat.S_ISSOCK(status.st_mode):
            raise os_error(errno.ECONNREFUSED)
        is_granted = any(covers_socket(granted_socket, path) for granted_socket in granted)
        is_own = _device_and_inode(status) in self._own_files or self._path_rules.is_private(path)
        if not (is_own or (is_granted and not is_within(path, self._path_rules.remit_home))):
            if is_name_service(path) or not (os.geteuid() == 0 or os.access(path, os.W_OK)):
                raise os_error(errno.EACCES)
            self._refuse(call, path)
        return proc_fd_path(file), False

    def _refuse(self, call: TrappedCall, target: str) -> NoReturn:
        shown = target.replace("\0", ABSTRACT)
        allow = None if shown != target or is_within(target, self._path_rules.remit_home) else target
        self._recorder.record_refusal(Refusal("socket", shown, allow, incidental=is_browser(call)))
        raise os_error(errno.EACCES)

    def _relay_datagrams(self, held: HeldSocket, address: str) -> None:
        """Connect the run's socket to one of ours, from which a thread forwards each message to this address alone."""
        outward = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
        try:
            outward.connect(address)
            with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as listener:
                listener.bind("")
                listener.listen()
                held.socket.bind("")
                held.socket.connect(listener.getsockname())
                while (accepted := listener.accept())[1] != held.socket.getsockname():
                    accepted[0].close()
        except OSError:
            outward.close()
            raise
        self._held.drop(held)
        self._relays = [relay for relay in self._relays if relay.is_alive()]
        self._relays.append(threading.Thread(target=_relay, args=(accepted[0], outward), name="datagrams", daemon=True))
        self._relays[-1].start()


def _relay(inward: socket.socket, outward: socket.socket) -> None:
    with inward, outward, suppress(OSError):
        while message := inward.recv(_MAX_DATAGRAM_BYTES):
            outward.send(message)


def parse_socket_name(sockaddr: bytes) -> str:
    """Return the path in a `sun_path`, or the abstract name with its leading NUL."""
    return os.fsdecode(sockaddr if sockaddr.startswith(b"\0") else sockaddr.partition(b"\0")[0])


def _is_listening(abstract: str) -> bool:
    with open("/proc/self/net/unix", errors="surrogateescape") as lines:
        return any(line.endswith(" {}\n".format(abstract.replace("\0", ABSTRACT))) for line in lines)


def _device_and_inode(status: os.stat_result) -> tuple[int, int]:
    return status.st_dev, status.st_ino


def _connect(address: str, own_copy: socket.socket) -> None:
    own_copy.connect(address)
