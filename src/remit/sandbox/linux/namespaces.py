"""Chooses the namespaces that a command gets, and reaches into them from the runner."""

# ruff: noqa: E402
import sys

assert sys.platform == "linux"

import os
import socket
import time
from contextlib import suppress
from functools import cache, lru_cache
from itertools import pairwise

from remit.model.access.permissions import Permissions
from remit.sandbox.linux.launcher.plan import NEW_IPC, NEW_MOUNTS, NEW_NETWORK, NEW_PIDS, NEW_USERS
from remit.sandbox.processes import libc

_SOCKETS_AT_ONCE = 16


def choose_namespaces(permissions: Permissions) -> int:
    """Return the flags of the namespaces that a command with these permissions gets."""
    pids, network = 0 if permissions.processes else NEW_PIDS, 0 if permissions.any_host else NEW_NETWORK
    return NEW_MOUNTS | NEW_IPC | pids | network


class Namespaces:
    """The namespaces of one command. `pid` is their first process."""

    def __init__(self, pid: int, kinds: int, user_namespace: int, mounts: list[str]) -> None:
        self.pid, self.mounts, self._user_namespace = pid, mounts, user_namespace
        self.has_own_pids, self.has_own_network = bool(kinds & NEW_PIDS), bool(kinds & NEW_NETWORK)
        self._network = os.open(f"/proc/{pid}/ns/net", os.O_RDONLY)
        self._spare_sockets: dict[int, list[socket.socket]] = {}

    def new_socket(self, family: int) -> socket.socket:
        """Return a stream socket in the run's network namespace.

        Only a single-threaded process can join the user namespace, so a fork creates the sockets, a batch at a time.
        """
        if not self._spare_sockets.get(family):
            our_end, helper_end = socket.socketpair()
            with our_end:
                with helper_end:
                    if not (helper_pid := os.fork()):
                        self._send_sockets_and_exit(family, helper_end)
                descriptors = socket.recv_fds(our_end, 1, _SOCKETS_AT_ONCE, socket.MSG_CMSG_CLOEXEC)[1]
            with suppress(ChildProcessError):  # the runner reaps any child that it finds
                os.waitpid(helper_pid, 0)
            if not descriptors:
                raise OSError("no socket could be made")
            self._spare_sockets[family] = [socket.socket(fileno=descriptor) for descriptor in descriptors]
        return self._spare_sockets[family].pop()

    def _send_sockets_and_exit(self, family: int, channel: socket.socket) -> None:
        try:
            libc.call("setns", self._user_namespace, NEW_USERS)
            libc.call("setns", self._network, NEW_NETWORK)
            socket.send_fds(channel, [b" "], [socket.socket(family).detach() for _ in range(_SOCKETS_AT_ONCE)])
        finally:
            os._exit(0)

    def close(self) -> None:
        for unused in (unused for spare in self._spare_sockets.values() for unused in spare):
            unused.close()
        os.close(self._network)


def first_process_id(taken: list[int], seed: int) -> int:
    """Choose where a run's process ids start: well inside the longest gap between the ids that are `taken`.

    If a process of the run had the same id as one on the host, `kill -0` could mean either. `seed` varies the start,
    since with the same ids in every run a stale lock file would always name a living process.
    """
    low, high = max(pairwise(sorted(taken)), key=lambda gap: gap[1] - gap[0])
    quarter = max((high - low) // 4, 1)
    return low + quarter + seed % quarter


def host_process_ids() -> list[int]:
    """Return the ids of the host's processes, and the limit that all ids are below, as of the last second."""
    return _list_process_ids(int(time.monotonic()))


@lru_cache(maxsize=1)
def _list_process_ids(_second: int) -> list[int]:
    return [*(int(name) for name in os.listdir("/proc") if name.isdigit()), _process_id_limit()]


@cache
def _process_id_limit() -> int:
    with open("/proc/sys/kernel/pid_max", "rb") as file:
        return int(file.read())
