"""An attempt's clone: made before its first command, and emptied of its work after the last."""

import dataclasses
import os
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import IO

from remit.model.fast_dataclass import fast_replace
from remit.model.github.payloads import parse
from remit.model.limits import KEEPING_SECONDS, MIB, PATCH_BYTES, WORK_BYTES
from remit.model.outcome import AttemptEnded, CloneResult, Outcome, Reason
from remit.model.repository import branches_of
from remit.model.request import Request
from remit.model.secrets.masking import Mask
from remit.model.text.durations import format_duration
from remit.model.wording import counted
from remit.repository.clone import Clone, make_clone
from remit.repository.event_branch import branch_of
from remit.repository.export_work import Gathered, gather
from remit.repository.git import Check, Git, GitFailed, TooLarge, as_sentence
from remit.repository.leaks import Secrets
from remit.repository.mirror import Mirror
from remit.repository.sandboxed_git import SandboxedGit
from remit.repository.sources import Source, source_of
from remit.repository.store_work import keep
from remit.runfiles.events import read_event
from remit.runner.ask_worker import worker_gone
from remit.runner.job import Job
from remit.sandbox.choose import choose_sandbox
from remit.sandbox.port import Sandbox, SandboxUnavailable
from remit.sandbox.processes.stop_signal import Stop, StopSignal

PATCH = "changes.patch"

_NOT_KEPT = (GitFailed, TooLarge, AttemptEnded, OSError)
_PATIENCE = 65.0
"""Enough for the minute that a secondary rate limit lasts."""


class Cloning:
    def __init__(self, job: Job, sandbox: Sandbox | None, watch: StopSignal) -> None:
        """Raises AttemptEnded with the word for whatever stands in the way."""
        request = job.request
        self._job, self._watch = job, watch
        self._scratch = job.home.scratch(request.run_id)
        self._cell = SandboxedGit(
            sandbox, request.authority, request.definition.limits, str(job.home.root), self._scratch
        )
        self.patch_folder: str | None = None
        self._found: tuple[Gathered, IO[bytes]] | Exception | None = None
        self._open = ExitStack()
        self._seconds_left: float | None = KEEPING_SECONDS
        with ExitStack() as cleanup:
            self._clone = self._make(cleanup)

    def _make(self, cleanup: ExitStack) -> Clone:
        request, home = self._job.request, self._job.home
        repository, owner = request.definition.repository, request.owner
        assert repository and owner
        if excess := owner.excess_in(repository):
            raise AttemptEnded(Reason.REPOSITORY_UNREACHABLE, f"An admin has not allowed you {excess}.")
        source: Source
        entry = event_branch = None
        if (name := repository.on_github) and (access := request.github):
            from remit.repository.github.api import Api
            from remit.repository.github.auth import enter
            from remit.repository.github.source import OnGitHub

            patience = min(_PATIENCE, (self._watch.remaining() or 2 * _PATIENCE) / 2)
            api = cleanup.enter_context(closing(Api(access.api, home.rate_limits, self._check, patience)))
            entry = enter(api, access, name, needs_write=request.authority.permissions.pull_request)
            source = OnGitHub(entry, request.definition.limits.temp)
            if repository.event_branch and request.trigger == "github":
                payload = parse(read_event(home.event(request.run_id)) or b"{}")
                event_branch = branch_of(payload, (name, entry.name), request.task)
        else:
            cell = self._cell
            if repository.is_local and not cell.sandbox:  # a confined run may have written its metadata
                with suppress(SandboxUnavailable):
                    cell = fast_replace(cell, sandbox=choose_sandbox(self._job.sandbox))
            source = source_of(repository, owner, cell, self._watch, self._check)
        mirror = Mirror(home, owner.name, repository.source, self._check)
        clone = make_clone(repository, source, mirror, request.definition.workspace, event_branch)
        if entry and not entry.renew and request.authority.permissions.pull_request:  # an App's rights are known
            from remit.repository.github.publish import check_push

            check_push(entry, mirror.git, clone.commit, branches_of(request.task) + request.run_id)
        return clone

    def _check(self) -> None:
        if (stop := self._watch.stop()) is Stop.TIMEOUT and (timeout := self._job.request.definition.timeout):
            raise AttemptEnded(
                Reason.TIMEOUT, f"Its timeout of {format_duration(timeout)} passed while it was cloning."
            )
        if stop:
            raise AttemptEnded(Reason.REQUESTED)

    def gather(self) -> None:
        """What is written after the first call is no part of the work. `with_work` reports any failure."""
        if self._found is None:
            try:
                with self._own_time() as (watch, check):
                    # With no name, so that nothing in the sandbox can change it; unbuffered, as git reads on from it.
                    pack = tempfile.TemporaryFile(dir=os.path.dirname(self._scratch), buffering=0)  # noqa: SIM115
                    self._found = gather(self._clone, self._cell, self._open.enter_context(pack), watch, check), pack
            except _NOT_KEPT as error:
                self._found = error

    @contextmanager
    def _own_time(self) -> Iterator[tuple[StopSignal, Check]]:
        """It goes on through a cancel, but not once the worker is gone."""
        with worker_gone(self._watch.fileno()) as gone:
            watch = StopSignal(gone, self._seconds_left)

            def check() -> None:
                if watch.stop():
                    raise AttemptEnded(Reason.TIMEOUT, f"That took over {KEEPING_SECONDS} s.")

            yield watch, check
            self._seconds_left = watch.remaining()

    def with_work(self, outcome: Outcome) -> Outcome:
        warnings: list[str] = []
        with self._open:
            if outcome.reason is Reason.CANCEL_UNCONFIRMED:
                return outcome  # its processes may still be at work
            self.gather()
            assert self._found
            if isinstance(self._found, Exception):
                return _without_work(outcome, self._found)
            try:
                with self._own_time() as (_, check):
                    work, leak = self._keep(*self._found, check, warnings)
            except _NOT_KEPT as error:
                self.patch_folder = None
                return _without_work(outcome, error)
        if leak:
            said = f"Its work holds a secret, in {leak}, so it is kept only as a masked patch, and is never pushed."
            if self._job.request.authority.permissions.pull_request and not outcome.reason:
                outcome = outcome.without_work(said)
            else:
                warnings.append(said)
        return fast_replace(outcome, work=work, warnings=(*outcome.warnings, *warnings))

    def _keep(
        self, found: Gathered, pack: IO[bytes], check: Check, warnings: list[str]
    ) -> tuple[CloneResult, str | None]:
        request, clone = self._job.request, self._clone
        if found.complaint:
            warnings.append(f"Some files in the clone were not kept. {found.complaint}")
        if found.strays:
            strays = counted(found.strays, "commit")
            warnings.append(f"Only the branch that it left checked out is kept, which leaves out {strays}.")
        if found.stashes:
            warnings.append("What it left in `git stash` is not kept.")
        if found.changed_submodules:
            warnings.append(f"Its changes in {counted(found.changed_submodules, 'submodule')} are not kept.")
        if (found.head, found.tree) == (clone.commit, clone.tree):
            return CloneResult(clone.branch, clone.commit), None
        self.patch_folder = tempfile.mkdtemp(prefix="patch-", dir=self._scratch)
        git, patch = Git(check, self._job.home.branch(request.run_id)), Path(self.patch_folder, PATCH)
        branch = branches_of(request.task) + request.run_id
        kept = keep(git, clone, found, pack, branch, patch, _secrets_of(request))
        if not patch.exists():
            warnings.append(f"Its patch would be over {PATCH_BYTES // MIB} MiB, and was left out.")
        return kept


def _secrets_of(request: Request) -> Secrets:
    granted = [Mask({name: value}) for name, value in request.secrets.items()]
    return Secrets(request.mask, granted, dataclasses.replace(request, secrets={}).mask)


def _without_work(outcome: Outcome, error: Exception) -> Outcome:
    if isinstance(error, TooLarge):
        why = f"It comes to over {WORK_BYTES // MIB} MiB. Add what it builds or downloads to .gitignore."
    else:
        why = as_sentence(error)
    return outcome.without_work(f"Its work in the clone could not be kept. {why}")
