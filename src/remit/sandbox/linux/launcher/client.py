"""The runner's side of the launcher: keeps one running, and has it start commands."""

# ruff: noqa: E402
import sys

assert sys.platform == "linux"

import atexit
import errno
import marshal
import os
import signal
import socket
import threading
from collections.abc import Sequence
from contextlib import ExitStack, suppress

import remit
from remit.sandbox.linux.launcher.plan import CONFINED, LISTENER, Failure, StartPlan
from remit.sandbox.linux.launcher.user_namespace import create_user_namespace
from remit.sandbox.port import LISTENER_TAKEN
from remit.sandbox.processes import tree
from remit.sandbox.processes.child import Launch, NotRunnable, classify_spawn_error, spawn, spawn_error

_PROGRAM = (
    "import sys; sys.path.append(sys.argv[1]); from remit.sandbox.linux.launcher.serve import serve; serve({namespace})"
)
_ANSWER_BYTES, _FAILURE_BYTES = 32, 16 * 1024


class Launcher:
    """A handle on the launcher process, which is started when it is first needed. `bwrap` makes its user namespace."""

    def __init__(self, bwrap: str | None) -> None:
        self.bwrap = bwrap
        self.user_namespace = -1
        self._socket: socket.socket | None = None
        self._cleanup = ExitStack()
        self._pid, self._parent = 0, (0, threading.main_thread())
        atexit.register(self.stop)  # or it would be left to process 1, which in a container may never reap it

    def fork(self, namespaces: int) -> "PendingCommand":
        """Return a new child of this process, in new namespaces of these kinds, which waits for its plan."""
        # A command is killed when the thread that started its launcher ends, so that thread must outlast it.
        if self._parent not in ((os.getpid(), threading.main_thread()), (os.getpid(), threading.current_thread())):
            self.stop()
        if self._socket and (command := self._request_fork(self._socket, namespaces)):
            return command
        self.stop()
        if command := self._request_fork(self._start(), namespaces):
            return command
        raise OSError("its launcher did not start")

    def stop(self) -> None:
        self._cleanup.close()
        if self._socket and self._parent[0] == os.getpid() and tree.is_excluded(self._pid):  # or it has been reaped
            tree.stop_excluding(self._pid)
            _kill_and_reap(self._pid)
        self._socket = None

    def _start(self) -> socket.socket:
        ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        self._cleanup.enter_context(ours)
        with theirs, open(os.devnull, "wb") as null:
            if self.bwrap:
                self.user_namespace = create_user_namespace(self.bwrap)
                self._cleanup.callback(os.close, self.user_namespace)
            package_folder = os.path.dirname(os.path.dirname(remit.__file__))
            argv = (sys.executable, "-I", "-S", "-c", _PROGRAM.format(namespace=bool(self.bwrap)), package_folder)
            env = {name: os.environ[name] for name in ("LD_LIBRARY_PATH",) if name in os.environ}
            stdout = self.user_namespace if self.bwrap else null.fileno()
            try:
                self._pid = spawn(Launch(argv[0], argv, env, "/", theirs.fileno(), null.fileno(), None, stdout))
            except NotRunnable as error:
                raise OSError(f"{sys.executable}: {error}") from None
        tree.exclude_subtree(self._pid)
        self._socket, self._parent = ours, (os.getpid(), threading.current_thread())
        return ours

    def _request_fork(self, launcher: socket.socket, namespaces: int) -> "PendingCommand | None":
        """Return None if the launcher has ended."""
        ours, theirs = socket.socketpair()
        answer = 0
        with theirs, suppress(ConnectionError):
            socket.send_fds(launcher, [b"%d" % namespaces], [theirs.fileno()])
            answer = int(launcher.recv(_ANSWER_BYTES) or 0)
        if answer > 0:
            return PendingCommand(answer, ours)
        ours.close()
        if not answer:
            return None
        error = OSError(-answer, os.strerror(-answer))
        raise spawn_error(error) if error.errno in (errno.EAGAIN, errno.ENOMEM) else error


class PendingCommand:
    """A copy of the launcher that has yet to execute its program. Closing it before that kills it."""

    def __init__(self, pid: int, channel: socket.socket) -> None:
        self.pid, self._channel, self._has_started = pid, channel, False

    def confine(self, launch: Launch, plan: StartPlan, ruleset: int) -> int:
        """Have the process confine itself, and return its seccomp listener. Its `execve` may wait for a supervisor."""
        message = marshal.dumps(vars(plan))
        descriptors: Sequence[int] = (launch.stdin, launch.stdout, launch.output, ruleset)
        if unsent := message[socket.send_fds(self._channel, [message], descriptors) :]:
            self._channel.sendall(unsent)
        self._channel.shutdown(socket.SHUT_WR)
        answer, received, _, _ = socket.recv_fds(self._channel, _FAILURE_BYTES, 1)
        if answer != CONFINED or not received:
            raise _to_exception(answer, launch)
        os.set_inheritable(received[0], False)
        return received[0]

    def wait_for_exec(self, launch: Launch) -> None:
        """Return once the program runs. Raises NotRunnable or AttemptEnded."""
        if failure := self._channel.recv(_FAILURE_BYTES):
            raise _to_exception(failure, launch)
        self._has_started = True

    def close(self) -> None:
        self._channel.close()
        if not self._has_started:
            _kill_and_reap(self.pid)


def _kill_and_reap(pid: int) -> None:
    tree.send_signal(pid, signal.SIGKILL)
    with suppress(ChildProcessError):
        os.waitpid(pid, 0)


def _to_exception(report: bytes, launch: Launch) -> Exception:
    if report in (b"", CONFINED):
        return OSError("it ended with no word")
    failure: Failure = marshal.loads(report)
    number, message, path = failure
    if path is not None and os.fsdecode(path) in (launch.program, launch.cwd):
        return classify_spawn_error(OSError(number, message, os.fsdecode(path)), launch)
    return OSError(LISTENER_TAKEN if (number, path) == (errno.EBUSY, LISTENER) else message)
