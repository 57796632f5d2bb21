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
from remit.sandbox.connections import raise_descriptor_limit
from remit.sandbox.policy.suggested_paths import read_refusal
from remit.sandbox.port import Sandbox
from remit.sandbox.processes import tree
from remit.sandbox.processes.child import (
    ChildProcess,
    Launch,
    LoopbackAccess,
    NotRunnable,
    find_program,
    spawn_unconfined,
)
from remit.sandbox.processes.stop_signal import StopReason, StopSignal
from remit.sandbox.processes.streams import CommandStreams

GRACE_SECONDS = 2.0
"""The time between SIGTERM and SIGKILL."""

_REAP_INTERVAL = 0.1
_WRAPPER_SECONDS = 0.1
"""How long a sandbox's wrapper gets to take its processes down, before they are searched for and killed."""


@dataclass(frozen=True)
class Interaction:
    """How to talk to a program while it runs, as with a coding agent. Only its stderr counts as its output."""

    variables: Mapping[str, str]
    """More environment variables."""
    stdin: int
    stdout: int
    loopback: LoopbackAccess
    """Has no effect on a run that may reach any host, since that makes its own connections."""
    wakers: tuple[int, ...]
    """Descriptors that turn readable when `is_done` has work to do."""
    is_done: Callable[[], bool]
    """Says whether to end the program. It is called often, and may raise, which ends the program too."""


class CommandSpec(NamedTuple):
    """A command to run, with its environment and input."""

    argv: tuple[str, ...]
    env: Mapping[str, str]
    cwd: str
    stdin: bytes = b""
    processes: int | None = None
    """The limit on its processes and threads."""
    attached: Interaction | None = None


class Exit(NamedTuple):
    """How a command ended."""

    code: int | None
    """The exit code as a shell reports it, with 128+N for signal N. None if Remit ended the command."""
    stop: StopReason | None = None


def run_process(
    command: CommandSpec,
    on_output: Callable[[bytes], None],
    stop_signal: StopSignal,
    *,
    sandbox: Sandbox | None = None,
    recorder: AccessRecorder | None = None,
    limit: float | None = None,
    on_tick: Callable[[], None] = lambda: None,
    on_errors: Callable[[bytes], None] | None = None,
    start_unconfined: Callable[[Launch], ChildProcess] | None = None,
) -> Exit:
    """Run a command to its end, in a sandbox if one is given, and then kill whatever processes it has left.

    `limit` is a timeout in seconds for this command alone. `on_tick` is called often, and may raise to end the command.
    The command's stderr goes to `on_errors` if that is given, and otherwise to `on_output`. `start_unconfined` starts
    the command, if it has no sandbox, in place of a plain spawn.
    """
    if (sandbox is None) != (recorder is None):
        raise AttemptEnded(Reason.SANDBOX_UNAVAILABLE, "A confined run needs both a sandbox and an access recorder.")
    if not os.path.isdir(command.cwd):
        raise AttemptEnded(Reason.WORKSPACE_UNREACHABLE, f"The workspace {command.cwd} is gone, or is not a folder.")
    stop_signal.wait_for_start_time()
    if stop := stop_signal.reason():
        return Exit(None, stop)
    try:
        with (
            CommandStreams(command.stdin, on_output, on_errors) as streams,
            closing(_start_command(command, streams, sandbox, recorder, start_unconfined)) as child,
            raise_descriptor_limit() if sandbox or command.attached else nullcontext(),
        ):
            are_any_left = True
            try:
                tree.kill_group_when_we_die(child.pid)
                streams.start_pumping()
                result, are_any_left = _wait_for_command(child, streams, stop_signal, limit, on_tick, command.attached)
                if result.stop:
                    _terminate_gracefully(child, streams)
            finally:
                # Other systems also have a kill-on-exit helper to shut down.
                if are_any_left or sys.platform != "linux":
                    _kill_remaining(child)
            streams.drain()
            if result.code is not None:
                child.raise_if_sandbox_failed()
            return result
    except NotRunnable as failure:
        on_output(os.fsencode(f"remit: {command.argv[0]}: {failure}\n"))
        return Exit(failure.exit_code)


def _start_command(
    command: CommandSpec,
    streams: CommandStreams,
    sandbox: Sandbox | None,
    recorder: AccessRecorder | None,
    start_unconfined: Callable[[Launch], ChildProcess] | None,
) -> ChildProcess:
    """Find the command's program and start it. Raises NotRunnable."""

    def start(launch: Launch) -> ChildProcess:
        if sandbox and recorder:
            return sandbox.start(launch, recorder)
        return start_unconfined(launch) if start_unconfined else ChildProcess(spawn_unconfined(launch))

    if recorder:
        recorder.printed_refusals.await_output = streams.await_output
    try:
        path = command.env.get("PATH", os.defpath)
        program = find_program(command.argv[0], path, command.cwd, recorder.path_rules if recorder else None)
    except NotRunnable as failure:
        if recorder and failure.unreadable_program:
            recorder.record_refusal(read_refusal(recorder.path_rules, os.path.realpath(failure.unreadable_program)))
        raise
    env = tree.with_tree_marker(command.env)
    descriptors = streams.child_stdin, streams.child_errors
    launch = Launch(program, command.argv, env, command.cwd, *descriptors, command.processes, streams.child_output)
    if attached := command.attached:
        env = {**launch.env, **attached.variables}
        launch = launch._replace(
            env=env, stdin=attached.stdin, separate_stdout=attached.stdout, loopback=attached.loopback
        )
    try:
        return start(launch)
    except NotRunnable as failure:
        if failure.error_number != errno.ENOEXEC:
            raise
    # A script with no #! line, which execvp gives to the shell.
    return start(launch._replace(program="/bin/sh", argv=("/bin/sh", program, *command.argv[1:])))


def _wait_for_command(
    child: ChildProcess,
    streams: CommandStreams,
    stop_signal: StopSignal,
    limit: float | None,
    on_tick: Callable[[], None],
    attached: Interaction | None,
) -> tuple[Exit, bool]:
    """Pump the streams until the command exits or must stop. Return how it ended, and whether processes are left."""
    deadline = time.monotonic() + (float("inf") if limit is None else limit)
    streams.wake_on(child.pid, stop_signal.fileno(), *(attached.wakers if attached else ()))
    while True:
        remaining = stop_signal.remaining()
        streams.pump(
            min(_REAP_INTERVAL, deadline - time.monotonic(), GRACE_SECONDS if remaining is None else remaining)
        )
        ended, are_any_left = tree.reap()
        if (status := ended.get(child.pid)) is not None:
            code = os.waitstatus_to_exitcode(status)
            return Exit(code if code >= 0 else 128 - code), are_any_left
        if stop := stop_signal.reason() or (StopReason.TIMEOUT if time.monotonic() >= deadline else None):
            streams.stop_waking()
            return Exit(None, stop), True
        on_tick()
        if attached and attached.is_done():
            return Exit(None), True


def _terminate_gracefully(child: ChildProcess, streams: CommandStreams) -> None:
    """Send SIGTERM to the command's processes, and pass on their output until they exit or the grace period ends."""

    def living_pids() -> list[int]:
        return [process.pid for process in tree.descendants() if process.alive and process.pid not in wrappers]

    wrappers = child.exempt_wrappers()
    for pid in living_pids() or ([] if child.is_wrapper else [-child.pid]):
        tree.send_signal(pid, signal.SIGTERM)
        tree.send_signal(pid, signal.SIGCONT)
    deadline = time.monotonic() + GRACE_SECONDS
    while tree.reap()[1] and (not wrappers or living_pids()) and time.monotonic() < deadline:
        pause_until = time.monotonic() + 0.02
        while (left := pause_until - time.monotonic()) > 0:
            streams.pump(left)


def _kill_remaining(child: ChildProcess) -> None:
    if not tree.kill_descendants(child.pid, _WRAPPER_SECONDS if child.is_wrapper else 0):
        survivors = ", ".join(str(process.pid) for process in tree.descendants()[:10]) or "unknown"
        raise AttemptEnded(
            Reason.CANCEL_UNCONFIRMED, f"Some of the run's processes could not be killed (ids: {survivors})."
        )
