"""Traces the commands of an attempt that is to be learned from, and adds the proposal to its outcome."""

import os
import re
import sys
from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from remit.engines.scripts.find import CommandContents, find_scripts
from remit.engines.scripts.read import ScriptReader
from remit.home import account_name
from remit.model.access.permissions import Permissions
from remit.model.access.scripts import NamedScript
from remit.model.confinement import Confinement
from remit.model.definition import Definition, ShellWork
from remit.model.learning import Learned
from remit.model.outcome import AttemptEnded, Outcome
from remit.model.people import Person
from remit.model.request import Authority
from remit.runner.attempt_files import AttemptFiles
from remit.runner.caches import CACHE_PLACES
from remit.runner.job import Job
from remit.sandbox.choose import SandboxUnavailable, choose_sandbox
from remit.sandbox.learning.job_text import JobText, SpeltOutWrites
from remit.sandbox.learning.obstacles import (
    PRIVILEGE_PROGRAMS,
    CannotLearn,
    describe_privilege_use,
    find_machine_obstacle,
    quote_path,
)
from remit.sandbox.learning.stable_paths import ProposalRules
from remit.sandbox.policy.toolchains import find_toolchains
from remit.sandbox.processes.child import ChildProcess, Launch, spawn_unconfined
from remit.sandbox.processes.stop_signal import StopSignal

if TYPE_CHECKING and sys.platform == "linux":
    from remit.sandbox.learning.observer import RunObserver
    from remit.sandbox.learning.tracer import TracedProcess
elif TYPE_CHECKING:
    RunObserver = Any
    TracedProcess = Any

_MOST_SCRIPTS = 20
_TOO_SLOW = "Watching slowed it too much for its timeout, so Remit let it go on unwatched. Give it a longer `timeout`."


def find_obstacle(definition: Definition, authority: Authority, remit_home: str = os.devnull) -> str | None:
    """Return one sentence on why a task cannot be learned, or None if that is not known before it runs."""
    if definition.is_agent:
        return "It is an agent's task, whose next run may do other things. Only a shell task can be learned."
    if obstacle := find_machine_obstacle():
        return obstacle
    steps = _follow_shell_scripts(definition, authority, _make_reader(remit_home))
    programs = (name for _, found in steps for name in sorted(found.programs))
    program = next((name for name in programs if name in PRIVILEGE_PROGRAMS), None)
    return program and describe_privilege_use(program)


def _make_reader(remit_home: str) -> ScriptReader:
    return ScriptReader(Person(account_name(), is_admin=True), remit_home)


def _find_spelt_out_writes(job: Job) -> SpeltOutWrites:
    authority, reader = job.request.authority, _make_reader(str(job.home.root))
    (_, own), *scripts = _follow_shell_scripts(job.request.definition, authority, reader)
    others = list(own.changed_paths)
    for script, _ in scripts:
        found = find_scripts(replace(script, workspace=""), authority, reader)  # it may have started in any folder
        others += (*found.redirections, *found.changed_paths)
    return SpeltOutWrites(own.redirections, others)


def _follow_shell_scripts(
    definition: Definition, authority: Authority, reader: ScriptReader
) -> Iterator[tuple[Definition, CommandContents]]:
    """Yield a task with what its commands hold, and then each shell script that they call, as if it were a task."""
    pending, followed = [definition], set[NamedScript]()
    while pending:
        found = find_scripts(step := pending.pop(), authority, reader)
        yield step, found
        for named in found.scripts:
            if named not in followed and len(followed) < _MOST_SCRIPTS:
                followed.add(named)
                text = reader.read(named).text or ""
                if re.match(r"#!.*\b(?:ba|da|z|k|a)?sh\b", text) or (
                    not text.startswith("#!") and named.name.endswith(".sh")
                ):
                    pending.append(replace(definition, work=ShellWork(text), setup=None, precheck=None, verify=None))


class AttemptLearner:
    """Starts an attempt's commands under a tracer. Whatever goes wrong with tracing, the commands still run."""

    def __init__(self, job: Job, files: AttemptFiles, stop_signal: StopSignal) -> None:
        self._job, self._stop_signal = job, stop_signal
        self._obstacle = find_machine_obstacle()
        self._process: TracedProcess | None = None
        self._tracer_seconds = 0.0
        """What tracing had cost the present command, when it was last checked."""
        self._added_seconds = 0.0
        """How much the timeout has been extended."""
        try:
            if not self._obstacle:
                self._rules = _build_rules(job, files)
                self._observer = self._make_observer()
        except AttemptEnded as error:
            self._obstacle = quote_path(str(error))

    def start(self, launch: Launch) -> ChildProcess:
        """Start a command, and trace it unless that has been given up."""
        if sys.platform == "linux" and not self._obstacle:
            from remit.sandbox.learning.tracer import TracedProcess

            self._process, self._tracer_seconds = TracedProcess(launch, self._observer, self._take_result), 0.0
            return self._process
        return ChildProcess(spawn_unconfined(launch))

    def check_while_running(self) -> None:
        """Leave the time that tracing costs out of the timeout. Stop tracing once that has doubled the timeout."""
        if not self._process:
            return
        spent = max(0.0, self._process.check_tracer() - self._tracer_seconds)
        self._tracer_seconds += spent
        self._added_seconds += spent
        self._stop_signal.extend_timeout(spent)
        if (timeout := self._job.request.definition.timeout) and self._added_seconds > timeout.total_seconds():
            self._process.release(_TOO_SLOW)

    def end_setup(self) -> None:
        """Count the hosts that have been reached so far as the setup's, and not the work's."""
        if sys.platform == "linux" and not self._obstacle:
            self._observer.network.end_setup()

    def add_proposal(self, outcome: Outcome) -> Outcome:
        """Add what was learned. Only a run that succeeded has shown all that the job needs."""
        learned = Learned(obstacle=self._obstacle)
        try:
            if not (self._obstacle or outcome.reason):
                learned = self._make_proposal()
        except (CannotLearn, SandboxUnavailable) as obstacle:
            learned = Learned(obstacle=str(obstacle))
        except Exception as error:  # the job's work is done, and must not seem to have failed
            learned = Learned(obstacle=f"Remit met an error of its own: {quote_path(repr(error))}.")
        return replace(outcome, learned=learned)

    def _make_observer(self) -> "RunObserver":
        if sys.platform == "linux":
            from remit.sandbox.learning.observer import RunObserver

            return RunObserver(self._rules, JobText(self._job.request.definition), CACHE_PLACES)
        raise CannotLearn(find_machine_obstacle())

    def _make_proposal(self) -> Learned:
        if sys.platform == "linux":
            from remit.sandbox.learning.proposal import make_proposal

            sandbox, held = choose_sandbox(self._job.sandbox), self._job.request.authority.permissions
            spelt_out = _find_spelt_out_writes(self._job)
            return make_proposal(self._observer, self._rules, held, spelt_out, has_namespaces=sandbox.has_own_temp)
        raise CannotLearn(find_machine_obstacle())

    def _take_result(self, result: "RunObserver | str") -> None:
        self._process = None
        if isinstance(result, str):
            self._obstacle = result
        else:
            self._observer = result


def _build_rules(job: Job, files: AttemptFiles) -> ProposalRules:
    """Return the rules of what the task would have with no permissions at all.

    A task with a PATH of its own, as a crontab's has, must not depend on what its approver's happens to hold.
    """
    authority, home = job.request.authority, str(job.home.root)
    has_own_path = "PATH" in job.request.definition.env
    toolchains = () if has_own_path else find_toolchains(authority.path, authority.user_home, home)
    empty = replace(authority, permissions=Permissions(), toolchains=toolchains)
    return ProposalRules(
        Confinement.from_definition(job.request.definition, empty, home, (files.scratch.root, files.notes))
    )
