"""Pushes to one of Remit's branches on GitHub. No push is forced, so no commit there is ever replaced."""

import os
import re
from dataclasses import dataclass, replace

from remit.model.repository import RUN_BRANCH_PREFIX, is_branch
from remit.repository.errors import RepositoryUnavailable, RepositoryUnreachable
from remit.repository.git import Git, GitFailed, is_ancestor
from remit.repository.github.auth import SignedInRepository

MISSING_COMMIT_ERRORS = ("not our ref", "unadvertised object")

_LOST_A_RACE = re.compile(r"fetch first|non-fast-forward|cannot lock ref|failed to update ref")


@dataclass(frozen=True)
class RemoteBranch:
    """A branch on GitHub. `git` works in the repository that holds the commits to be pushed to it."""

    repository: SignedInRepository
    git: Git
    name: str

    def push(self, commit: str) -> None:
        """Create the branch at `commit`, or move it forward to there."""
        try:
            self._push(commit)
        except GitFailed as failure:
            raise self._explain(failure, is_passing=failure.is_transient) from failure

    def add(self, commit: str, began_at: str | None) -> None:
        """Add a run's commits to the branch, merged with any that others have pushed since it was at `began_at`."""
        self._require_ready(commit)
        try:
            if tip := self._fetch_tip():
                if is_ancestor(self.git, commit, tip):
                    return
                if began_at and not is_ancestor(self.git, began_at, tip):
                    raise RepositoryUnreachable(
                        f"Someone rewrote {self.name} while the run was at work, and its commits would bring back "
                        "what they removed. Nothing was pushed, and the next run starts from the branch as it is now."
                    )
            self._push(commit if not tip or is_ancestor(self.git, tip, commit) else self._merge(tip, commit))
        except GitFailed as failure:
            is_passing = failure.is_transient or bool(_LOST_A_RACE.search(failure.stderr))
            raise self._explain(failure, is_passing=is_passing) from failure

    def is_in(self, commit: str, head: str) -> bool:
        """Whether `commit` is in the history of `head`, the commit at which the branch's pull request ended."""
        if commit == head or not re.fullmatch(r"[0-9a-f]{40}", head):
            return commit == head
        self._require_ready(commit)
        try:
            self._fetch(head)
        except GitFailed as failure:
            if any(words in failure.stderr for words in MISSING_COMMIT_ERRORS):
                return False
            raise self._explain(failure, is_passing=failure.is_transient) from failure
        return is_ancestor(self.git, commit, head)

    def check_push(self, commit: str) -> None:
        """Raise unless the token may push, by trying a dry run.

        The API cannot tell this: it says what the token's user may do, and not what the token may.
        """
        try:
            self._push(commit, "--dry-run")
        except GitFailed as failure:
            if failure.is_transient:
                detail = f"GitHub did not say whether your token may push. {failure.summary}"
                raise RepositoryUnavailable(detail) from failure
            raise RepositoryUnreachable(
                f"Your token may not push to {self.repository.name}, which a pull request takes. "
                f"Give it write access to Contents and Pull requests there. {failure.summary}"
            ) from failure

    def _require_ready(self, commit: str) -> None:
        if not (self.name.startswith(RUN_BRANCH_PREFIX) and is_branch(self.name) and commit.isalnum()):
            raise RepositoryUnreachable(f"Remit pushes only branches under {RUN_BRANCH_PREFIX}.")
        if not os.path.isdir(self.git.folder or ""):
            raise RepositoryUnreachable("The run's branch is no longer in Remit's home.")

    def _push(self, commit: str, *options: str) -> None:
        self._require_ready(commit)
        refspec = f"{commit}:refs/heads/{self.name}"
        self._run("push", "--no-verify", "--no-follow-tags", *options, "--", self.repository.url, refspec)

    def _fetch_tip(self) -> str | None:
        """Fetch the commit that the branch is at, and return it. None if there is no such branch."""
        ref = f"refs/heads/{self.name}"
        lines = self._run("ls-remote", "--", self.repository.url, ref).split("\n")
        if tip := next((line[:40] for line in lines if line[41:] == ref), None):
            self._fetch(tip)
        return tip

    def _fetch(self, commit: str) -> None:
        # Into no ref, whose lock a killed git would leave behind.
        options = ("--quiet", "--no-tags", "--no-write-fetch-head", "--no-auto-maintenance", "--no-recurse-submodules")
        self._run("fetch", *options, "--", self.repository.url, commit)

    def _merge(self, tip: str, commit: str) -> str:
        try:
            tree = self.git("merge-tree", "--write-tree", "--no-messages", tip, commit)
        except GitFailed as failure:
            if failure.code != 1:
                raise
            raise RepositoryUnreachable(
                f"The run's commits conflict with those that were pushed to {self.name} while it was at work. "
                "Nothing was pushed, and the next run starts from the branch as it is now."
            ) from failure
        return self.git("commit-tree", "-p", tip, "-p", commit, "-m", f"Merge a run's work into {self.name}", tree)

    def _run(self, *arguments: str) -> str:
        printed: list[str] = []
        self.repository.run_git_step(lambda settings: printed.append(replace(self.git, settings=settings)(*arguments)))
        return printed[0]

    def _explain(self, failure: GitFailed, *, is_passing: bool) -> Exception:
        detail = f"{self.name} could not be pushed. {failure.summary}"
        return RepositoryUnavailable(detail) if is_passing else RepositoryUnreachable(detail)
