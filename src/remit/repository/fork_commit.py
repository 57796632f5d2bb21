"""Moves a fresh clone to a commit of a pull request from a fork, which is on none of the repository's branches."""

import re
from dataclasses import replace
from pathlib import Path

from remit.model.outcome import AttemptEnded, Reason
from remit.repository.clone import Clone
from remit.repository.errors import RepositoryUnavailable, RepositoryUnreachable
from remit.repository.git import Git, GitFailed, SizeLimitExceeded, StopCheck
from remit.repository.github.auth import SignedInRepository
from remit.repository.mirror import Mirror

_FETCH = ("fetch", "--quiet", "--no-tags", "--no-recurse-submodules", "--no-write-fetch-head", "--")
_GONE = re.compile(r"not our ref|unadvertised object|couldn't find remote ref")


_AGENT_FILES = (
    *(".agents", ".claude", ".codex", ".gemini", ".opencode", ".mcp.json", "opencode.json", "opencode.jsonc"),
    *("AGENTS.md", "AGENTS.override.md", "CLAUDE.md", "CLAUDE.local.md", "CONTEXT.md", "GEMINI.md"),
)
"""The files and folders from which coding agents take instructions, skills, settings and plugins."""


def leave_out_agent_files(clone: Clone, check: StopCheck) -> None:
    """Have later checkouts leave coding agents' own files out of the clone's folders. Git still has them.

    An agent's switches are not enough: OpenCode runs a workspace's plugins whatever it is told.
    """
    patterns = Path(clone.folder, ".git/info/sparse-checkout")
    patterns.parent.mkdir(exist_ok=True)
    patterns.write_text("/*\n" + "".join(f"!{name}\n!**/{name}/**\n" for name in _AGENT_FILES))
    Git(check, f"{clone.folder}/.git")("config", "core.sparseCheckout", "true")


def check_out_fork_commit(
    clone: Clone, source: SignedInRepository, mirror: Mirror, commit: str, largest_file: int | None
) -> Clone:
    """Fetch the commit that the event named, and check it out. Raises AttemptEnded.

    It is not the pull request's newest, which its author could change after a person has asked for the run. GitHub
    serves it from the task's own repository, so no token goes to the fork.
    """
    # The run's work builds on it, so the mirror keeps it. Other clones take only the mirror's branches and tags.
    ref = f"refs/forks/{commit}"
    checking = {"fetch.fsckObjects": "true"}

    def fetch(settings: dict[str, str]) -> None:
        git = replace(mirror.git, settings=settings | checking, largest_file=largest_file)
        git(*_FETCH, source.url, f"+{commit}:{ref}")

    git = Git(mirror.git.check, f"{clone.folder}/.git", {"core.fsync": "none"})
    try:
        with mirror.lock():
            source.run_git_step(fetch)
            git(*_FETCH, str(mirror.folder), ref)
        git(f"--work-tree={clone.folder}", "checkout", "--quiet", "--force", "-B", f"fork-{commit[:12]}", commit)
        return replace(clone, commit=commit, tree=git("rev-parse", f"{commit}^{{tree}}"))
    except SizeLimitExceeded as error:
        raise RepositoryUnreachable("The fork's commit is larger than the task's `limits.temp`.") from error
    except GitFailed as failure:
        if _GONE.search(failure.stderr):
            detail = f"{source.name} does not have the pull request's commit, {commit[:12]}, any more."
            raise AttemptEnded(Reason.NOTHING_TO_DO, detail) from failure
        detail = f"The fork's commit could not be checked out. {failure.summary}"
        # Not a fault of the task's, which a stranger could otherwise have paused.
        raise (
            RepositoryUnavailable(detail) if failure.is_transient else AttemptEnded(Reason.NOTHING_TO_DO, detail)
        ) from failure
