"""Connects a run's Unix sockets: to those that its grant names, and to those that it listens on itself."""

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
from remit.sandbox.access_recorder import AccessRecorder, Act, Write
from remit.sandbox.linux.supervisor.call import Call, Proceed, failure
from remit.sandbox.linux.supervisor.held_sockets import Held, HeldSockets
from remit.sandbox.linux.supervisor.resolve_path import find_place, open_exactly
from remit.sandbox.linux.supervisor.tcp_sockets import connect_later
from remit.sandbox.policy.incidental import is_browser, is_name_service
from remit.sandbox.policy.paths import handle, within

_LARGEST_DATAGRAM = 256 * 1024
_LAST_MESSAGES_SECONDS = 1


class UnixSockets:
    def __init__(
        self, witness: AccessRecorder, held: HeldSockets, private_socket: Callable[[int], socket.socket] | None
    ) -> None:
        self._witness, self._reach, self._held, self._private_socket = witness, witness.reach, held, private_socket
        self._own_files: dict[tuple[int, int], int] = {}
        """The sockets that the run listens on, by device and inode. A descriptor keeps each inode from reuse."""
        self._own_names: set[str] = set()
        self._relays: list[threading.Thread] = []

    def close(self) -> None:
        for relay in self._relays:
            relay.join(_LAST_MESSAGES_SECONDS)
        for file in self._own_files.values():
            os.close(file)

    def connect(self, call: Call, held: Held, packed: bytes) -> None:
        address, is_private = self._allowed_address(call, _name_in(packed))
        if held.is_datagram:
            self._relay_datagrams(held, address)
            return
        if is_private and self._private_socket:
            held = self._held.swap(call, held, self._private_socket(socket.AF_UNIX), is_private=True)
        connect_later(call, self._held, held, partial(_connect, address))

    def send_to(self, call: Call, held: Held, packed: bytes) -> NoReturn:
        if held.is_datagram:
            self.connect(call, held, packed)
        raise Proceed

    def bind(self, call: Call, held: Held, packed: bytes) -> None:
        if held.is_datagram:
            raise failure(errno.EOPNOTSUPP)
        if not (name := _name_in(packed)).startswith("\0"):
            if name and (place := find_place(call, self._reach.view, name, follow=False)):
                self._witness.see(Write(Act.CREATE, place.host), call)
                held.bound = place.host
            raise Proceed  # Landlock judges the place, and `listen` checks the outcome
        if (shown := ABSTRACT + name[1:]) not in self._witness.permissions.sockets:
            if not (self._private_socket and held.socket.type == socket.SOCK_STREAM):
                self._refuse(call, shown)  # it could pass for a service of the machine's
            held = self._held.swap(call, held, self._private_socket(socket.AF_UNIX), is_private=True)
            self._own_names.add(name)
        held.socket.bind(name)
        held.bound = name

    def listen(self, call: Call, held: Held) -> None:
        bound = held.socket.getsockname()
        if not held.bound or (isinstance(bound, bytes) and os.fsdecode(bound) != held.bound):
            raise failure(errno.EINVAL)
        held.socket.listen(call.integer(1))
        if not held.bound.startswith("\0"):
            with suppress(OSError):
                self._adopt(open_exactly(call, held.bound), held.socket)

    def _adopt(self, file: int, listener: socket.socket) -> None:
        """Note the file as the run's own, once a connection to it has been seen to arrive at the run's socket."""
        was_blocking = os.get_blocking(listener.fileno())
        with socket.socket(socket.AF_UNIX, listener.type | socket.SOCK_NONBLOCK) as probe:
            probe.bind("")
            probe.connect(handle(file))
            os.set_blocking(listener.fileno(), False)
            try:
                arrived, peer = listener.accept()
            finally:
                os.set_blocking(listener.fileno(), was_blocking)
            arrived.close()
            if peer == probe.getsockname():
                self._forget_removed()
                self._own_files[_identity(os.fstat(file))] = os.dup(file)

    def _forget_removed(self) -> None:
        for key in [key for key, file in self._own_files.items() if not os.fstat(file).st_nlink]:
            os.close(self._own_files.pop(key))

    def _allowed_address(self, call: Call, name: str) -> tuple[str, bool]:
        """What to connect to, and whether that is on the run's own network. Raises OSError if it may not."""
        granted, view = self._witness.permissions.sockets, self._reach.view
        if name.startswith("\0"):
            if name in self._own_names or ABSTRACT + name[1:] in granted:
                return name, name in self._own_names
            if not _is_listening(ABSTRACT + name[1:]):
                raise failure(errno.ECONNREFUSED)
            self._refuse(call, ABSTRACT + name[1:])
        if not name or not (place := find_place(call, view, name, follow=True)):
            raise failure(errno.ENOENT)
        # Servers put theirs in the machine's /tmp, which a run's own hides.
        path = place.host if os.path.lexists(place.host) else os.path.realpath(place.seen)
        status = os.fstat(file := open_exactly(call, path))
        if not stat.S_ISSOCK(status.st_mode):
            raise failure(errno.ECONNREFUSED)
        is_granted = any(covers_socket(each, path) for each in granted)
        is_own = _identity(status) in self._own_files or self._reach.is_private(path)
        if not (is_own or (is_granted and not within(path, self._reach.remit_home))):
            if is_name_service(path) or not (os.geteuid() == 0 or os.access(path, os.W_OK)):
                raise failure(errno.EACCES)
            self._refuse(call, path)
        return handle(file), False

    def _refuse(self, call: Call, target: str) -> NoReturn:
        shown = target.replace("\0", ABSTRACT)
        allow = None if shown != target or within(target, self._reach.remit_home) else target
        self._witness.refuse(Refusal("socket", shown, allow, incidental=is_browser(call)))
        raise failure(errno.EACCES)

    def _relay_datagrams(self, held: Held, address: str) -> None:
        """The run's socket is joined to one of ours, from which each message is passed on to this address alone."""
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
        self._relays = [each for each in self._relays if each.is_alive()]
        self._relays.append(threading.Thread(target=_relay, args=(accepted[0], outward), name="datagrams", daemon=True))
        self._relays[-1].start()


def _relay(inward: socket.socket, outward: socket.socket) -> None:
    with inward, outward, suppress(OSError):
        while message := inward.recv(_LARGEST_DATAGRAM):
            outward.send(message)


def _name_in(packed: bytes) -> str:
    """A path, or an abstract name with its leading NUL."""
    return os.fsdecode(packed if packed.startswith(b"\0") else packed.partition(b"\0")[0])


def _is_listening(abstract: str) -> bool:
    with open("/proc/self/net/unix", errors="surrogateescape") as lines:
        return any(line.endswith(" {}\n".format(abstract.replace("\0", ABSTRACT))) for line in lines)


def _identity(status: os.stat_result) -> tuple[int, int]:
    return status.st_dev, status.st_ino


def _connect(address: str, ours: socket.socket) -> None:
    ours.connect(address)
