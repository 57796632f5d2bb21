"""Takes one attempt through its stages in the runner, from making its folders to clearing them away."""

import traceback
from multiprocessing.connection import Connection
from typing import TYPE_CHECKING

from remit.engines.port import Engine
from remit.model.fast_dataclass import fast_replace
from remit.model.outcome import AttemptEnded, Outcome, Reason
from remit.model.request import Request
from remit.runfiles.disk_space import is_disk_full_error
from remit.runner.artifacts import keep_artifacts
from remit.runner.attempt_context import LocalAttemptContext
from remit.runner.attempt_files import AttemptFiles
from remit.runner.checks import MAKE_ROOM, run_precheck
from remit.runner.environment import build_environment
from remit.runner.inputs import provide_first_event, provide_trigger_input
from remit.runner.job import Job
from remit.runner.limit_checks import LimitChecker
from remit.runner.next_file import add_next_start
from remit.runner.sandbox_setup import SandboxSetup
from remit.sandbox.processes.stop_signal import StopSignal

if TYPE_CHECKING:
    from remit.engines.scripts.check import ScriptCheck
    from remit.runner.cloning import AttemptClone
    from remit.runner.learning import AttemptLearner
    from remit.runner.setup_command import SetupCommand


def run_attempt(job: Job, worker: Connection) -> Outcome:
    """Run a job's attempt, and return its outcome with the secrets masked."""
    if job.request.definition.repository:
        job = _use_clone_as_workspace(job)
    request, stop_signal = job.request, _start_clock(job, worker)
    files, sandbox_setup, scripts = AttemptFiles(job), None, None
    try:
        # 1. Make the attempt's folders, and check its scripts.
        files.open()
        if scripts := _make_script_check(job, worker):
            scripts.check()
            if scripts.has_changes:
                job = job._replace(request=(request := fast_replace(request, is_watched=True)))
        # 2. Set up its sandbox and its limits.
        if not request.authority.permissions.unconfined:
            sandbox_setup = SandboxSetup(job, files)
        limits = LimitChecker(job, files, sandbox_setup)
        sandbox_variables = sandbox_setup.open() if sandbox_setup else {}
        # 3. Give it its environment, its input and its clone.
        environment = build_environment(request, files, sandbox_variables)
        environment |= sandbox_setup.inspection_variables if sandbox_setup else {}
        learner = _make_learner(job, files, stop_signal) if request.is_learning and not sandbox_setup else None
        context = LocalAttemptContext(job, worker, stop_signal, files, sandbox_setup, limits, environment, learner)
        provide_trigger_input(job, context)
        briefing = provide_first_event(job, context)
        if request.authority.permissions.github:
            from remit.runner import github_requests

            context.github = github_requests.open_github_session(job)
        setup = _make_setup_command(request, context, sandbox_setup)
        clone = _clone_repository(job, sandbox_setup, stop_signal)
        if briefing := (*briefing, *(clone.brief(context) if clone else ())):
            request = fast_replace(request, briefing=briefing)
    except Exception as error:
        outcome = _outcome_of_error(error, request, has_begun=False)
    else:
        # 4. Do the work: the setup, the precheck, the engine, then the verify command.
        try:
            outcome = _run_setup(setup, clone, scripts, learner) or _do_work(request, context, clone, scripts)
        except Exception as error:
            outcome = _outcome_of_error(error, request, has_begun=context.has_begun)
        # 5. Record what it did, and keep what it made.
        outcome = _add_observations(outcome, context, sandbox_setup)
        outcome = setup.add_observations(outcome) if setup else outcome
        if request.definition.next_run:
            outcome = add_next_start(outcome, files.scratch.next_file, request.mask)
        if context.github:
            outcome = github_requests.add_github_actions(outcome, context.github, files.scratch.github_file)
        outcome = clone.keep_work(outcome) if clone else outcome
        outcome = keep_artifacts(outcome, job, files, sandbox_setup, clone.patch_folder if clone else None)
        outcome = learner.add_proposal(outcome) if learner else outcome
    outcome = scripts.add_changes(outcome) if scripts else outcome
    # 6. Clear up, however far it got.
    return request.mask.apply_to_outcome(_clear_up(outcome, files, sandbox_setup))


def _use_clone_as_workspace(job: Job) -> Job:
    """Point the job's workspace at where its clone will be, so that the engines and the sandbox need not know of it."""
    definition = fast_replace(job.request.definition, workspace=f"{job.home.scratch(job.request.run_id)}/clone")
    return job._replace(request=fast_replace(job.request, definition=definition))


def _start_clock(job: Job, worker: Connection) -> StopSignal:
    """Start the attempt's timeout. An agent whose job came ahead of its slot waits for the slot here."""
    timeout = job.request.definition.timeout
    stop_signal = StopSignal(worker.fileno(), timeout.total_seconds() if timeout else None, job.not_before)
    if job.request.definition.is_agent:  # a command waits just before it is spawned
        stop_signal.wait_for_start_time()
    return stop_signal


def _make_learner(job: Job, files: AttemptFiles, stop_signal: StopSignal) -> "AttemptLearner":
    from remit.runner.learning import AttemptLearner

    return AttemptLearner(job, files, stop_signal)


def _make_script_check(job: Job, worker: Connection) -> "ScriptCheck | None":
    if not job.request.authority.scripts:
        return None
    from remit.engines.scripts.check import ScriptCheck

    return ScriptCheck(job.request, str(job.home.root), worker)


def _clone_repository(job: Job, sandbox_setup: SandboxSetup | None, stop_signal: StopSignal) -> "AttemptClone | None":
    if not job.request.definition.repository:
        return None
    from remit.runner.cloning import AttemptClone

    return AttemptClone(job, sandbox_setup.sandbox if sandbox_setup else None, stop_signal)


def _make_setup_command(
    request: Request, context: LocalAttemptContext, sandbox_setup: SandboxSetup | None
) -> "SetupCommand | None":
    if not request.definition.setup:
        return None
    from remit.runner.setup_command import SetupCommand

    return SetupCommand(request, context, sandbox_setup)


def _run_setup(
    setup: "SetupCommand | None",
    clone: "AttemptClone | None",
    scripts: "ScriptCheck | None",
    learner: "AttemptLearner | None",
) -> Outcome | None:
    """Run the task's setup, if it has one, and return the attempt's outcome if that ends it."""
    if not setup:
        return None
    if outcome := clone.run_setup(setup.run) if clone else setup.run():
        return outcome
    if learner:
        learner.end_setup()
    if scripts:
        scripts.check("precheck")
        scripts.check("shell")
    return None


def _do_work(
    request: Request,
    context: LocalAttemptContext,
    clone: "AttemptClone | None",
    scripts: "ScriptCheck | None",
) -> Outcome:
    """Run the precheck, the engine and the verify command, stopping at the first that ends the attempt."""
    definition = request.definition
    precheck = None if request.reply else definition.precheck  # its owner has said that there is something to do
    if precheck and (outcome := run_precheck(precheck, request, context)):
        return outcome
    if scripts and definition.precheck:
        scripts.check("shell")
    engine: Engine = definition.engine.run.load()
    verifier = None
    if definition.verify:
        from remit.runner.verifier import Verifier

        context.work_check = verifier = Verifier(definition.verify, request, context, clone, scripts)
    if clone and definition.is_agent and request.authority.permissions.pull_request:
        from remit.runner.uncommitted import UncommittedCheck

        context.work_check = UncommittedCheck(clone, context, verifier)
    outcome = engine(request, context)
    return verifier.conclude(outcome) if verifier else outcome


def _add_observations(outcome: Outcome, context: LocalAttemptContext, sandbox_setup: SandboxSetup | None) -> Outcome:
    """Add what was seen from outside the engine: the model's usage, the changed files and the sandbox's refusals."""
    outcome = fast_replace(outcome, sandbox=context.sandbox_name, usage=context.usage)
    if journal := context.journal:
        from remit.runfiles.undo.changes import summarize_changes

        outcome = fast_replace(outcome, changes=summarize_changes(journal.record, journal.new_contents))
    return sandbox_setup.add_refusals(outcome, context.failed_output) if sandbox_setup else outcome


def _clear_up(outcome: Outcome, files: AttemptFiles, sandbox_setup: SandboxSetup | None) -> Outcome:
    """Remove the attempt's temporary files, then finish its records, which is when the disk has most room."""
    if sandbox_setup:
        sandbox_setup.close()
    files.scratch.recycle()
    if sandbox_setup and (warnings := sandbox_setup.task_temp.make_room()):
        outcome = fast_replace(outcome, warnings=(*outcome.warnings, *warnings))
    return files.close(outcome)


def _outcome_of_error(error: Exception, request: Request, *, has_begun: bool) -> Outcome:
    """Turn an exception into an outcome. `has_begun` says whether any of the work may have been done."""
    if isinstance(error, AttemptEnded):
        return Outcome(error.reason, error.detail)
    if is_disk_full_error(error):
        if has_begun:
            return Outcome(Reason.DISK_FULL)
        return Outcome(Reason.UNAVAILABLE, "It could not start, as the disk was full.", advice=MAKE_ROOM)
    fault = request.mask("".join(traceback.format_exception_only(error)).strip())[:1000]
    if has_begun:
        return Outcome(Reason.CUT_OFF_BY_ERROR, f"Remit met an error of its own, which cut the run off: {fault}.")
    return Outcome(Reason.INTERNAL_ERROR, f"Remit met an error of its own: {fault}.")
