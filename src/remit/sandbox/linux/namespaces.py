"""Has bubblewrap create a command's namespaces, and lets the command join them.

bubblewrap cannot start under Landlock, and cannot apply it. So it runs only a *holder*: a shell that waits, to keep the
namespaces alive. The command joins them with `setns`, from a fork that then confines itself as it would with no
namespaces.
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
from remit.sandbox.linux.ruleset import LandlockRuleset
from remit.sandbox.linux.seccomp import syscall_number
from remit.sandbox.processes import libc
from remit.sandbox.processes.child import Launch, NotRunnable, spawn
from remit.sandbox.processes.tree import read_proc_file

_CLONE_NEWNS, _CLONE_NEWIPC, _CLONE_NEWUSER = 0x20000, 0x8000000, 0x10000000
_CLONE_NEWPID, _CLONE_NEWNET = 0x20000000, 0x40000000
_ID_MAPPING_CAPABILITIES = 1 << 6 | 1 << 7 | 1 << 31  # CAP_SETGID, CAP_SETUID and CAP_SETFCAP
_CLONE_PARENT = 0x8000
_CLONE, _PIDFD_OPEN, _MOUNT_SETATTR = map(syscall_number, ("clone", "pidfd_open", "mount_setattr"))
_AT_FDCWD, _MOUNT_ATTR_NODEV, _MS_NOSUID, _MS_NOEXEC = -100, 4, 2, 8
_LAST_PID = "/proc/sys/kernel/ns_last_pid"
_READY = b"remit: ready\n"
_HOLDER_SCRIPT = 'read -r first; echo "$first" 2>&-; echo "remit: ready" >&2; read -r _'
"""Copies the first process id from stdin to stdout, which is ns_last_pid, then waits for stdin to close."""
_SOCKETS_AT_ONCE = 16
_MARKER_VARIABLES = ("REMIT_RUN_ID", "REMIT_NOTES")
"""A worker finds a dead runner's processes by these.

bubblewrap gets them because, if it is killed as it starts, it leaves a child that never exits.
"""


class Namespaces:
    """The namespaces of one command. They last, with every process in them, until `release`."""

    def __init__(self, program: str, ruleset: LandlockRuleset, env: Mapping[str, str]) -> None:
        """Start bubblewrap, without waiting for it. `env` is the command's environment."""
        self._marker_variables = {name: env[name] for name in _MARKER_VARIABLES if name in env}
        permissions = ruleset.path_rules.confinement.authority.permissions
        self.has_own_pids, self.has_own_network = not permissions.processes, not permissions.any_host
        self.mounts = plan_mounts(ruleset)
        self._spare_sockets: dict[int, list[socket.socket]] = {}
        self._cleanup = ExitStack()
        try:
            with ExitStack() as child_ends:
                self._start(program, ruleset, child_ends)
        except BaseException:
            self._cleanup.close()
            raise

    def _start(self, program: str, ruleset: LandlockRuleset, child_ends: ExitStack) -> None:
        def pipe(*, to_us: bool) -> tuple[int, int]:
            our_end, child_end = os.pipe() if to_us else os.pipe()[::-1]
            child_ends.callback(os.close, child_end)
            return our_end, child_end

        stdin_writer, stdin = pipe(to_us=False)
        stderr_reader, stderr = pipe(to_us=True)
        info_reader, info_writer = pipe(to_us=True)
        self._holder_stdin = self._cleanup.enter_context(open(stdin_writer, "wb", buffering=0))  # noqa: SIM115
        self._holder_stderr = self._cleanup.enter_context(open(stderr_reader, "rb"))  # noqa: SIM115
        self._info_pipe = self._cleanup.enter_context(open(info_reader, "rb"))  # noqa: SIM115
        options, descriptors = mount_arguments(ruleset, self.mounts, child_ends)
        options += ["--unshare-user", "--unshare-ipc", "--die-with-parent"]
        options += ["--info-fd", str(info_writer), "--chdir", "/"]
        options += ["--unshare-net"] if self.has_own_network else []
        options += ["--cap-drop", "ALL"]
        # bubblewrap would map root alone, and an archive would then say that all other files are nobody's.
        self._id_maps_ready = None
        if _may_map_all_ids():
            ready_writer, ready_reader = pipe(to_us=False)
            self._id_maps_ready = self._cleanup.enter_context(open(ready_writer, "wb", buffering=0))  # noqa: SIM115
            options, descriptors = [*options, "--userns-block-fd", str(ready_reader)], [*descriptors, ready_reader]
        options += ["--unshare-pid", "--proc", "/proc", "--cap-add", "CAP_SYS_ADMIN"] if self.has_own_pids else []
        can_set_first_pid = self.has_own_pids and os.access(_LAST_PID, os.W_OK)
        child_ends.callback(os.close, stdout := os.open(_LAST_PID if can_set_first_pid else os.devnull, os.O_WRONLY))
        arguments_file = memory_file(os.fsencode("\0".join(options) + "\0"), child_ends)
        argv = ("bwrap", "--args", str(arguments_file), "--", "/bin/sh", "-c", _HOLDER_SCRIPT)
        try:
            launch = Launch(program, argv, self._marker_variables, "/", stdin, stderr, separate_stdout=stdout)
            # bubblewrap gets both ends of the info pipe, so that it gets no SIGPIPE if the runner has just died.
            self.pid = spawn(launch, pass_fds=(*descriptors, info_writer, info_reader, arguments_file))
        except NotRunnable as error:
            raise OSError(f"{program}: {error}") from None
        with suppress(BrokenPipeError):
            self._holder_stdin.write(b"%d\n" % first_process_id(_host_process_ids(), self.pid))

    def wait_until_ready(self) -> None:
        """Wait until bubblewrap has set the namespaces up. Raises OSError with its error output if it fails."""
        info = self._info_pipe.read()
        if info and self._id_maps_ready:
            _map_all_ids(json.loads(info)["child-pid"])
            self._id_maps_ready.close()
        errors = b""
        while (line := self._holder_stderr.readline()) != _READY:
            if not line:
                raise OSError(errors.decode(errors="replace").strip() or "it ended with no word")
            errors += line
        self._holder_pidfd = libc.call("syscall", _PIDFD_OPEN, json.loads(info)["child-pid"], 0)
        self._cleanup.callback(os.close, self._holder_pidfd)

    def enter(self, launch: Launch, report_pid: Callable[[int], object]) -> None:
        """Join the namespaces. Call this between fork and exec.

        Only a child gets an id in the new PID namespace. So the fork clones itself as a sibling, reports the clone's id
        and exits, and this method returns in the clone.
        """
        stdin_is_null = os.path.samestat(os.fstat(0), os.stat(os.devnull))
        flags = _CLONE_NEWUSER | _CLONE_NEWNS | _CLONE_NEWIPC
        libc.call(
            "setns",
            self._holder_pidfd,
            flags | _CLONE_NEWPID * self.has_own_pids | _CLONE_NEWNET * self.has_own_network,
        )
        # Allow devices in /dev, but keep it read-only: they can then be written to, but their modes cannot be changed.
        clear_nodev = struct.pack("=4Q", 0, _MOUNT_ATTR_NODEV, 0, 0)
        libc.call("syscall", _MOUNT_SETATTR, _AT_FDCWD, b"/dev", 0, clear_nodev, len(clear_nodev))
        with suppress(FileNotFoundError):
            libc.call("mount", b"devpts", b"/dev/pts", b"devpts", _MS_NOSUID | _MS_NOEXEC, b"ptmxmode=0666,mode=620")
        if stdin_is_null:
            os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.chdir(launch.cwd)
        if child := libc.call("syscall", _CLONE, _CLONE_PARENT | signal.SIGCHLD, 0, 0, 0, 0):
            report_pid(child)
            os._exit(0)
        os.setsid()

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
            libc.call("setns", self._holder_pidfd, _CLONE_NEWUSER | _CLONE_NEWNET)
            socket.send_fds(channel, [b" "], [socket.socket(family).detach() for _ in range(_SOCKETS_AT_ONCE)])
        finally:
            os._exit(0)

    def release(self) -> None:
        """Close the holder's stdin, so that it exits."""
        self._holder_stdin.close()

    def close(self) -> None:
        for unused in (unused for spare in self._spare_sockets.values() for unused in spare):
            unused.close()
        self._cleanup.close()
        with suppress(ChildProcessError):  # a runner has reaped it by now
            os.waitpid(self.pid, 0)


def first_process_id(taken: list[int], seed: int) -> int:
    """Choose where a run's process ids start: well inside the longest gap between the ids that are `taken`.

    If a process of the run had the same id as one on the host, `kill -0` could mean either. `seed` varies the start,
    since with the same ids in every run a stale lock file would always name a living process.
    """
    low, high = max(pairwise(sorted(taken)), key=lambda gap: gap[1] - gap[0])
    quarter = max((high - low) // 4, 1)
    return low + quarter + seed % quarter


def _host_process_ids() -> list[int]:
    """Return the ids of the host's processes, and the limit that all ids are below."""
    return [*(int(name) for name in os.listdir("/proc") if name.isdigit()), _process_id_limit()]


@cache
def _process_id_limit() -> int:
    with open("/proc/sys/kernel/pid_max", "rb") as file:
        return int(file.read())


@cache
def _may_map_all_ids() -> bool:
    capabilities = re.search(rb"CapEff:\s*(\w+)", read_proc_file(os.getpid(), "status"))
    return (
        os.geteuid() == 0
        and capabilities is not None
        and int(capabilities[1], 16) & _ID_MAPPING_CAPABILITIES == _ID_MAPPING_CAPABILITIES
    )


def _map_all_ids(pid: int) -> None:
    """Map every user and group id to itself in the user namespace of `pid`."""
    for name in ("uid_map", "gid_map"):
        ranges = [line.split() for line in read_proc_file(os.getpid(), name).splitlines()]
        with open(f"/proc/{pid}/{name}", "wb", buffering=0) as file:
            file.write(b"".join(b"%s %s %s\n" % (first, first, count) for first, _, count in ranges))


def memory_file(content: bytes, cleanup: ExitStack) -> int:
    """Return the descriptor of an in-memory file with this content, which `cleanup` closes."""
    descriptor = libc.memfd_create(b"bwrap")
    cleanup.callback(os.close, descriptor)
    os.pwrite(descriptor, content, 0)
    return descriptor
