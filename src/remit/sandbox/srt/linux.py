"""Runs a command under sandbox-runtime on Linux, where srt writes a bubblewrap command line that Remit tightens.

srt's sandbox restricts writes and the network. It would hide an unreadable folder under an empty one, so reads are
restricted by a second bubblewrap inside it, with the mounts from `masks.py`.
"""

# ruff: noqa: E402
import sys

assert sys.platform == "linux"

import json
import os
import secrets
import shlex
import shutil
import socket
import subprocess
from contextlib import ExitStack, suppress
from functools import partial

from remit.model.outcome import Refusal
from remit.sandbox.access_recorder import AccessRecorder
from remit.sandbox.linux.seccomp import compile_deny_filter
from remit.sandbox.policy.paths import is_within
from remit.sandbox.policy.system import SHARED_MEMORY
from remit.sandbox.policy.variables import LOOPBACK
from remit.sandbox.port import SandboxUnavailable
from remit.sandbox.processes import libc, tree
from remit.sandbox.processes.child import Launch, spawn
from remit.sandbox.processes.rlimits import set_kernel_limits
from remit.sandbox.srt import make_stand_ins
from remit.sandbox.srt.masks import REPORT_PORT, REPORT_WORD, STAND_INS_FOLDER, MaskPlan
from remit.sandbox.srt.rules import SrtRules, cannot_grant_error
from remit.sandbox.srt.runtime import SHELL, SrtRuntime
from remit.sandbox.srt.wrapped import ProxyListener, WrappedProcess, build_launcher

_PROXY_PORT = 3128
"""Where srt's relay to the proxy listens, in the run's network namespace."""
_CLONE_NEWNS = 0x20000
_MS_RDONLY, _MS_NOSUID, _MS_REMOUNT, _MS_BIND, _MS_REC, _MS_SLAVE = 0x1, 0x2, 0x20, 0x1000, 0x4000, 0x80000


class LinuxBackend:
    """The part of the srt sandbox that is particular to Linux."""

    caveats = (
        "Under srt, `df` is right only for / and granted folders, and each granted folder seems a mounted disk.",
        "What lies inside a folder that is not granted fails `test -e`, as another program's id fails `kill -0`.",
        "ps, pgrep and their like are refused, even for the run's own processes.",
    )
    has_own_shared_memory = True

    def __init__(self, runtime: SrtRuntime) -> None:
        self._runtime = runtime
        self._bwrap, self._socat = _find_program("bwrap", "bubblewrap"), _find_program("socat", "socat")

    def check(self, rules: SrtRules) -> None:
        """Raise SandboxUnavailable for a grant that srt cannot enforce on Linux."""
        permissions = rules.path_rules.confinement.authority.permissions
        if permissions.sockets:
            raise cannot_grant_error(f"the socket {permissions.sockets[0]} on Linux", "Reach its server through a host")
        # Each run's proxy socket is there for a moment.
        for path in (*permissions.read, *permissions.write):
            if is_within(path, SHARED_MEMORY):
                raise cannot_grant_error(path, "Keep the files in another folder")

    def start(
        self, launch: Launch, rules: SrtRules, proxy_listener: ProxyListener, cleanup: ExitStack
    ) -> WrappedProcess:
        # No grant covers /dev/shm, so no run can replace these sockets. Once they are mounted, they can be unlinked.
        services = launch.loopback.services
        addresses = [f"{SHARED_MEMORY}/remit-{secrets.token_hex(8)}" for _ in range(2 + len(services))]
        proxy_socket, report_socket, *service_sockets = addresses
        relays = dict(zip(services, service_sockets, strict=True))
        for port, address in relays.items():
            proxy_listener.open(_listen_at(address, cleanup), serve=services[port])
        proxy_listener.open(_listen_at(proxy_socket, cleanup), on_use=partial(_remove, *addresses))
        proxy_listener.open(
            _listen_at(report_socket, cleanup), serve=partial(_record_process_listing, proxy_listener.recorder)
        )
        script, variables = build_launcher(launch, _PROXY_PORT, any_host=proxy_listener.any_host)
        # srt's own filter would leave datagram sockets and keyrings open, root with capabilities, and /proc showing
        # other ids than the command knows. Ours goes on in a second sandbox, out of which the relays are not reached.
        deny_filter = memory_file(compile_deny_filter(any_host=False, namespaces=True, supervised=False), cleanup)
        masks = MaskPlan(rules, launch.used_paths, launch.cwd)
        stand_ins = memory_file(json.dumps(masks.stand_ins).encode(), cleanup)
        mounts = memory_file(os.fsencode("".join(f"{word}\0" for word in masks.arguments)), cleanup)
        inner = [self._bwrap, "--unshare-user", "--bind", "/", "/", "--args", str(mounts), "--cap-drop", "ALL"]
        inner += ["--seccomp", str(deny_filter), SHELL, "-c", script]
        make_command = shlex.join([os.path.realpath(sys.executable), "-IS", make_stand_ins.__file__])
        command = (
            f"{make_command} <&{stand_ins} || exit; {self._start_relays(relays)}; "
            f"exec {shlex.join(inner)} {stand_ins}<&-"
        )
        argv = self._runtime.wrap("Linux", command, self._parameters(rules, proxy_socket, report_socket))
        if argv[0] != self._bwrap:
            raise OSError("the grant takes more rules than fit on a command line; grant fewer or smaller folders")
        end = argv.index("--")
        added = ["--unshare-ipc", "--tmpfs", STAND_INS_FOLDER]
        added += [*(word for address in addresses for word in ("--ro-bind", address, address)), "--remount-ro", "/dev"]
        added += ["--cap-add", "CAP_SETFCAP"] if os.geteuid() == 0 else []  # to be root in the second sandbox too
        argv[end:end] = added

        def prepare() -> None:
            set_kernel_limits(os.getpid(), launch.process_limit)
            os.dup2(_make_devices_read_only(launch, ExitStack()).stdin, 0)

        try:
            pass_fds = (launch.output, deny_filter, stand_ins, mounts)
            return _NestedProcess(
                launch, argv, variables, cleanup, lambda outer: spawn(outer, pass_fds=pass_fds, before_exec=prepare)
            )
        except subprocess.SubprocessError:
            raise OSError("the machine's devices could not be made read-only") from None

    def _start_relays(self, relays: dict[int, str]) -> str:
        """Return a script that relays each port to its socket, and waits until those relays and srt's own listen."""
        starts = "".join(
            f"{shlex.quote(self._socat)} TCP-LISTEN:{port},bind={LOOPBACK},fork,backlog=128,nodelay "
            f"UNIX-CONNECT:{address} > /dev/null 2>&1 & "
            for port, address in relays.items()
        )
        connects = " && ".join(f": < /dev/tcp/{LOOPBACK}/{port}" for port in (_PROXY_PORT, REPORT_PORT, *relays))
        return (
            f"{starts}until {{ {connects}; }} 2> /dev/null; do "
            '[ $SECONDS -lt 30 ] || { echo "socat did not start." >&2; exit 1; }; sleep 0.005; done'
        )

    def _parameters(self, rules: SrtRules, proxy_socket: str, report_socket: str) -> dict[str, object]:
        return {
            "httpSocketPath": proxy_socket,
            "socksSocketPath": report_socket,
            "writeConfig": {"allowOnly": rules.writable, "denyWithinAllow": rules.read_only},
            "bwrapPath": self._bwrap,
            "socatPath": self._socat,
            "allowAllUnixSockets": True,  # leaves its filter out, for ours
            "ripgrepConfig": {"command": "/bin/true"},  # it would search only its own folder
        }


def _make_devices_read_only(launch: Launch, cleanup: ExitStack) -> Launch:
    """Remount /dev read-only if this user owns /dev/null, and return the launch with its stdin reopened if need be.

    bwrap binds the host's own /dev/null, whose owner could change its mode for everyone. On a read-only mount a device
    can still be written to, and bwrap's binds inherit the flag. This changes the mounts of the calling thread alone.
    """
    if (null := os.stat(os.devnull)).st_uid != os.geteuid():
        return launch
    libc.call("unshare", _CLONE_NEWNS)
    libc.call("mount", None, b"/", None, _MS_REC | _MS_SLAVE, None)
    libc.call("mount", b"/dev", b"/dev", None, _MS_BIND | _MS_REC, None)
    libc.call("mount", None, b"/dev", None, _MS_BIND | _MS_REMOUNT | _MS_RDONLY | _MS_NOSUID, None)
    if not os.path.samestat(os.fstat(launch.stdin), null):
        return launch
    cleanup.callback(os.close, stdin := os.open(os.devnull, os.O_RDONLY))
    return launch._replace(stdin=stdin)


class _NestedProcess(WrappedProcess):
    """A command in Remit's bubblewrap, inside srt's."""

    is_wrapper = True

    def exempt_wrappers(self) -> set[int]:
        """Also exempt srt's relays and the rest of the outer sandbox, which are known by their mount namespace."""
        wrappers, descendants = super().exempt_wrappers(), tree.descendants()
        outer = {_mount_namespace_of(process.pid) for process in descendants if process.parent == self.pid} - {None}
        return wrappers | {process.pid for process in descendants if _mount_namespace_of(process.pid) in outer}


def _mount_namespace_of(pid: int) -> str | None:
    try:
        return os.readlink(f"/proc/{pid}/ns/mnt")
    except OSError:
        return None


def _listen_at(path: str, cleanup: ExitStack) -> socket.socket:
    listener = cleanup.enter_context(socket.socket(socket.AF_UNIX))
    listener.bind(path)
    cleanup.callback(_remove, path)
    os.chmod(path, 0o600)
    listener.listen(socket.SOMAXCONN)
    return listener


def _record_process_listing(recorder: AccessRecorder, connection: socket.socket) -> None:
    """Record the refusal that the stand-in for `ps` or `pgrep` reports over this connection."""
    with connection:
        connection.settimeout(1)
        if connection.recv(len(REPORT_WORD)) == REPORT_WORD.encode():
            recorder.record_refusal(Refusal("processes", "processes"))


def _remove(*paths: str) -> None:
    for path in paths:
        with suppress(OSError):
            os.unlink(path)


def _find_program(name: str, package: str) -> str:
    if not (program := shutil.which(name)):
        raise SandboxUnavailable(f"On Linux, srt needs {name}: install the {package} package.")
    return os.path.realpath(program)


def memory_file(content: bytes, cleanup: ExitStack) -> int:
    """Return the descriptor of an in-memory file with this content, which `cleanup` closes."""
    descriptor = libc.memfd_create(b"bwrap")
    cleanup.callback(os.close, descriptor)
    os.pwrite(descriptor, content, 0)
    return descriptor
