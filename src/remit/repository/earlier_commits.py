"""Brings the commits that an earlier run left into a fresh clone, for a run that goes on from them."""

from dataclasses import replace

from remit.model.outcome import AttemptEnded, CloneResult, Reason
from remit.repository.clone import Clone
from remit.repository.git import Git, GitFailed, StopCheck, is_ancestor


def has_commit(clone: Clone, commit: str, check: StopCheck) -> bool:
    """Whether the source still has a commit. The mirror may, but what was dropped must not be pushed again."""
    return is_ancestor(_open(clone, check), commit, commit)


def start_from_commits(clone: Clone, work: CloneResult, stored: str, check: StopCheck) -> Clone:
    """Check out an earlier run's `work` on the clone's branch. `stored` is its repository, or a bundle of it.

    The clone that is returned starts where that run's did. So the work that is kept from it has both runs' commits,
    and does not need the earlier run's files. Raises AttemptEnded.
    """
    git = _open(clone, check)
    if not has_commit(clone, work.base_commit, check):
        detail = f"The repository no longer has the commit {work.base_commit[:12]}, which the earlier run began on."
        raise AttemptEnded(Reason.NO_REPOSITORY, detail)
    try:
        if work.branch:
            _fetch(git, work, stored)
        _check_out(git, clone, work.commit or work.base_commit)
        return replace(clone, commit=work.base_commit, tree=git("rev-parse", f"{work.base_commit}^{{tree}}"))
    except GitFailed as failure:
        detail = f"The earlier run's commits could not be brought back. {failure.summary}"
        raise AttemptEnded(Reason.NO_REPOSITORY, detail) from failure


def merge_commits(clone: Clone, work: CloneResult, stored: str, check: StopCheck) -> bool:
    """Add an earlier run's `work` to what is checked out. False if it conflicts or is gone, which changes nothing."""
    assert work.commit
    git = _open(clone, check)
    if is_ancestor(git, work.commit, "HEAD"):
        return True
    if not has_commit(clone, work.base_commit, check):
        return False
    try:
        _fetch(git, work, stored)
        merged = work.commit
        if not is_ancestor(git, "HEAD", merged):
            tree = git("merge-tree", "--write-tree", "--no-messages", "HEAD", merged)
            merged = git("commit-tree", "-p", "HEAD", "-p", merged, "-m", f"Merge {work.branch}", tree)
    except GitFailed:
        return False
    _check_out(git, clone, merged)
    return True


def _open(clone: Clone, check: StopCheck) -> Git:
    return Git(check, f"{clone.folder}/.git", {"core.fsync": "none"})


def _fetch(git: Git, work: CloneResult, stored: str) -> None:
    options = ("--quiet", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules")
    git("fetch", *options, "--", stored, f"refs/heads/{work.branch}")


def _check_out(git: Git, clone: Clone, commit: str) -> None:
    git(f"--work-tree={clone.folder}", "reset", "--quiet", "--hard", commit)
