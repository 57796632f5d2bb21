"""Finding a command's program, and starting it."""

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
class Loopback:
    """What a command has at 127.0.0.1, whatever hosts its grant names."""

    services: Mapping[int, Callable[[socket.socket], None]] = field(default_factory=dict)
    """By port, what takes over a connection to it."""
    may_listen: bool = False
    """Once, on a port that the kernel chooses, even where the run has no loopback of its own."""


class Launch(NamedTuple):
    """A command whose program has been found, and the descriptors that it starts with."""

    program: str
    argv: Sequence[str]
    env: Mapping[str, str]
    cwd: str
    stdin: int
    output: int
    processes: int | None = None
    """The most that it may have."""
    own_stdout: int | None = None
    """With this, `output` gets only its errors."""
    loopback: Loopback = Loopback()

    @property
    def stdout(self) -> int:
        return self.output if self.own_stdout is None else self.own_stdout

    @property
    def used_paths(self) -> list[str]:
        return [self.program, self.cwd, *self.env.get("PATH", "").split(":")]


class NotRunnable(Exception):
    """The program could not be executed. As in a shell, that is the command's own failure."""

    def __init__(self, number: int, withheld: str | None = None) -> None:
        """`withheld`: the program, if it is there and the grant does not allow reading it."""
        why = f"the grant does not allow reading {withheld}" if withheld else os.strerror(number)
        super().__init__("not found" if number == errno.ENOENT else f"cannot be run: {why}")
        self.number, self.withheld = number, withheld
        self.code = 127 if number == errno.ENOENT else 126


class Child:
    """A started process. A sandbox overrides what it does differently."""

    is_wrapper = False
    """Whether the sandbox's own program takes all of the command's processes with it when it exits."""

    def __init__(self, pid: int) -> None:
        self.pid = pid

    def hold_wrappers(self) -> set[int]:
        """Before the command is asked to stop. Gives the processes that are the sandbox's own, and must be left be."""
        if not self.is_wrapper:
            return set()
        # Frozen, it cannot notice the main process go and cut short a trap that another one is running.
        tree.send(self.pid, signal.SIGSTOP)
        return {self.pid}

    def confirm(self) -> None:
        """After its exit: raise if the command never ran, or if its sandbox broke down."""

    def release(self) -> None:
        """Tell the sandbox's own processes that they may go."""

    def close(self) -> None:
        """Release whatever served it."""


def find_program(name: str, path: str, cwd: str, reach: PathRules | None) -> str:
    failure = NotRunnable(errno.ENOENT)
    for folder in [""] if "/" in name else path.split(":"):
        candidate = name if name.startswith("/") else os.path.join(cwd, folder, name)
        if not name or not os.access(candidate, os.F_OK):
            continue
        if reach and not reach.may_read(candidate):
            failure = NotRunnable(errno.EACCES, candidate)
        elif os.path.isfile(candidate) and os.access(candidate, os.X_OK):
            return candidate
        else:
            failure = NotRunnable(errno.EACCES)
    raise failure


def spawn_unconfined(launch: Launch) -> int:
    """Start it in a session of its own, at half the cost of `spawn`. It gets any descriptor that is inheritable."""
    copy = os.POSIX_SPAWN_DUP2
    try:
        os.chdir(launch.cwd)
        return os.posix_spawn(
            launch.program,
            list(launch.argv),
            launch.env,
            file_actions=((copy, launch.stdin, 0), (copy, launch.stdout, 1), (copy, launch.output, 2)),
            setsid=True,
            setsigmask=(),
            setsigdef=_ignored_signals(),
        )
    except NotImplementedError:  # a Python that was built for old systems, such as conda's, has no `setsid`
        return spawn(launch)
    except OSError as error:
        raise _not_started(error, launch) from None
    finally:
        os.chdir("/")


def spawn(launch: Launch, *, keep: Sequence[int] | None = (), prepare: Callable[[], None] | None = None) -> int:
    """Start it in a session of its own, with no descriptor but its streams and `keep`. None leaves it to `prepare`."""
    for number in _ignored_signals():
        # A handler that does nothing ignores as well, and exec resets it. `signal.signal` needs the main thread.
        libc.library.signal(number, libc.library.getpid)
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
            close_fds=keep is not None,
            pass_fds=keep or (),
            start_new_session=True,
            preexec_fn=prepare,
        )
    except OSError as error:
        raise _not_started(error, launch) from None
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, blocked)
    process.returncode = 0  # The caller collects it; Popen must never wait on an id that may be reused.
    return process.pid


@cache
def _ignored_signals() -> list[int]:
    """A child would inherit these."""
    return [int(number) for number in signal.valid_signals() if signal.getsignal(number) is signal.SIG_IGN]


def no_process(error: OSError) -> AttemptEnded:
    return AttemptEnded(Reason.UNAVAILABLE, f"No process could be started: {error.strerror}.")


def _not_started(error: OSError, launch: Launch) -> Exception:
    if error.filename == launch.cwd:
        detail = f"The workspace {launch.cwd} cannot be entered: {error.strerror}."
        return AttemptEnded(Reason.WORKSPACE_UNREACHABLE, detail)
    if error.filename == launch.program and error.errno and error.errno not in (errno.EAGAIN, errno.ENOMEM):
        return NotRunnable(error.errno)
    return no_process(error)
