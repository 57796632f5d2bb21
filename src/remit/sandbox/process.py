"""Runs one command to its end, and leaves none of its processes behind.

The calling process must be a subreaper with no other children: every descendant it has is taken to be the command's.
"""

import errno
import os
import signal
import sys
import time
from collections.abc import Callable, Mapping
from contextlib import closing, nullcontext
from dataclasses import dataclass
from typing import NamedTuple

from remit.model.outcome import AttemptEnded, Reason
from remit.sandbox.access_recorder import AccessRecorder
from remit.sandbox.connections import more_descriptors
from remit.sandbox.policy.suggested_paths import read_refusal
from remit.sandbox.port import Sandbox
from remit.sandbox.processes import tree
from remit.sandbox.processes.child import Child, Launch, Loopback, NotRunnable, find_program, spawn_unconfined
from remit.sandbox.processes.stop_signal import Stop, StopSignal
from remit.sandbox.processes.streams import Streams

GRACE = 2.0
"""Seconds between SIGTERM and SIGKILL."""

_REAP_INTERVAL = 0.1
_WRAPPER_SECONDS = 0.1


@dataclass(frozen=True)
class Attached:
    """For a program that is talked to while it runs. What it prints as errors is its output."""

    variables: Mapping[str, str]
    stdin: int
    stdout: int
    loopback: Loopback
    """Of no effect on a run that may reach any host, which makes its own connections."""
    wakers: tuple[int, ...]
    is_done: Callable[[], bool]
    """Called often, and whenever a waker is readable. It may raise, which ends the program too."""


class Command(NamedTuple):
    argv: tuple[str, ...]
    env: Mapping[str, str]
    cwd: str
    stdin: bytes = b""
    processes: int | None = None
    """The most that it may have."""
    attached: Attached | None = None


class Exit(NamedTuple):
    code: int | None
    """As a shell reports it: 128+N for signal N. None when Remit ended the command."""
    stop: Stop | None = None


def run_process(
    command: Command,
    on_output: Callable[[bytes], None],
    watch: StopSignal,
    *,
    sandbox: Sandbox | None = None,
    witness: AccessRecorder | None = None,
    limit: float | None = None,
    meanwhile: Callable[[], None] = lambda: None,
    on_errors: Callable[[bytes], None] | None = None,
) -> Exit:
    """`limit` is a timeout in seconds for this command alone. `meanwhile` is called often, and may raise to end it.

    What the command prints as errors goes to `on_errors` if that is given, and otherwise with its output.
    """
    if (sandbox is None) != (witness is None):
        raise AttemptEnded(Reason.SANDBOX_UNAVAILABLE, "A confined run needs both a sandbox and a witness.")
    if not os.path.isdir(command.cwd):
        raise AttemptEnded(Reason.WORKSPACE_UNREACHABLE, f"The workspace {command.cwd} is gone, or is not a folder.")
    watch.await_start()
    if stop := watch.stop():
        return Exit(None, stop)
    try:
        with (
            Streams(command.stdin, on_output, on_errors) as streams,
            closing(_start(command, streams, sandbox, witness)) as child,
            more_descriptors() if sandbox or command.attached else nullcontext(),
        ):
            are_any_left = True
            try:
                tree.tie_to_our_life(child.pid)
                streams.attach()
                ending, are_any_left = _follow(child, streams, watch, limit, meanwhile, command.attached)
                if ending.stop:
                    _ask_to_stop(child, streams)
            finally:
                if are_any_left or sys.platform != "linux":  # elsewhere, there are ties to undo too
                    _leave_nothing(child)
            streams.drain()
            if ending.code is not None:
                child.confirm()
            return ending
    except NotRunnable as failure:
        on_output(os.fsencode(f"remit: {command.argv[0]}: {failure}\n"))
        return Exit(failure.code)


def _start(command: Command, streams: Streams, sandbox: Sandbox | None, witness: AccessRecorder | None) -> Child:
    def start(launch: Launch) -> Child:
        return sandbox.start(launch, witness) if sandbox and witness else Child(spawn_unconfined(launch))

    if witness:
        witness.complaints.await_output = streams.await_output
    try:
        path = command.env.get("PATH", os.defpath)
        program = find_program(command.argv[0], path, command.cwd, witness.reach if witness else None)
    except NotRunnable as failure:
        if witness and failure.withheld:
            witness.refuse(read_refusal(witness.reach, os.path.realpath(failure.withheld)))
        raise
    env = tree.marked(command.env)
    descriptors = streams.child_stdin, streams.child_errors
    launch = Launch(program, command.argv, env, command.cwd, *descriptors, command.processes, streams.child_output)
    if attached := command.attached:
        env = {**launch.env, **attached.variables}
        launch = launch._replace(env=env, stdin=attached.stdin, own_stdout=attached.stdout, loopback=attached.loopback)
    try:
        return start(launch)
    except NotRunnable as failure:
        if failure.number != errno.ENOEXEC:
            raise
    # A script with no #! line, which execvp gives to the shell.
    return start(launch._replace(program="/bin/sh", argv=("/bin/sh", program, *command.argv[1:])))


def _follow(
    child: Child,
    streams: Streams,
    watch: StopSignal,
    limit: float | None,
    meanwhile: Callable[[], None],
    attached: Attached | None,
) -> tuple[Exit, bool]:
    """How it ended, and whether any of its processes are left."""
    deadline = time.monotonic() + (float("inf") if limit is None else limit)
    streams.wake_on(child.pid, watch.fileno(), *(attached.wakers if attached else ()))
    while True:
        remaining = watch.remaining()
        streams.pump(min(_REAP_INTERVAL, deadline - time.monotonic(), GRACE if remaining is None else remaining))
        ended, are_any_left = tree.reap()
        if (status := ended.get(child.pid)) is not None:
            code = os.waitstatus_to_exitcode(status)
            return Exit(code if code >= 0 else 128 - code), are_any_left
        if stop := watch.stop() or (Stop.TIMEOUT if time.monotonic() >= deadline else None):
            streams.stop_waking()
            return Exit(None, stop), True
        meanwhile()
        if attached and attached.is_done():
            return Exit(None), True


def _ask_to_stop(child: Child, streams: Streams) -> None:
    def living() -> list[int]:
        return [process.pid for process in tree.descendants() if process.alive and process.pid not in spared]

    spared = child.hold_wrappers()
    for pid in living() or ([] if child.is_wrapper else [-child.pid]):
        tree.send(pid, signal.SIGTERM)
        tree.send(pid, signal.SIGCONT)
    deadline = time.monotonic() + GRACE
    while tree.reap()[1] and (not spared or living()) and time.monotonic() < deadline:
        pause = time.monotonic() + 0.02
        while (left := pause - time.monotonic()) > 0:
            streams.pump(left)


def _leave_nothing(child: Child) -> None:
    child.release()
    if not tree.end_descendants(child.pid, _WRAPPER_SECONDS if child.is_wrapper else 0):
        left = ", ".join(str(process.pid) for process in tree.descendants()[:10]) or "unknown"
        raise AttemptEnded(Reason.CANCEL_UNCONFIRMED, f"Some of the run's processes could not be killed (ids: {left}).")
