"""Chooses the commits at which an attempt's clone starts, and makes it.

That is the task's branch or its event's, its open pull request, or the work of the run that it follows or replies to.
"""

from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from remit.model.delivery import DeliveryStatus
from remit.model.fast_dataclass import fast_replace
from remit.model.github.payloads import parse_payload
from remit.model.loose_json import LooseJson
from remit.model.outcome import AttemptEnded, CloneResult, Reason
from remit.model.pushes import EarlierPulls, Report, RunWork
from remit.model.repository import RUN_BRANCH_PREFIX, Repository, get_branch_prefix
from remit.repository.clone import Clone, make_clone
from remit.repository.earlier_commits import has_commit, merge_commits, start_from_commits
from remit.repository.event_branch import find_event_branch
from remit.repository.git import StopCheck
from remit.repository.mirror import Mirror
from remit.repository.sandboxed_git import SandboxedGit
from remit.repository.sources import Source, choose_source
from remit.runfiles.events import read_event
from remit.runner.job import Job
from remit.sandbox.choose import choose_sandbox
from remit.sandbox.port import SandboxUnavailable
from remit.sandbox.processes.stop_signal import StopSignal

if TYPE_CHECKING:
    from remit.repository.github.auth import SignedInRepository

_RATE_LIMIT_WAIT_SECONDS = 65.0
"""Enough for the minute that a secondary rate limit lasts."""


@dataclass
class CloneStart:
    """A new clone, with what its run is to be told of it."""

    clone: Clone
    no_work: CloneResult
    """The run's result if it changes nothing. It says which pull request any changes are for."""
    reports: list[Report] = field(default_factory=list)
    """What has become of the task's pull requests."""
    notes: list[str] = field(default_factory=list)
    """Sentences for an agent on what the clone holds."""
    warnings: list[str] = field(default_factory=list)
    """What the clone lacks, for both the agent and the receipt."""


class CloneMaker:
    """Makes one attempt's clone. `cleanup` closes its connections."""

    def __init__(
        self, job: Job, sandboxed_git: SandboxedGit, stop_signal: StopSignal, check: StopCheck, cleanup: ExitStack
    ) -> None:
        assert job.request.definition.repository and job.request.owner
        self._job, self._request, self._owner = job, job.request, job.request.owner
        self._repository = job.request.definition.repository
        self._sandboxed_git, self._stop_signal, self._check, self._cleanup = sandboxed_git, stop_signal, check, cleanup
        self._notes: list[str] = []

    def make(self) -> CloneStart:
        """Raises AttemptEnded with the reason why there can be no clone, or why the run is skipped."""
        request, repository, event_branch = self._request, self._repository, None
        if request.fork_commit and request.authority.permissions.unconfined:
            raise AttemptEnded(Reason.NOTHING_TO_DO, "Its code is a fork's, which never runs unconfined.")
        may_publish = request.authority.permissions.pull_request
        source, sign_in = self._open_source(repository, may_publish=may_publish)
        payload = self._read_payload() if sign_in else LooseJson(None)
        names = (repository.on_github or "", sign_in.name if sign_in else "")
        subject, closes = _find_subject(payload, names)
        if earlier := request.reply.last_work if request.reply else request.parent_work and request.parent_work.work:
            repository = fast_replace(repository, branch=earlier.target)
            subject, closes = (earlier.subject, earlier.closes) if request.reply else (subject, closes)
        elif sign_in and request.first_trigger == "github" and not request.fork_commit:
            event_branch = find_event_branch(payload, names, request.task, request.definition)
        target = event_branch or repository.branch or (sign_in and sign_in.default_branch)
        pulls = EarlierPulls()
        if sign_in and target and request.pushes:
            from remit.repository.github.earlier_pulls import find_earlier_pulls

            pulls = find_earlier_pulls(sign_in, request, target, subject)
        if pulls.branch:
            start_at = pulls.branch if pulls.is_open else pulls.target
            repository, event_branch, subject = fast_replace(repository, branch=start_at), None, pulls.subject
        mirror = self._open_mirror(repository)
        clone = make_clone(repository, source, mirror, request.definition.workspace, event_branch)
        if sign_in and request.fork_commit:
            from remit.repository.fork_commit import check_out_fork_commit, leave_out_agent_files

            if request.authority.agent:
                leave_out_agent_files(clone, self._check)
                self._notes.append("Files such as AGENTS.md and .claude are not checked out, but `git show` has them.")
            clone = check_out_fork_commit(clone, sign_in, mirror, request.fork_commit, request.definition.limits.temp)
        if sign_in and may_publish and not sign_in.renew:  # an App's rights are known
            from remit.repository.github.publish import check_push

            check_push(sign_in, mirror.git, clone.commit, get_branch_prefix(request.task) + request.run_id)
        clone = self._add_earlier_work(clone, pulls)
        no_work = CloneResult(
            clone.branch,
            clone.commit,
            into=pulls.target if pulls.is_open else None,
            adds_to=pulls.branch,
            subject=subject,
            closes=closes,
            last_push=request.pushes[0].run_id if request.pushes else None,
        )
        start = CloneStart(clone, no_work, pulls.reports, self._notes)
        usual = self._repository.branch or (sign_in and sign_in.default_branch) or no_work.target
        self._fill(start, source, usual if no_work.target.startswith(RUN_BRANCH_PREFIX) else no_work.target)
        return start

    def _open_source(
        self, repository: Repository, *, may_publish: bool = False
    ) -> "tuple[Source, SignedInRepository | None]":
        """Check the owner's access to a repository, and return the way to fetch it."""
        if excess := self._owner.explain_clone_beyond_bounds(repository):
            raise AttemptEnded(Reason.REPOSITORY_UNREACHABLE, f"An admin has not allowed you {excess}.")
        if (name := repository.on_github) and (access := self._request.github):
            from remit.repository.github.api import GitHubClient
            from remit.repository.github.auth import GitHubSource, sign_in_to_repository
            from remit.repository.github.feedback import READ_RIGHTS

            left = self._stop_signal.remaining() or 2 * _RATE_LIMIT_WAIT_SECONDS
            api = GitHubClient(
                access.api, self._job.home.rate_limits, self._check, min(_RATE_LIMIT_WAIT_SECONDS, left / 2)
            )
            self._cleanup.enter_context(closing(api))
            rights = READ_RIGHTS if may_publish and self._request.pushes else None
            sign_in = sign_in_to_repository(api, access, name, needs_write=may_publish, rights=rights)
            return GitHubSource(sign_in, self._request.definition.limits.temp), sign_in
        sandboxed_git = self._sandboxed_git
        if repository.is_local and not sandboxed_git.sandbox:  # a confined run may have written its metadata
            with suppress(SandboxUnavailable):
                sandboxed_git = fast_replace(sandboxed_git, sandbox=choose_sandbox(self._job.sandbox))
        return choose_source(repository, self._owner, sandboxed_git, self._stop_signal, self._check), None

    def _open_mirror(self, repository: Repository) -> Mirror:
        return Mirror(self._job.home, self._owner.name, repository.source, self._check)

    def _read_payload(self) -> LooseJson:
        """Return the GitHub event that began the run, its chain or its conversation. It is empty if none did."""
        event = self._request.event
        body = read_event(self._job.home.event(event.run_id)) if event and event.trigger == "github" else None
        return parse_payload(body or b"{}")

    def _add_earlier_work(self, clone: Clone, pulls: EarlierPulls) -> Clone:
        """Add the commits that have yet to reach the pull request, and then the parent's or the conversation's."""
        request, is_bare = self._request, not pulls.is_open
        for unsent in pulls.unsent:
            if not is_bare:
                self._merge(clone, unsent)  # if it conflicts, its delivery will say so
            elif has_commit(clone, unsent.work.base_commit, self._check):
                clone, is_bare = self._start_from(clone, unsent), False
        if request.reply and (run := request.reply.run_with_commits) and run.outcome.work:
            return self._add_replied_work(clone, RunWork(run.id, run.outcome.work), pulls, is_bare=is_bare)
        if request.parent and (parent := request.parent_work):
            if parent.work.count and not parent.work.branch:
                raise AttemptEnded(Reason.NO_REPOSITORY, "Its parent's commits were not kept.")
            if is_bare:
                clone = self._start_from(clone, parent)
            elif parent.work.branch and not self._merge(clone, parent):
                raise AttemptEnded(
                    Reason.WORK_NOT_KEPT,
                    "Its parent's commits could not be merged with those of its open pull request. "
                    "Merge or close that, or give the task `when_open: new`.",
                )
            self._notes.append(f"The clone has the work of `{request.parent.task}`, and yours is added to it.")
        return clone

    def _add_replied_work(self, clone: Clone, replied: RunWork, pulls: EarlierPulls, *, is_bare: bool) -> Clone:
        push = next((push for push in self._request.pushes if push.run_id == replied.run_id), None)
        branch = push.branch if push else replied.work.adds_to
        # What has arrived is as people have left it since, and what they took out must not come back.
        has_arrived = push is not None and push.status is DeliveryStatus.DELIVERED
        if has_arrived and (branch in pulls.merged or branch == pulls.branch):
            if branch in pulls.merged:
                self._notes.append(f"Your earlier commits have been merged, so the clone is at {clone.branch} today.")
            return clone
        if is_bare and branch not in pulls.merged:
            if not branch or has_commit(clone, replied.work.base_commit, self._check):
                return self._start_from(clone, replied)
        elif self._merge(clone, replied):
            return clone
        self._notes.append("Your last commits no longer fit the branch, so the clone lacks them after all.")
        return clone

    def _start_from(self, clone: Clone, earlier: RunWork) -> Clone:
        return start_from_commits(clone, earlier.work, self._job.home.branch(earlier.run_id), self._check)

    def _merge(self, clone: Clone, earlier: RunWork) -> bool:
        return merge_commits(clone, earlier.work, self._job.home.branch(earlier.run_id), self._check)

    def _fill(self, start: CloneStart, source: Source, trusted_branch: str) -> None:
        """Add the submodules and the Git LFS files."""
        from remit.repository.submodules import CloneFiller

        filler = CloneFiller(self._request, lambda other: self._open_source(other)[0], self._open_mirror, self._check)
        filler.fill(start.clone.folder, self._repository, source, f"refs/remotes/origin/{trusted_branch}")
        start.notes += filler.notes
        start.warnings += filler.warnings


def _find_subject(payload: LooseJson, names: tuple[str, ...]) -> tuple[int | None, int | None]:
    """Return the number of the issue or pull request that an event is about, and again if it is an issue."""
    if payload["repository.full_name"].text.lower() not in {name.lower() for name in names}:
        return None, None
    issue, pull = (payload[f"{kind}.number"].of_type(int) for kind in ("issue", "pull_request"))
    return issue or pull, None if pull or "pull_request" in payload["issue"].fields else issue
