"""One attempt from start to finish: prepare the site, run the engine, keep the artifacts, clear up."""

import shutil
import signal
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from multiprocessing.connection import Connection
from pathlib import Path

from remit.engines.port import Engine
from remit.engines.shell import run_shell
from remit.model.agents import BUILTIN
from remit.model.definition import AgentWork
from remit.model.fast_dataclass import fast_replace
from remit.model.limits import ARTIFACT_SEARCH_SECONDS
from remit.model.outcome import AttemptEnded, Outcome, Reason
from remit.model.request import Request
from remit.runfiles.artifacts import ArtifactKeeper
from remit.runfiles.disk_space import is_for_lack_of_room
from remit.runner.attempt_context import LocalAttemptContext
from remit.runner.checks import MAKE_ROOM, precheck, verify
from remit.runner.job import Job
from remit.sandbox.processes.stop_signal import StopSignal


def execute(job: Job, worker: Connection) -> Outcome:
    if job.request.definition.repository:
        job = _in_its_clone(job)
    timeout = job.request.definition.timeout
    watch = StopSignal(worker.fileno(), timeout.total_seconds() if timeout else None, job.not_before)
    if job.request.definition.is_agent:  # a command waits just before it is spawned
        watch.await_start()
    site = LocalAttemptContext(job, watch, worker)
    try:
        site.prepare()
    except Exception as error:
        outcome = _ended_by(error, job.request, site)
    else:
        outcome = _with_files(_run_engine(job.request, site), job, site)
    return job.request.mask.outcome(site.close(outcome))


def _in_its_clone(job: Job) -> Job:
    """To the engines and the sandbox, the clone is the workspace."""
    definition = fast_replace(job.request.definition, workspace=f"{job.home.scratch(job.request.run_id)}/clone")
    return job._replace(request=fast_replace(job.request, definition=definition))


def _run_engine(request: Request, site: LocalAttemptContext) -> Outcome:
    try:
        outcome = _work_between_checks(request, site)
    except Exception as error:
        outcome = _ended_by(error, request, site)
    outcome = site.with_findings(outcome)
    return site.cloning.with_work(outcome) if site.cloning else outcome


def _work_between_checks(request: Request, site: LocalAttemptContext) -> Outcome:
    definition = request.definition
    if definition.precheck and (outcome := precheck(definition.precheck, request, site)):
        return outcome
    outcome = _engine_for(request)(request, site)
    if outcome.reason or not definition.verify:
        return outcome
    if site.cloning:
        with site.watch.stopped_clock():
            site.cloning.gather()  # now, as the caches and reports that a check writes are no part of the work
    return verify(definition.verify, outcome, request, site)


def _engine_for(request: Request) -> Engine:
    if not request.definition.is_agent:
        return run_shell
    if request.definition.is_for_openclaw:
        from remit.engines.openclaw import run_openclaw

        return run_openclaw
    if isinstance(work := request.definition.work, AgentWork) and work.agent != BUILTIN:
        from remit.engines.acp import run_coding_agent

        return run_coding_agent
    from remit.engines.builtin import run_agent

    return run_agent


def _with_files(outcome: Outcome, job: Job, site: LocalAttemptContext) -> Outcome:
    definition, reach = job.request.definition, site.reach
    if site.scratch.is_bare() and not (definition.artifacts or job.request.attempt > 1):
        return outcome
    may_read = reach.may_read if reach else lambda _: True
    keeper = ArtifactKeeper(job.home.artifacts(job.request.run_id), may_read, mask=job.request.mask)
    warnings = list(outcome.warnings)
    try:
        if job.request.attempt > 1:  # those of the last attempt are the ones that are kept
            shutil.rmtree(job.home.artifacts(job.request.run_id), ignore_errors=True)
        if site.cloning and site.cloning.patch_folder:
            keeper.keep_folder(site.cloning.patch_folder)
        keeper.keep_folder(site.scratch.artifacts)
        if definition.artifacts:
            with _time_limit(ARTIFACT_SEARCH_SECONDS):
                for pattern in definition.artifacts:
                    keeper.keep_matches(Path(definition.workspace), pattern)
    except _OutOfTime:
        warnings.append(f"The search for artifacts was stopped after {ARTIFACT_SEARCH_SECONDS} s. Narrow the patterns.")
    except (OSError, RecursionError) as error:
        warnings.append(f"Not all of the run's files could be kept: {error}.")
    return fast_replace(outcome, artifacts=keeper.artifacts, warnings=(*warnings, *keeper.warnings))


class _OutOfTime(Exception):
    pass


@contextmanager
def _time_limit(seconds: int) -> Iterator[None]:
    """By a signal, as a pattern can search for ever without yielding a match."""

    def interrupt(*_: object) -> None:
        raise _OutOfTime

    signal.signal(signal.SIGALRM, interrupt)
    signal.alarm(seconds)
    try:
        yield
    finally:
        signal.alarm(0)


def _ended_by(error: Exception, request: Request, site: LocalAttemptContext) -> Outcome:
    if isinstance(error, AttemptEnded):
        return Outcome(error.reason, error.detail)
    if is_for_lack_of_room(error):
        if site.has_begun:
            return Outcome(Reason.DISK_FULL)
        return Outcome(Reason.UNAVAILABLE, "It could not start, as the disk was full.", advice=MAKE_ROOM)
    fault = request.mask("".join(traceback.format_exception_only(error)).strip())[:1000]
    if site.has_begun:
        return Outcome(Reason.CUT_OFF_BY_ERROR, f"Remit met an error of its own, which cut the run off: {fault}.")
    return Outcome(Reason.INTERNAL_ERROR, f"Remit met an error of its own: {fault}.")
