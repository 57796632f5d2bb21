"""Runs jobs for the tests, each in a fresh process that stands in for a runner."""

import os
import pickle
import sys
import traceback
from dataclasses import dataclass
from functools import cache

from remit.model.confinement import Confinement
from remit.model.outcome import AttemptEnded, Reason
from remit.sandbox.access_recorder import AccessRecorder, TrapState
from remit.sandbox.choose import choose_sandbox
from remit.sandbox.policy.path_rules import PathRules
from remit.sandbox.policy.system import SystemPaths
from remit.sandbox.process import CommandSpec, run_process
from remit.sandbox.processes.stop_signal import StopReason, StopSignal
from remit.sandbox.processes.tree import become_subreaper

KEPT_BYTES = 4_000_000


@dataclass
class Job:
    """A command for the driver to run, with its sandbox and confinement."""

    command: CommandSpec
    sandbox: str | None
    confinement: Confinement
    system: SystemPaths | None = None
    timeout: float = 60
    limit: float | None = None
    cancel_on: bytes | None = None
    """Cancel once this has been printed."""
    watched: bool = True
    prelude: str = ""
    """Python to run in the runner first. It may replace `sandbox` or `on_output`."""


@dataclass
class Result:
    """How a job ended, with its output and what it was refused."""

    code: int | None = None
    stop: StopReason | None = None
    output: str = ""
    largest_chunk: int = 0
    reason: Reason | None = None
    detail: str | None = None
    refusals: tuple = ()


@cache
def sandbox_named(name):
    if name and name.startswith("landlock-abi"):
        from remit.sandbox.linux.landlock import load_landlock

        return load_landlock(int(name.removeprefix("landlock-abi")))
    if name and name.startswith("bubblewrap-abi"):
        from remit.sandbox.linux.bubblewrap import load_bubblewrap

        return load_bubblewrap(int(name.removeprefix("bubblewrap-abi")))
    return name and choose_sandbox(name)


def perform(job):
    result, output = Result(), bytearray()
    cancelled, cancel = os.pipe()
    become_subreaper()

    def on_output(chunk):
        result.largest_chunk = max(result.largest_chunk, len(chunk))
        output.extend(chunk[: KEPT_BYTES - len(output)])
        if job.cancel_on and job.cancel_on in output:
            job.cancel_on = None
            os.write(cancel, b".")

    def new_recorder():
        return AccessRecorder(PathRules(job.confinement, job.system), traps=TrapState(job.watched))

    command = job.command._replace(env={**job.command.env, "RUNNER": str(os.getpid())})
    try:
        recorder = new_recorder() if job.sandbox else None
        scope = {"sandbox": sandbox_named(job.sandbox), "on_output": on_output, "os": os, "new_recorder": new_recorder}
        scope["recorder"] = recorder
        exec(job.prelude, scope)
        stop_signal = StopSignal(cancelled, job.timeout)
        ending = run_process(
            command, scope["on_output"], stop_signal, sandbox=scope["sandbox"], recorder=recorder, limit=job.limit
        )
        result.refusals = recorder.refusals if recorder else ()
        result.code, result.stop = ending.code, ending.stop
    except AttemptEnded as ended:
        result.reason, result.detail = ended.reason, ended.detail
    except Exception:
        result.detail = traceback.format_exc()
    result.output = output.decode(errors="replace")
    return result


def serve():
    while sys.stdin.buffer.peek(1):
        job = pickle.load(sys.stdin.buffer)
        sandbox_named(job.sandbox)
        if not (runner := os.fork()):
            pickle.dump(perform(job), sys.stdout.buffer)
            sys.stdout.flush()
            os._exit(0)
        if status := os.waitpid(runner, 0)[1]:
            pickle.dump(Result(detail=f"runner died: {os.waitstatus_to_exitcode(status)}"), sys.stdout.buffer)
            sys.stdout.flush()
