"""The `repository` key, made into a repository."""

from pathlib import Path

from remit.manifest.faults import Fault, at
from remit.manifest.keys import TaskKeys
from remit.manifest.paths import Paths
from remit.model.github import CHECK_FAILED, PULL_EVENTS, PUSH, GitHub
from remit.model.repository import Repository, is_path, parse_address

_HAVE_A_BRANCH = (*PULL_EVENTS, CHECK_FAILED, PUSH)


def repository_of(
    own: TaskKeys, keys: TaskKeys, github: GitHub | None, paths: Paths, folder: Path
) -> Repository | None:
    """A task's own `workspace` or `repository` sets the other's default aside."""
    if keys.repository is None or (own.workspace and not own.repository):
        return None
    if own.workspace or (keys.workspace and not own.repository):
        raise Fault(("repository",), "a task has `workspace` or `repository`, not both: it works in the clone.")
    if not (written := keys.repository.source):
        raise Fault(("repository",), "needs a `source`: a folder, a git URL or github:owner/name.")
    if written.lower().startswith("file:///"):
        written = written[len("file://") :]
    with at("repository"):
        source = paths.repository(written, folder) if is_path(written) else parse_address(written)
    has_branches = github is not None and not set(github.events).isdisjoint(_HAVE_A_BRANCH)
    is_asked = bool(own.repository and own.repository.event_branch)
    found = Repository(source, keys.repository.branch, bool(keys.repository.event_branch) and has_branches)
    if is_asked and not has_branches:
        raise Fault(("repository", "event_branch"), f"needs one of these `github` events: {', '.join(_HAVE_A_BRANCH)}.")
    if found.event_branch and not found.on_github:
        raise Fault(("repository", "event_branch"), "needs a `source` that is written as github:owner/name.")
    if found.event_branch and github and github.forks:
        raise Fault(("repository", "event_branch"), "never takes a fork's branch, so it cannot go with `github.forks`.")
    return found
