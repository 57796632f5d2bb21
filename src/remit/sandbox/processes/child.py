"""Finds a command's program on the PATH, and starts it as a child process."""

import errno
import os
import signal
import socket
import subprocess
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import NamedTuple

from remit.model.outcome import AttemptEnded, Reason
from remit.sandbox.policy.path_rules import PathRules
from remit.sandbox.processes import libc, tree


@dataclass(frozen=True)
class LoopbackAccess:
    """What a command may use at 127.0.0.1, whatever hosts its grant names."""

    services: Mapping[int, Callable[[socket.socket], None]] = field(default_factory=dict)
    """For each port that Remit serves to the command, the function that takes over a connection to it."""
    may_listen: bool = False
    """Whether the command may listen once on a port of the kernel's choice, even with no network namespace."""
    own_port: int = 0
    """A port at which the command may listen and connect, for a sandbox that must be told beforehand. 0 for none."""
    listen_on_host: Callable[[], None] = lambda: None
    """Opens the services' ports on the machine's 127.0.0.1, for a sandbox that cannot hand connections over."""


class Launch(NamedTuple):
    """A command whose program has been found, and the descriptors that it starts with."""

    program: str
    argv: Sequence[str]
    env: Mapping[str, str]
    cwd: str
    stdin: int
    output: int
    """Gets stderr, and stdout too unless that has a descriptor of its own."""
    process_limit: int | None = None
    separate_stdout: int | None = None
    loopback: LoopbackAccess = LoopbackAccess()

    @property
    def stdout(self) -> int:
        return self.output if self.separate_stdout is None else self.separate_stdout

    @property
    def used_paths(self) -> list[str]:
        """The paths that the command needs to start, unresolved."""
        return [self.program, self.cwd, *self.env.get("PATH", "").split(":")]


class NotRunnable(Exception):
    """The program could not be executed. As in a shell, that is the command's own failure."""

    def __init__(self, error_number: int, unreadable_program: str | None = None) -> None:
        """`unreadable_program` is the program's path, if it exists and the grant does not allow reading it."""
        why = (
            f"the grant does not allow reading {unreadable_program}"
            if unreadable_program
            else os.strerror(error_number)
        )
        super().__init__("not found" if error_number == errno.ENOENT else f"cannot be run: {why}")
        self.error_number, self.unreadable_program = error_number, unreadable_program
        self.exit_code = 127 if error_number == errno.ENOENT else 126


class ChildProcess:
    """A started command. Each sandbox overrides what it does differently."""

    is_wrapper = False
    """Whether the command runs under a program of the sandbox's, whose exit kills all of the command's processes."""

    def __init__(self, pid: int) -> None:
        self.pid = pid

    def exempt_wrappers(self) -> set[int]:
        """Return the sandbox's own processes, which must not get the SIGTERM that the command is about to."""
        if not self.is_wrapper:
            return set()
        # Stop the wrapper, or it would see the main process exit and kill others that are still handling SIGTERM.
        tree.send_signal(self.pid, signal.SIGSTOP)
        return {self.pid}

    def raise_if_sandbox_failed(self) -> None:
        """Raise, once the process has exited, if the command never ran or its sandbox broke down."""

    def close(self) -> None:
        """Free the threads and descriptors that served the command."""


def find_program(name: str, path: str, cwd: str, path_rules: PathRules | None) -> str:
    """Search `path` for a program as a shell would, skipping any that the run may not read. Raises NotRunnable."""
    failure = NotRunnable(errno.ENOENT)
    for folder in [""] if "/" in name else path.split(":"):
        candidate = name if name.startswith("/") else os.path.join(cwd, folder, name)
        if not name or not os.access(candidate, os.F_OK):
            continue
        if path_rules and not path_rules.may_read(candidate):
            failure = NotRunnable(errno.EACCES, candidate)
        elif os.path.isfile(candidate) and os.access(candidate, os.X_OK):
            return candidate
        else:
            failure = NotRunnable(errno.EACCES)
    raise failure


def spawn_unconfined(launch: Launch) -> int:
    """Start a program in a new session, at half the cost of `spawn`. It inherits every inheritable descriptor."""
    dup2 = os.POSIX_SPAWN_DUP2
    try:
        os.chdir(launch.cwd)
        return os.posix_spawn(
            launch.program,
            list(launch.argv),
            launch.env,
            file_actions=((dup2, launch.stdin, 0), (dup2, launch.stdout, 1), (dup2, launch.output, 2)),
            setsid=True,
            setsigmask=(),
            setsigdef=_ignored_signals(),
        )
    except NotImplementedError:  # a Python that was built for old systems, such as conda's, has no `setsid`
        return spawn(launch)
    except OSError as error:
        raise classify_spawn_error(error, launch) from None
    finally:
        os.chdir("/")


def spawn(launch: Launch, *, pass_fds: Sequence[int] | None = (), before_exec: Callable[[], None] | None = None) -> int:
    """Start a program in a new session, and return its process id.

    It inherits only its standard streams and `pass_fds`. If that is None, `before_exec` must deal with the other
    descriptors.
    """
    for signal_number in _ignored_signals():
        # A child inherits SIG_IGN, but exec resets a handler. So ignore the signal with a handler that does nothing.
        # This goes through libc because `signal.signal` needs the main thread.
        libc.library.signal(signal_number, libc.library.getpid)
    blocked = signal.pthread_sigmask(signal.SIG_SETMASK, ())
    try:
        process = subprocess.Popen(
            launch.argv,
            executable=launch.program,
            env=launch.env,
            cwd=launch.cwd,
            stdin=launch.stdin,
            stdout=launch.stdout,
            stderr=launch.output,
            close_fds=pass_fds is not None,
            pass_fds=pass_fds or (),
            start_new_session=True,
            preexec_fn=before_exec,
        )
    except OSError as error:
        raise classify_spawn_error(error, launch) from None
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, blocked)
    # The caller reaps the child. Popen must never wait on an id that may have been reused.
    process.returncode = 0
    return process.pid


@cache
def _ignored_signals() -> list[int]:
    """Return the signals that this process ignores, which a child would inherit as ignored."""
    return [int(number) for number in signal.valid_signals() if signal.getsignal(number) is signal.SIG_IGN]


def spawn_error(error: OSError) -> AttemptEnded:
    """Return the error that ends an attempt when the system cannot start a process."""
    return AttemptEnded(Reason.UNAVAILABLE, f"No process could be started: {error.strerror}.")


def classify_spawn_error(error: OSError, launch: Launch) -> Exception:
    """Return the exception that blames a failed start on the workspace, the program or the system."""
    if error.filename == launch.cwd:
        detail = f"The workspace {launch.cwd} cannot be entered: {error.strerror}."
        return AttemptEnded(Reason.WORKSPACE_UNREACHABLE, detail)
    if error.filename == launch.program and error.errno and error.errno not in (errno.EAGAIN, errno.ENOMEM):
        return NotRunnable(error.errno)
    return spawn_error(error)
