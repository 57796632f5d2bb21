"""Makes the fresh clone in which one attempt works, before any of the run's own programs has started."""

import os
import re
import shutil
from dataclasses import dataclass

from remit.model.outcome import AttemptEnded, Reason
from remit.model.repository import Repository, is_branch
from remit.repository.errors import RepositoryUnavailable, RepositoryUnreachable
from remit.repository.git import IDENTITY, Git, GitFailed, SizeLimitExceeded
from remit.repository.mirror import Mirror
from remit.repository.sources import Source

_DAMAGED_MIRROR = re.compile(
    r"corrupt|bad object|object file .* is empty|unable to read|nonexistent object|missing object|bad config|bad ref"
    r"|did not send all necessary objects|does not match index|not a git repository: '.*/mirrors/"
)
_NO_REPOSITORY = re.compile(r"not (appear to be )?a git repository|repository '.*' not found|is this a git repository")


@dataclass(frozen=True)
class Clone:
    """An attempt's clone, and the branch, commit and tree at which it started."""

    folder: str
    mirror: str
    branch: str
    commit: str
    tree: str
    tips: frozenset[str]
    """The ids that the source's branches and tags pointed to."""


def make_clone(repository: Repository, source: Source, mirror: Mirror, folder: str, event_branch: str | None) -> Clone:
    """Update the mirror from the source, and clone it into `folder`. A damaged mirror is rebuilt once.

    Raises AttemptEnded if the repository or the branch cannot be had.
    """
    try:
        with mirror.lock():
            try:
                return _update_and_clone(repository, source, mirror, folder, event_branch)
            except GitFailed as failure:
                if not _DAMAGED_MIRROR.search(failure.stderr):
                    raise
            mirror.recreate()
            shutil.rmtree(folder, ignore_errors=True)
            return _update_and_clone(repository, source, mirror, folder, event_branch)
    except GitFailed as failure:
        raise _explain_fetch_failure(repository, failure) from failure
    except SizeLimitExceeded as error:
        raise RepositoryUnreachable(f"{repository.source} is larger than the task's `limits.temp`.") from error


def _explain_fetch_failure(repository: Repository, failure: GitFailed) -> AttemptEnded:
    if _NO_REPOSITORY.search(failure.stderr):
        return AttemptEnded(Reason.NO_REPOSITORY, f"There is no repository at {repository.source}. {failure.summary}")
    detail = f"{repository.source} could not be fetched. {failure.summary}"
    return RepositoryUnavailable(detail) if failure.is_transient else RepositoryUnreachable(detail)


def _update_and_clone(
    repository: Repository, source: Source, mirror: Mirror, folder: str, event_branch: str | None
) -> Clone:
    chosen = event_branch or repository.branch
    default = source.update(mirror, needs_default=not chosen)
    branch, tips = chosen or default or "", mirror.list_refs()
    if not is_branch(branch) or not (commit := tips.get(f"refs/heads/{branch}")):
        if event_branch:
            raise AttemptEnded(Reason.NOTHING_TO_DO, f"The event's branch, {branch}, has since been deleted.")
        lacks = f"no branch {chosen}" if chosen else "no default branch, so the task must name a `branch`"
        raise AttemptEnded(Reason.NO_REPOSITORY, f"{repository.source} has {lacks if tips else 'no commits yet'}.")
    settings = {**IDENTITY, "gc.auto": "0", "maintenance.auto": "false"}
    options = [f"--branch={branch}", *(f"--config={key}={value}" for key, value in settings.items())]
    # Not a copy of the mirror's files, which still hold what the source has dropped, such as a secret that was once
    # committed. Nothing here needs to outlast a crash.
    git = Git(mirror.git.check, settings={"core.fsync": "none"})
    git("clone", "--quiet", "--no-local", "--template=", *options, "--", str(mirror.folder), folder)
    git.with_folder(f"{folder}/.git")("config", "remote.origin.url", source.url)
    for name in ("hooks", "info"):
        os.makedirs(f"{folder}/.git/{name}", exist_ok=True)
    tree = mirror.git("rev-parse", f"{commit}^{{tree}}")
    return Clone(folder, str(mirror.folder), branch, commit, tree, frozenset(tips.values()))
