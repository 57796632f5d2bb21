"""sandbox-runtime on Linux, where it writes a bubblewrap command. Remit adds what that lacks of its own promises."""

# ruff: noqa: E402
import sys

assert sys.platform == "linux"

import os
import secrets
import shlex
import shutil
import socket
import subprocess
from collections.abc import Sequence
from contextlib import ExitStack, suppress

from remit.sandbox import libc, tree
from remit.sandbox.backstops import set_backstops
from remit.sandbox.child import Launch, spawn
from remit.sandbox.filters import denials
from remit.sandbox.namespaces import in_memory
from remit.sandbox.paths import links_to, visible_links, within, within_any
from remit.sandbox.port import SandboxUnavailable
from remit.sandbox.reach import Access
from remit.sandbox.srt.rules import Rules
from remit.sandbox.srt.runtime import SHELL, Runtime
from remit.sandbox.srt.wrapped import Door, Wrapped, launcher
from remit.sandbox.system import PROCESSOR_FACTS

_PORT = 3128
"""Where its relay listens, in the run's own network namespace."""
_AWAIT_RELAY = (
    f"until {{ : < /dev/tcp/127.0.0.1/{_PORT}; }} 2> /dev/null; do "
    '[ $SECONDS -lt 30 ] || { echo "socat did not start." >&2; exit 1; }; sleep 0.005; done'
)
_CLONE_NEWNS = 0x20000
_MS_RDONLY, _MS_NOSUID, _MS_REMOUNT, _MS_BIND, _MS_REC, _MS_SLAVE = 0x1, 0x2, 0x20, 0x1000, 0x4000, 0x80000
_MOUNTS = {"--tmpfs": 1, "--bind": 2, "--ro-bind": 2}


class Linux:
    caveats = ("Under srt, `df` gives the right figures only for a granted folder, and not for /.",)

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._bwrap, self._socat = _program("bwrap", "bubblewrap"), _program("socat", "socat")

    def check(self, rules: Rules) -> None:
        pass

    def start(self, launch: Launch, rules: Rules, door: Door, cleanup: ExitStack) -> Wrapped:
        # No grant covers /dev, so no run can put another socket in its place. Once mounted, it needs no name.
        address = f"/dev/shm/remit-{secrets.token_hex(8)}"
        door.open(_listener(address, cleanup), on_use=lambda: _remove(address))
        script, variables = launcher(launch, _PORT, any_host=door.any_host)
        # Its own filter would leave datagram sockets and keyrings open, root with capabilities, and /proc showing
        # other ids than the command knows. Ours goes on in a second sandbox, out of which the relays are not reached.
        side_doors = in_memory(denials(any_host=False, namespaces=True, supervised=False), cleanup)
        inner = [self._bwrap, "--unshare-user", "--dev-bind", "/", "/", "--cap-drop", "ALL"]
        inner += ["--seccomp", str(side_doors), SHELL, "-c", script]
        argv = self._runtime.wrap(
            "Linux", f"{_AWAIT_RELAY}; exec {shlex.join(inner)}", self._parameters(rules, address)
        )
        if argv[0] != self._bwrap:
            raise OSError("the grant takes more rules than fit on a command line; grant fewer or smaller folders")
        end = argv.index("--")
        argv[end:end] = _additions(argv[:end], rules, launch, address)

        def prepare() -> None:
            set_backstops(os.getpid(), launch.processes)
            os.dup2(_protect_devices(launch, ExitStack()).stdin, 0)

        try:
            keep = (launch.output, side_doors)
            return _Nested(launch, argv, variables, cleanup, lambda outer: spawn(outer, keep=keep, prepare=prepare))
        except subprocess.SubprocessError:
            raise OSError("the machine's devices could not be made read-only") from None

    def _parameters(self, rules: Rules, address: str) -> dict[str, object]:
        tools = (self._bwrap, self._socat, PROCESSOR_FACTS)
        shown = [path for path in rules.readable if path not in rules.homes]
        # It mounts a read path over the write paths inside it, unless each is first closed and then opened again.
        inner = [path for path in rules.writable if os.path.isdir(path) and _is_in_read_path(path, rules)]
        closed = [path for path in rules.closed if path not in ("/proc", "/dev")]
        return {
            "httpSocketPath": address,
            "socksSocketPath": address,
            "readConfig": {
                "denyOnly": [*closed, "/sys", *rules.homes, *inner],
                "allowWithinDeny": sorted({*shown, *rules.entries_of(rules.homes, Access.READ), *tools}),
            },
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


def _is_in_read_path(path: str, rules: Rules) -> bool:
    return rules.reach.access(os.path.dirname(path)) >= Access.READ and not within_any(
        os.path.dirname(path), rules.writable
    )


def _additions(arguments: Sequence[str], rules: Rules, launch: Launch, address: str) -> list[str]:
    """It hides a folder under an empty one, in which a write would succeed and vanish, and a link is missing."""
    mounts = [(arguments[at + _MOUNTS[word]], word) for at, word in enumerate(arguments) if word in _MOUNTS]

    def is_made_up(path: str) -> bool:
        return next(word for place, word in reversed(mounts) if within(path, place)) == "--tmpfs"

    added = ["--unshare-ipc", "--tmpfs", "/dev/shm", "--ro-bind", address, address, "--remount-ro", "/dev"]
    added += ["--cap-add", "CAP_SETFCAP"] if os.geteuid() == 0 else []  # to be root in the second sandbox too
    for path in rules.writable:
        if not os.path.isdir(path) and _is_in_read_path(path, rules) and path not in rules.read_only:
            added += ["--bind", path, path]
    links = rules.links(launch.used_paths)
    for link, text in (links | links_to(link for home in rules.homes for link in visible_links(home))).items():
        added += ["--symlink", text, link] if is_made_up(link) else []
    added += ["--dir", cwd] if is_made_up(cwd := os.path.realpath(launch.cwd)) else []
    for path in {*rules.closed, rules.reach.remit_home}:
        added += ["--dir", path, "--chmod", "0111", path] if os.path.isdir(path) and is_made_up(path) else []
    for path in dict(mounts):
        added += ["--remount-ro", path] if (path, "--tmpfs") in mounts and _is_on_top(path, mounts) else []
    return added


def _is_on_top(path: str, mounts: Sequence[tuple[str, str]]) -> bool:
    return next(mount for mount in reversed(mounts) if within(path, mount[0])) == (path, "--tmpfs")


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


def _remove(path: str) -> None:
    with suppress(OSError):
        os.unlink(path)


def _program(name: str, package: str) -> str:
    if not (program := shutil.which(name)):
        raise SandboxUnavailable(f"On Linux, srt needs {name}: install the {package} package.")
    return os.path.realpath(program)
