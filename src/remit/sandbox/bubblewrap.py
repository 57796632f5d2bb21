"""Confinement by namespaces: a run sees only what was mounted for it."""

# ruff: noqa: E402
import sys

assert sys.platform == "linux"

import errno
import os
import shutil
import threading
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial

from remit.model.confinement import Confinement
from remit.model.outcome import AttemptEnded, Reason
from remit.sandbox import libc
from remit.sandbox.child import Child, Launch, NotRunnable
from remit.sandbox.filters import denials
from remit.sandbox.mounts import mount_arguments
from remit.sandbox.port import SandboxUnavailable, takes_no_new_entries
from remit.sandbox.probe import why_broken
from remit.sandbox.reach import Access, Reach
from remit.sandbox.supervised import NEEDS, Filter, Supervised, spawn_by_thread
from remit.sandbox.supervisor.loop import Supervisor, bubblewrap_traps
from remit.sandbox.witness import Witness

_ISOLATION = ("--unshare-user", "--unshare-pid", "--unshare-ipc", "--die-with-parent", "--new-session")
_COMPLAINT = b"bwrap: "
_LONGEST_COMPLAINT = 16 * 1024

_CLONE_NEWNS = 0x20000
_MS_RDONLY, _MS_NOSUID, _MS_REMOUNT, _MS_BIND, _MS_REC, _MS_SLAVE = 0x1, 0x2, 0x20, 0x1000, 0x4000, 0x80000


def working_bubblewrap() -> "Bubblewrap":
    if not (program := shutil.which("bwrap")):
        raise SandboxUnavailable("bubblewrap is not installed: install the bubblewrap package.")
    sandbox = Bubblewrap(os.path.abspath(program))
    if problem := why_broken(sandbox):
        raise SandboxUnavailable(
            f"bubblewrap does not work here ({problem}): it must be up to date, and allowed to create user namespaces; "
            f"{NEEDS}."
        )
    return sandbox


class Bubblewrap:
    name = "bubblewrap"
    blind_spot: str | None = None

    def __init__(self, program: str) -> None:
        self._program = program

    def check(self, confinement: Confinement) -> None:
        """It can hold a run to any grant."""

    def caveats(self, reach: Reach) -> list[str]:
        return [takes_no_new_entries(home) for home in reach.open_homes() if reach.access(home) is Access.WRITE]

    def start(self, launch: Launch, witness: Witness) -> Child:
        status, status_writer = os.pipe2(os.O_CLOEXEC | os.O_NONBLOCK)
        released = threading.Event()
        supervise = partial(Supervisor, witness=witness, loopback=launch.loopback, most_processes=launch.processes)
        try:
            return _Wrapped(*self._spawn(launch, witness, status_writer, released), supervise, status, released)
        except BaseException as error:
            released.set()
            os.close(status)
            too_long = isinstance(error, NotRunnable) and error.number == errno.E2BIG
            if isinstance(error, OSError | NotRunnable) and not too_long:
                raise AttemptEnded(Reason.SANDBOX_UNAVAILABLE, f"bubblewrap could not be started: {error}") from None
            raise
        finally:
            os.close(status_writer)

    def _spawn(self, launch: Launch, witness: Witness, status: int, released: threading.Event) -> tuple[int, int]:
        reach, any_host, listens = witness.reach, witness.permissions.any_host, launch.loopback.may_listen
        with ExitStack() as cleanup:
            options, descriptors = mount_arguments(reach, launch.cwd, launch.used_paths)
            for descriptor in descriptors:
                cleanup.callback(os.close, descriptor)
            seccomp = in_memory(denials(any_host=any_host, listens=listens, namespaces=True), cleanup)
            options += [*_ISOLATION, *(() if any_host else ["--unshare-net"]), "--cap-drop", "ALL"]
            options += ["--seccomp", str(seccomp), "--json-status-fd", str(status), "--chdir", launch.cwd]
            # Passed this way, the task's variables neither apply to bwrap itself nor show in a process listing.
            options += [word for name, value in launch.env.items() for word in ("--setenv", name, value)]
            if any("\0" in option for option in options):
                raise ValueError("embedded null byte")
            packed = in_memory(os.fsencode("\0".join(options) + "\0"), cleanup)
            argv = ("bwrap", "--args", str(packed), "--", *launch.argv)
            prepare = partial(protect_devices, launch._replace(program=self._program, argv=argv, env={}), cleanup)
            traps = Filter(bubblewrap_traps(any_host=any_host, listens=listens))
            return spawn_by_thread(prepare, traps, (*descriptors, seccomp, status, packed), released)


class _Wrapped(Supervised):
    """bwrap's own complaints come through the command's pipe, and its own failure looks like exit code 1."""

    is_wrapper = True

    def __init__(
        self, pid: int, listener: int, supervise: Callable[[int], Supervisor], status: int, released: threading.Event
    ) -> None:
        super().__init__(pid, listener, supervise)
        self._released = released
        self._status = status
        self._held: bytes | None = b""

    def sift(self, chunk: bytes) -> bytes:
        if self._held is None:
            return chunk
        self._held = output = self._held + chunk
        if output.startswith(_COMPLAINT) and len(output) < _LONGEST_COMPLAINT:
            return b""
        self._held = None
        return output

    def confirm_start(self) -> bytes:
        try:
            # It reports an exit code only for a command that it did execute.
            if b'"exit-code"' in os.read(self._status, 4096):
                return self._held or b""
        except BlockingIOError:
            pass
        complaint = (self._held or b"").decode(errors="replace").strip()
        if complaint.startswith("bwrap: execvp "):
            known = (number for number in errno.errorcode if complaint.endswith(f": {os.strerror(number)}"))
            raise NotRunnable(next(known, errno.EACCES))
        raise AttemptEnded(
            Reason.SANDBOX_UNAVAILABLE, complaint or "bubblewrap ended without reporting on the command."
        )

    def close(self) -> None:
        os.close(self._status)
        self._released.set()
        super().close()


def in_memory(content: bytes, cleanup: ExitStack) -> int:
    descriptor = libc.memfd_create(b"bwrap")
    cleanup.callback(os.close, descriptor)
    os.pwrite(descriptor, content, 0)
    return descriptor


def protect_devices(launch: Launch, cleanup: ExitStack) -> Launch:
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
