"""Clones a task's repository for one attempt, and afterwards keeps the work done there as a branch and a patch."""

import dataclasses
import os
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO

from remit.engines.port import AttemptContext
from remit.engines.quoting import fence
from remit.model.fast_dataclass import fast_replace
from remit.model.limits import MIB, PATCH_BYTES, STORE_WORK_SECONDS, WORK_BYTES
from remit.model.messages.pull_requests import write_commit_subject
from remit.model.messages.wording import format_count
from remit.model.outcome import AttemptEnded, Outcome, Reason
from remit.model.repository import get_branch_prefix
from remit.model.request import Request
from remit.model.secrets.masking import Mask
from remit.model.text.durations import format_duration
from remit.repository.export_work import ExportedWork, export_work, list_uncommitted
from remit.repository.git import Git, GitFailed, SizeLimitExceeded, StopCheck, describe_error
from remit.repository.leaks import SecretMasks
from remit.repository.sandboxed_git import SandboxedGit
from remit.repository.setup_changes import SetupRecord, record_setup
from remit.repository.snapshots import CloneSnapshot
from remit.repository.store_work import KeptWork, WorkTerms, store_work
from remit.runner.clone_start import CloneMaker
from remit.runner.inputs import provide_file
from remit.runner.job import Job
from remit.runner.setup_commit import GO_BACK_SCRIPT, GO_FORWARD_SCRIPT, find_setup_commit
from remit.runner.worker_connection import watch_worker_death
from remit.sandbox.port import Sandbox
from remit.sandbox.processes.stop_signal import StopReason, StopSignal

_PATCH_NAME = "changes.patch"

_KEEPING_ERRORS = (GitFailed, SizeLimitExceeded, AttemptEnded, OSError)
_FEEDBACK = "What has been said of that pull request, for you to weigh as a review of the work"


class AttemptClone:
    """The clone in which one attempt works.

    Constructing it makes the clone, or raises AttemptEnded with the reason why that cannot be done.
    """

    def __init__(self, job: Job, sandbox: Sandbox | None, stop_signal: StopSignal) -> None:
        request = job.request
        self._job, self._stop_signal = job, stop_signal
        self._scratch = job.home.scratch(request.run_id)
        self._sandboxed_git = SandboxedGit(
            sandbox, request.authority, request.definition.limits, str(job.home.root), self._scratch
        )
        self.patch_folder: str | None = None
        """The folder with the patch of its work, once there is one."""
        self._gathered: tuple[ExportedWork, IO[bytes]] | Exception | None = None
        self._snapshot: CloneSnapshot | None = None
        self._open_files = ExitStack()
        self._seconds_left: float | None = STORE_WORK_SECONDS
        with ExitStack() as cleanup:
            self._start = CloneMaker(job, self._sandboxed_git, stop_signal, self._raise_if_stopped, cleanup).make()
        self._clone = self._start.clone
        self._setup_commit = find_setup_commit(request, self._start, self._raise_if_stopped)
        if commit := self._setup_commit:
            self._start.notes.append(f"Setup ran at {commit[:12]}, and installed nothing that later commits ask for.")
        self._setup: SetupRecord | None = SetupRecord()
        """What the task's setup has changed. None from its start until it has passed, when there is no work to keep."""

    def brief(self, context: AttemptContext) -> list[str]:
        """Put the state of the task's pull requests in the file $REMIT_PULL_REQUEST, and return an agent's briefing."""
        start = self._start
        if self._job.request.authority.permissions.pull_request:
            report = "".join(f"{part}\n\n" for report in start.reports for part in report if part)
            provide_file(context, "REMIT_PULL_REQUEST", report.encode(errors="replace"))
        paragraphs = [" ".join(start.notes)] if start.notes else []
        paragraphs += [fence("What the clone lacks", "\n".join(start.warnings))] if start.warnings else []
        for facts, quoted in start.reports:
            paragraphs += [facts, fence(_FEEDBACK, quoted)] if quoted else [facts]
        return paragraphs

    def _raise_if_stopped(self) -> None:
        if (stop := self._stop_signal.reason()) is StopReason.TIMEOUT and (
            timeout := self._job.request.definition.timeout
        ):
            raise AttemptEnded(
                Reason.TIMEOUT, f"Its timeout of {format_duration(timeout)} passed while it was cloning."
            )
        if stop:
            raise AttemptEnded(Reason.REQUESTED)

    def run_setup(self, run: Callable[[], Outcome | None]) -> Outcome | None:
        """Run the task's setup, and set what it changes apart from the work. Return its outcome if it ends the run."""
        # No program of the run's has had the clone yet, so git may read it from outside the sandbox.
        before, self._setup = Git(self._raise_if_stopped, f"{self._clone.folder}/.git")("rev-parse", "HEAD"), None
        try:
            self._move_for_setup(GO_BACK_SCRIPT, before)
        except GitFailed as error:
            return Outcome(Reason.SETUP_FAILED, f"The clone could not be made ready for setup. {describe_error(error)}")
        if outcome := run():
            return outcome
        try:
            self._move_for_setup(GO_FORWARD_SCRIPT, before)
            self._setup = record_setup(
                self._clone, before, self._sandboxed_git, self._stop_signal, self._raise_if_stopped
            )
        except (GitFailed, SizeLimitExceeded) as error:
            return Outcome(Reason.SETUP_FAILED, f"Its setup left the clone unfit for work. {describe_error(error)}")
        return None

    def _move_for_setup(self, script: str, head: str) -> None:
        if self._setup_commit:
            arguments = (self._clone.folder, self._setup_commit, head)
            self._sandboxed_git.run(script, arguments, lambda _: None, self._stop_signal, self._raise_if_stopped)

    def gather_work(self) -> None:
        """Pack up the work in the clone as it stands. `keep_work` reports a failure.

        Only the first call counts, until `reopen`.
        """
        assert self._setup is not None
        if self._gathered is None:
            try:
                with self._keeping_deadline() as (stop_signal, check):
                    # With no name, so that nothing in the sandbox can change it; unbuffered, as git reads on from it.
                    pack = tempfile.TemporaryFile(dir=os.path.dirname(self._scratch), buffering=0)  # noqa: SIM115
                    self._gathered = (
                        export_work(
                            self._clone,
                            self._setup,
                            self._sandboxed_git,
                            self._open_files.enter_context(pack),
                            stop_signal,
                            check,
                        ),
                        pack,
                    )
            except _KEEPING_ERRORS as error:
                self._gathered = error

    def list_uncommitted(self) -> str:
        """Return a line for each of the first files that are not committed. `keep_work` reports a failure."""
        assert self._setup is not None
        with suppress(*_KEEPING_ERRORS), self._keeping_deadline() as (stop_signal, check):
            return list_uncommitted(self._clone, self._setup, self._sandboxed_git, stop_signal, check)
        return ""

    def take_snapshot(self) -> None:
        """Record the clone's files before a check, so that `reopen` can put them back."""
        self._snapshot = None
        with suppress(*_KEEPING_ERRORS):
            self._snapshot = CloneSnapshot(self._clone.folder, self._sandboxed_git, self._stop_signal)

    def reopen(self) -> bool:
        """Put the clone back as it was at `take_snapshot`, for the work to go on. False if that cannot be done."""
        if not self._snapshot:
            return False
        try:
            self._snapshot.restore()
        except _KEEPING_ERRORS:
            return False
        self._open_files.close()
        self._gathered = None
        return True

    @contextmanager
    def _keeping_deadline(self) -> Iterator[tuple[StopSignal, StopCheck]]:
        """Bound a step of keeping the work by what is left of KEEPING_SECONDS, instead of by the run's timeout.

        The step goes on through a cancel, but not once the worker is gone.
        """
        with watch_worker_death(self._stop_signal.fileno()) as worker_death:
            stop_signal = StopSignal(worker_death, self._seconds_left)

            def check() -> None:
                if stop_signal.reason():
                    raise AttemptEnded(Reason.TIMEOUT, f"That took over {STORE_WORK_SECONDS} s.")

            yield stop_signal, check
            self._seconds_left = stop_signal.remaining()

    def keep_work(self, outcome: Outcome) -> Outcome:
        """Store the work and add it to the outcome, or else add why it could not be kept."""
        warnings = list(self._start.warnings)
        with self._open_files:
            if outcome.reason is Reason.CANCEL_UNCONFIRMED:
                return outcome  # its processes may still be at work
            if self._setup is None:
                return outcome
            self.gather_work()
            assert self._gathered
            if isinstance(self._gathered, Exception):
                return _without_work(outcome, self._gathered)
            try:
                with self._keeping_deadline() as (_, check):
                    work, leak, lfs_files = self._store_work(*self._gathered, outcome, check, warnings)
            except _KEEPING_ERRORS as error:
                self.patch_folder = None
                return _without_work(outcome, error)
        if lost := _explain_lost_changes(self._gathered[0].changed_submodules, lfs_files):
            if outcome.nothing_to_report:  # its files were only for its own investigation
                warnings.append(lost)
            else:
                outcome = outcome.with_work_lost(lost)
        if leak:
            detail = f"Its work holds a secret, in {leak}, so it is kept only as a masked patch, and is never pushed."
            if self._job.request.authority.permissions.pull_request and not outcome.reason:
                outcome = outcome.with_work_lost(detail)
            else:
                warnings.append(detail)
        return fast_replace(outcome, work=work, warnings=(*outcome.warnings, *warnings))

    def _store_work(
        self, exported: ExportedWork, pack: IO[bytes], outcome: Outcome, check: StopCheck, warnings: list[str]
    ) -> KeptWork:
        """Store the branch and write the patch, adding to `warnings`."""
        request, clone = self._job.request, self._clone
        if exported.warning:
            warnings.append(f"Some files in the clone were not kept. {exported.warning}")
        if exported.unreachable_commits:
            strays = format_count(exported.unreachable_commits, "commit")
            warnings.append(f"Only the branch that it left checked out is kept, which leaves out {strays}.")
        if exported.stashes:
            warnings.append("What it left in `git stash` is not kept.")
        if mixed := ", ".join(exported.mixed_files):
            warnings.append(f"What its setup wrote in {mixed} is kept too, as the work's changes build on it.")
        if (exported.head, exported.tree) == (clone.commit, clone.tree):
            return KeptWork(self._start.no_work)
        self.patch_folder = tempfile.mkdtemp(prefix="patch-", dir=self._scratch)
        git, patch = Git(check, self._job.home.branch(request.run_id)), Path(self.patch_folder, _PATCH_NAME)
        branch = get_branch_prefix(request.task) + request.run_id
        may_publish = request.authority.permissions.pull_request
        subject = write_commit_subject(outcome, request.definition) if may_publish else None
        terms = WorkTerms(branch, self._start.no_work, _secrets_to_search_for(request), may_publish, subject)
        kept = store_work(git, clone, exported, pack, patch, terms)
        if not patch.exists():
            warnings.append(f"Its patch would be over {PATCH_BYTES // MIB} MiB, and was left out.")
        return kept


def _explain_lost_changes(submodules: Sequence[str], lfs_files: Sequence[str]) -> str | None:
    lost = [f"the submodule {path}" for path in submodules] + [f"the Git LFS file {path}" for path in lfs_files[:5]]
    return f"Its changes to {', '.join(lost)} cannot be kept, as a branch holds only a pointer there." if lost else None


def _secrets_to_search_for(request: Request) -> SecretMasks:
    granted = [Mask({name: value}) for name, value in {**request.withheld_secrets, **request.secrets}.items()]
    return SecretMasks(request.mask, granted, dataclasses.replace(request, secrets={}, withheld_secrets={}).mask)


def _without_work(outcome: Outcome, error: Exception) -> Outcome:
    if isinstance(error, SizeLimitExceeded):
        why = f"It comes to over {WORK_BYTES // MIB} MiB. Add what it builds or downloads to .gitignore."
    else:
        why = describe_error(error)
    return outcome.with_work_lost(f"Its work in the clone could not be kept. {why}")
