"""Has bubblewrap make a command's namespaces, and lets the command join them.

bubblewrap cannot start under Landlock, and cannot apply it. So it runs only a shell that waits, and the command comes
in by `setns`, from a fork that then confines itself as it would with no namespaces.
"""

# ruff: noqa: E402
import sys

assert sys.platform == "linux"

import json
import os
import re
import signal
import socket
import struct
from collections.abc import Callable, Mapping
from contextlib import ExitStack, suppress
from functools import cache
from itertools import pairwise

from remit.sandbox.linux.mounts import mount_arguments, plan_mounts
from remit.sandbox.linux.ruleset import Ruleset
from remit.sandbox.linux.seccomp import syscall_number
from remit.sandbox.processes import libc
from remit.sandbox.processes.child import Launch, NotRunnable, spawn
from remit.sandbox.processes.tree import read_about

_NEW_MOUNTS, _NEW_IPC, _NEW_USERS, _NEW_PIDS, _NEW_NETWORK = 0x20000, 0x8000000, 0x10000000, 0x20000000, 0x40000000
_SET_IDS = 1 << 6 | 1 << 7 | 1 << 31  # CAP_SETGID, CAP_SETUID and CAP_SETFCAP
_CLONE_PARENT = 0x8000
_CLONE, _PIDFD_OPEN, _MOUNT_SETATTR = map(syscall_number, ("clone", "pidfd_open", "mount_setattr"))
_AT_FDCWD, _MOUNT_ATTR_NODEV, _MS_NOSUID, _MS_NOEXEC = -100, 4, 2, 8
_LAST_PID = "/proc/sys/kernel/ns_last_pid"
_READY = b"remit: ready\n"
_HOLD = 'read -r first; echo "$first" 2>&-; echo "remit: ready" >&2; read -r _'
_SOCKETS_AT_ONCE = 16
_MARKS = ("REMIT_RUN_ID", "REMIT_NOTES")
"""By which a worker finds a dead runner's processes. Killed as it starts, bubblewrap leaves a child that never ends."""


class Namespaces:
    """Starts to make them. They last, with every process in them, until `release`."""

    def __init__(self, program: str, ruleset: Ruleset, env: Mapping[str, str]) -> None:
        """`env` is the command's."""
        self._marks = {name: env[name] for name in _MARKS if name in env}
        permissions = ruleset.reach.confinement.authority.permissions
        self.has_own_pids, self.has_own_network = not permissions.processes, not permissions.any_host
        self.mounts = plan_mounts(ruleset)
        self._spare_sockets: dict[int, list[socket.socket]] = {}
        self._open = ExitStack()
        try:
            with ExitStack() as theirs:
                self._start(program, ruleset, theirs)
        except BaseException:
            self._open.close()
            raise

    def _start(self, program: str, ruleset: Ruleset, theirs: ExitStack) -> None:
        def pipe(*, to_us: bool) -> tuple[int, int]:
            ours, its = os.pipe() if to_us else os.pipe()[::-1]
            theirs.callback(os.close, its)
            return ours, its

        (hold, stdin), (said, errors), (facts, info) = pipe(to_us=False), pipe(to_us=True), pipe(to_us=True)
        self._hold = self._open.enter_context(open(hold, "wb", buffering=0))  # noqa: SIM115
        self._said = self._open.enter_context(open(said, "rb"))  # noqa: SIM115
        self._facts = self._open.enter_context(open(facts, "rb"))  # noqa: SIM115
        options, descriptors = mount_arguments(ruleset, self.mounts, theirs)
        options += ["--unshare-user", "--unshare-ipc", "--die-with-parent", "--info-fd", str(info), "--chdir", "/"]
        options += ["--unshare-net"] if self.has_own_network else []
        options += ["--cap-drop", "ALL"]
        # bubblewrap would map root alone, and an archive would then say that all other files are nobody's.
        self._maps_done = None
        if _may_map_all_ids():
            done, wait = pipe(to_us=False)
            self._maps_done = self._open.enter_context(open(done, "wb", buffering=0))  # noqa: SIM115
            options, descriptors = [*options, "--userns-block-fd", str(wait)], [*descriptors, wait]
        options += ["--unshare-pid", "--proc", "/proc", "--cap-add", "CAP_SYS_ADMIN"] if self.has_own_pids else []
        can_number = self.has_own_pids and os.access(_LAST_PID, os.W_OK)
        theirs.callback(os.close, stdout := os.open(_LAST_PID if can_number else os.devnull, os.O_WRONLY))
        packed = in_memory(os.fsencode("\0".join(options) + "\0"), theirs)
        argv = ("bwrap", "--args", str(packed), "--", "/bin/sh", "-c", _HOLD)
        try:
            launch = Launch(program, argv, self._marks, "/", stdin, errors, own_stdout=stdout)
            # With both ends of that pipe, it is not killed by writing there if the runner has just died.
            self.pid = spawn(launch, keep=(*descriptors, info, facts, packed))
        except NotRunnable as error:
            raise OSError(f"{program}: {error}") from None
        with suppress(BrokenPipeError):
            self._hold.write(b"%d\n" % first_process_id(_machine_ids(), self.pid))

    def wait_until_ready(self) -> None:
        """Raises OSError with bubblewrap's complaint."""
        facts = self._facts.read()
        if facts and self._maps_done:
            _map_all_ids(json.loads(facts)["child-pid"])
            self._maps_done.close()
        complaint = b""
        while (line := self._said.readline()) != _READY:
            if not line:
                raise OSError(complaint.decode(errors="replace").strip() or "it ended with no word")
            complaint += line
        self._member = libc.call("syscall", _PIDFD_OPEN, json.loads(facts)["child-pid"], 0)
        self._open.callback(os.close, self._member)

    def enter(self, launch: Launch, tell_pid: Callable[[int], object]) -> None:
        """In a fork. It returns in a new child of the fork's parent, since only a child gets the new process ids."""
        is_null = os.path.samestat(os.fstat(0), os.stat(os.devnull))
        kinds = _NEW_USERS | _NEW_MOUNTS | _NEW_IPC
        libc.call("setns", self._member, kinds | _NEW_PIDS * self.has_own_pids | _NEW_NETWORK * self.has_own_network)
        # On a read-only mount a device can be written to, but its owner cannot change its mode for everyone.
        with_devices = struct.pack("=4Q", 0, _MOUNT_ATTR_NODEV, 0, 0)
        libc.call("syscall", _MOUNT_SETATTR, _AT_FDCWD, b"/dev", 0, with_devices, len(with_devices))
        with suppress(FileNotFoundError):
            libc.call("mount", b"devpts", b"/dev/pts", b"devpts", _MS_NOSUID | _MS_NOEXEC, b"ptmxmode=0666,mode=620")
        if is_null:
            os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.chdir(launch.cwd)
        if child := libc.call("syscall", _CLONE, _CLONE_PARENT | signal.SIGCHLD, 0, 0, 0, 0):
            tell_pid(child)
            os._exit(0)
        os.setsid()

    def new_socket(self, family: int) -> socket.socket:
        """A stream socket on the run's own network. Only a process with one thread can go there to make one."""
        if not self._spare_sockets.get(family):
            ours, theirs = socket.socketpair()
            with ours:
                with theirs:
                    if not (maker := os.fork()):
                        self._make_sockets(family, theirs)
                made = socket.recv_fds(ours, 1, _SOCKETS_AT_ONCE, socket.MSG_CMSG_CLOEXEC)[1]
            with suppress(ChildProcessError):  # the runner collects any child that it finds
                os.waitpid(maker, 0)
            if not made:
                raise OSError("no socket could be made")
            self._spare_sockets[family] = [socket.socket(fileno=each) for each in made]
        return self._spare_sockets[family].pop()

    def _make_sockets(self, family: int, line: socket.socket) -> None:
        try:
            libc.call("setns", self._member, _NEW_USERS | _NEW_NETWORK)
            socket.send_fds(line, [b" "], [socket.socket(family).detach() for _ in range(_SOCKETS_AT_ONCE)])
        finally:
            os._exit(0)

    def release(self) -> None:
        self._hold.close()

    def close(self) -> None:
        for each in (each for spare in self._spare_sockets.values() for each in spare):
            each.close()
        self._open.close()
        with suppress(ChildProcessError):  # a runner has collected it by now
            os.waitpid(self.pid, 0)


def first_process_id(taken: list[int], seed: int) -> int:
    """Chooses where a run's process ids start: well inside the longest stretch between the ids that are `taken`.

    If a process of the run's had the id of one of the machine's, `kill -0` could mean either. `seed` varies the start,
    since with the same ids in every run a stale lock file would always name a living process.
    """
    low, high = max(pairwise(sorted(taken)), key=lambda gap: gap[1] - gap[0])
    quarter = max((high - low) // 4, 1)
    return low + quarter + seed % quarter


def _machine_ids() -> list[int]:
    """The ids of the machine's processes, and the limit that all are below."""
    return [*(int(name) for name in os.listdir("/proc") if name.isdigit()), _process_id_limit()]


@cache
def _process_id_limit() -> int:
    with open("/proc/sys/kernel/pid_max", "rb") as file:
        return int(file.read())


@cache
def _may_map_all_ids() -> bool:
    capabilities = re.search(rb"CapEff:\s*(\w+)", read_about(os.getpid(), "status"))
    return os.geteuid() == 0 and capabilities is not None and int(capabilities[1], 16) & _SET_IDS == _SET_IDS


def _map_all_ids(pid: int) -> None:
    for name in ("uid_map", "gid_map"):
        ours = [line.split() for line in read_about(os.getpid(), name).splitlines()]
        with open(f"/proc/{pid}/{name}", "wb", buffering=0) as file:
            file.write(b"".join(b"%s %s %s\n" % (first, first, count) for first, _, count in ours))


def in_memory(content: bytes, cleanup: ExitStack) -> int:
    descriptor = libc.memfd_create(b"bwrap")
    cleanup.callback(os.close, descriptor)
    os.pwrite(descriptor, content, 0)
    return descriptor
