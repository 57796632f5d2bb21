"""sandbox-runtime on Linux, where it writes a bubblewrap command. Remit adds what that lacks of its own promises.

srt's sandbox holds writes and the network. It would hide a folder under an empty one, so reads are held by a second
sandbox inside it, with Remit's own masks.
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
from remit.sandbox.linux.namespaces import in_memory
from remit.sandbox.linux.seccomp import denials
from remit.sandbox.policy.paths import within
from remit.sandbox.policy.system import SHARED_MEMORY
from remit.sandbox.port import SandboxUnavailable
from remit.sandbox.processes import libc, tree
from remit.sandbox.processes.child import Launch, spawn
from remit.sandbox.processes.rlimits import set_backstops
from remit.sandbox.srt import make_stand_ins
from remit.sandbox.srt.masks import LOOKED, LOOKS_PORT, STAND_INS, Masks
from remit.sandbox.srt.rules import Rules, cannot_grant
from remit.sandbox.srt.runtime import SHELL, Runtime
from remit.sandbox.srt.wrapped import ProxyListener, Wrapped, launcher

_PORT = 3128
"""Where its relay listens, in the run's own network namespace."""
_AWAIT_RELAYS = (
    f"until {{ : < /dev/tcp/127.0.0.1/{_PORT} && : < /dev/tcp/127.0.0.1/{LOOKS_PORT}; }} 2> /dev/null; do "
    '[ $SECONDS -lt 30 ] || { echo "socat did not start." >&2; exit 1; }; sleep 0.005; done'
)
_CLONE_NEWNS = 0x20000
_MS_RDONLY, _MS_NOSUID, _MS_REMOUNT, _MS_BIND, _MS_REC, _MS_SLAVE = 0x1, 0x2, 0x20, 0x1000, 0x4000, 0x80000


class Linux:
    caveats = (
        "Under srt, `df` is right only for / and granted folders, and each granted folder seems a mounted disk.",
        "What lies inside a folder that is not granted fails `test -e`, as another program's id fails `kill -0`.",
        "ps, pgrep and their like are refused, even for the run's own processes.",
    )
    has_own_shared_memory = True

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._bwrap, self._socat = _program("bwrap", "bubblewrap"), _program("socat", "socat")

    def check(self, rules: Rules) -> None:
        permissions = rules.reach.confinement.authority.permissions
        if permissions.sockets:
            raise cannot_grant(f"the socket {permissions.sockets[0]} on Linux", "Reach its server through a host")
        # The way to each run's proxy is there for a moment.
        for path in (*permissions.read, *permissions.write):
            if within(path, SHARED_MEMORY):
                raise cannot_grant(path, "Keep the files in another folder")

    def start(self, launch: Launch, rules: Rules, door: ProxyListener, cleanup: ExitStack) -> Wrapped:
        # No grant covers /dev/shm, so no run can put another socket in their place. Once mounted, they need no names.
        addresses = for_proxy, for_looks = [f"{SHARED_MEMORY}/remit-{secrets.token_hex(8)}" for _ in range(2)]
        door.open(_listener(for_proxy, cleanup), on_use=partial(_remove, *addresses))
        door.open(_listener(for_looks, cleanup), serve=partial(_hear_of_look, door.witness))
        script, variables = launcher(launch, _PORT, any_host=door.any_host)
        # Its own filter would leave datagram sockets and keyrings open, root with capabilities, and /proc showing
        # other ids than the command knows. Ours goes on in a second sandbox, out of which the relays are not reached.
        side_doors = in_memory(denials(any_host=False, namespaces=True, supervised=False), cleanup)
        masks = Masks(rules, launch.used_paths, launch.cwd)
        stand_ins = in_memory(json.dumps(masks.stand_ins).encode(), cleanup)
        mounts = in_memory(os.fsencode("".join(f"{word}\0" for word in masks.arguments)), cleanup)
        inner = [self._bwrap, "--unshare-user", "--bind", "/", "/", "--args", str(mounts), "--cap-drop", "ALL"]
        inner += ["--seccomp", str(side_doors), SHELL, "-c", script]
        make = shlex.join([os.path.realpath(sys.executable), "-IS", make_stand_ins.__file__])
        command = f"{make} <&{stand_ins} || exit; {_AWAIT_RELAYS}; exec {shlex.join(inner)} {stand_ins}<&-"
        argv = self._runtime.wrap("Linux", command, self._parameters(rules, for_proxy, for_looks))
        if argv[0] != self._bwrap:
            raise OSError("the grant takes more rules than fit on a command line; grant fewer or smaller folders")
        end = argv.index("--")
        added = ["--unshare-ipc", "--tmpfs", STAND_INS]
        added += [*(word for each in addresses for word in ("--ro-bind", each, each)), "--remount-ro", "/dev"]
        added += ["--cap-add", "CAP_SETFCAP"] if os.geteuid() == 0 else []  # to be root in the second sandbox too
        argv[end:end] = added

        def prepare() -> None:
            set_backstops(os.getpid(), launch.processes)
            os.dup2(_protect_devices(launch, ExitStack()).stdin, 0)

        try:
            keep = (launch.output, side_doors, stand_ins, mounts)
            return _Nested(launch, argv, variables, cleanup, lambda outer: spawn(outer, keep=keep, prepare=prepare))
        except subprocess.SubprocessError:
            raise OSError("the machine's devices could not be made read-only") from None

    def _parameters(self, rules: Rules, for_proxy: str, for_looks: str) -> dict[str, object]:
        return {
            "httpSocketPath": for_proxy,
            "socksSocketPath": for_looks,
            "writeConfig": {"allowOnly": rules.writable, "denyWithinAllow": rules.read_only},
            "bwrapPath": self._bwrap,
            "socatPath": self._socat,
            "allowAllUnixSockets": True,  # leaves its filter out, for ours
            "ripgrepConfig": {"command": "/bin/true"},  # it would search only its own folder
        }


def _protect_devices(launch: Launch, cleanup: ExitStack) -> Launch:
    """bwrap binds the machine's own /dev/null, whose owner could change its mode for everyone.

    On a read-only mount a device can still be written to, and bwrap's binds inherit the flag. This changes the mounts
    of the calling thread alone.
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


class _Nested(Wrapped):
    is_wrapper = True

    def hold_wrappers(self) -> set[int]:
        """The relays and the rest of the outer sandbox have its first process's mounts. The command has its own."""
        held, below = super().hold_wrappers(), tree.descendants()
        outer = {_mounts_of(process.pid) for process in below if process.parent == self.pid} - {None}
        return held | {process.pid for process in below if _mounts_of(process.pid) in outer}


def _mounts_of(pid: int) -> str | None:
    try:
        return os.readlink(f"/proc/{pid}/ns/mnt")
    except OSError:
        return None


def _listener(path: str, cleanup: ExitStack) -> socket.socket:
    listener = cleanup.enter_context(socket.socket(socket.AF_UNIX))
    listener.bind(path)
    cleanup.callback(_remove, path)
    os.chmod(path, 0o600)
    listener.listen(socket.SOMAXCONN)
    return listener


def _hear_of_look(witness: AccessRecorder, connection: socket.socket) -> None:
    with connection:
        connection.settimeout(1)
        if connection.recv(len(LOOKED)) == LOOKED.encode():
            witness.refuse(Refusal("processes", "processes"))


def _remove(*paths: str) -> None:
    for path in paths:
        with suppress(OSError):
            os.unlink(path)


def _program(name: str, package: str) -> str:
    if not (program := shutil.which(name)):
        raise SandboxUnavailable(f"On Linux, srt needs {name}: install the {package} package.")
    return os.path.realpath(program)
