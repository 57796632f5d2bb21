"""Finding a command's program, and starting it."""

import errno
import os
import subprocess
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from remit.model.outcome import AttemptEnded, Reason
from remit.sandbox.reach import Reach


@dataclass(frozen=True)
class Launch:
    """A command whose program has been found, and the descriptors that it starts with."""

    program: str
    argv: Sequence[str]
    env: Mapping[str, str]
    cwd: str
    stdin: int
    output: int


class NotRunnable(Exception):
    """The program could not be executed. As in a shell, that is the command's own failure."""

    def __init__(self, number: int, why: str | None = None) -> None:
        super().__init__(why or ("not found" if number == errno.ENOENT else f"cannot be run: {os.strerror(number)}"))
        self.number = number
        self.code = 127 if number == errno.ENOENT else 126


class Child:
    """A started process. A sandbox overrides what it does differently."""

    is_wrapper = False
    """Whether this is the sandbox's own program, which takes the command with it when it exits."""

    def __init__(self, process: subprocess.Popen[bytes]) -> None:
        self.pid = process.pid
        process.returncode = 0  # The caller collects it; Popen must never wait on an id that may be reused.

    def sift(self, chunk: bytes) -> bytes:
        """The part of a chunk of output that is known to be the command's."""
        return chunk

    def confirm_start(self) -> bytes:
        """After its exit: raise if the command never ran, else give any output that was held back."""
        return b""

    def close(self) -> None:
        """Release whatever served it."""


def find_program(name: str, path: str, cwd: str, reach: Reach | None) -> str:
    failure = NotRunnable(errno.ENOENT)
    for folder in [""] if "/" in name else path.split(":"):
        candidate = os.path.join(cwd, folder, name)
        if not name or not os.path.exists(candidate):
            continue
        if reach and not reach.may_read(candidate):
            failure = NotRunnable(errno.EACCES, f"cannot be run: the grant does not allow reading {candidate}")
        elif os.path.isfile(candidate) and os.access(candidate, os.X_OK):
            return candidate
        else:
            failure = NotRunnable(errno.EACCES)
    raise failure


def spawn(
    launch: Launch, *, keep: Sequence[int] = (), prepare: Callable[[], None] | None = None
) -> subprocess.Popen[bytes]:
    """Start it in a session of its own. Without `prepare` this is a vfork, several times faster than a fork."""
    try:
        return subprocess.Popen(
            launch.argv,
            executable=launch.program,
            env=launch.env,
            cwd=launch.cwd,
            stdin=launch.stdin,
            stdout=launch.output,
            stderr=launch.output,
            pass_fds=keep,
            start_new_session=True,
            preexec_fn=prepare,
        )
    except OSError as error:
        if error.filename == launch.program and error.errno:
            raise NotRunnable(error.errno) from None
        if error.filename == launch.cwd:
            detail = f"The workspace {launch.cwd} cannot be entered: {error.strerror}."
            raise AttemptEnded(Reason.WORKSPACE_UNREACHABLE, detail) from None
        raise AttemptEnded(Reason.UNAVAILABLE, f"No process could be started: {error.strerror}.") from None
