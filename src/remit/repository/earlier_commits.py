"""Moves a fresh clone to the commits that an earlier run left, for a run that goes on from them."""

from dataclasses import replace

from remit.model.outcome import AttemptEnded, CloneResult, Reason
from remit.repository.clone import Clone
from remit.repository.git import Git, GitFailed, StopCheck


def start_from_commits(clone: Clone, work: CloneResult, stored: str, check: StopCheck) -> Clone:
    """Check out an earlier run's `work` on the clone's branch. `stored` is its repository, or a bundle of it.

    The clone that is returned starts where that run's did. So the work that is kept from it has both runs' commits,
    and does not need the earlier run's files. Raises AttemptEnded.
    """
    assert work.branch and work.commit
    git = Git(check, f"{clone.folder}/.git", {"core.fsync": "none"})
    try:
        # The mirror may still have it. But what the source has dropped must not reach a run, or be pushed again.
        tree = git("rev-parse", "--verify", f"{work.base_commit}^{{tree}}")
    except GitFailed as failure:
        detail = f"The repository no longer has the commit {work.base_commit[:12]}, which the earlier run began on."
        raise AttemptEnded(Reason.NO_REPOSITORY, detail) from failure
    try:
        git("fetch", "--quiet", "--no-tags", "--no-write-fetch-head", "--", stored, f"refs/heads/{work.branch}")
        git(f"--work-tree={clone.folder}", "reset", "--quiet", "--hard", work.commit)
    except GitFailed as failure:
        detail = f"The earlier run's commits could not be brought back. {failure.summary}"
        raise AttemptEnded(Reason.NO_REPOSITORY, detail) from failure
    return replace(clone, commit=work.base_commit, tree=tree)
