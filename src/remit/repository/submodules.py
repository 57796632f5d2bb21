"""Fills a fresh clone with its submodules and Git LFS files, each fetched with no more than its owner's rights."""

import os
import shutil
from collections.abc import Callable

from remit.model.outcome import AttemptEnded, Reason
from remit.model.repository import Repository
from remit.model.request import Request
from remit.repository import lfs
from remit.repository.errors import RepositoryUnavailable, RepositoryUnreachable
from remit.repository.git import IDENTITY, Git, GitFailed, SizeLimitExceeded, StopCheck, is_ancestor
from remit.repository.mirror import Mirror
from remit.repository.sources import RemoteSource, Source
from remit.repository.submodule_sources import Submodule, list_submodules, locate_submodule

MOST_SUBMODULES = 500
MOST_LEVELS = 8

_SUBMODULES_NOTE = (
    "The submodules are checked out. You may move one to another of its source's commits, but a change to its files "
    "cannot be kept, and fails the run."
)
_LFS_NOTE = "You may read, move and delete Git LFS files. A new or changed one cannot be kept, and fails the run."


class CloneFiller:
    """Fills one attempt's clone, before any of its programs has started.

    `open_source` checks the owner's access to a repository, as it did for the task's own.
    """

    def __init__(
        self,
        request: Request,
        open_source: Callable[[Repository], Source],
        open_mirror: Callable[[Repository], Mirror],
        check: StopCheck,
    ) -> None:
        assert request.definition.repository
        self._request, self._wanted = request, request.definition.repository
        self._open_source, self._open_mirror, self._check = open_source, open_mirror, check
        self._count = 0
        self._has_lfs_files = False
        self.warnings: list[str] = []

    @property
    def notes(self) -> list[str]:
        """Notes for the agent's prompt about what was added to its clone."""
        return [_SUBMODULES_NOTE] * bool(self._count) + [_LFS_NOTE] * self._has_lfs_files

    def fill(self, folder: str, repository: Repository, source: Source, trusted: str, level: int = 1) -> None:
        """Fill the clone in `folder`. Raises AttemptEnded.

        Only the addresses that the revision `trusted` has are fetched. Otherwise a run or a fork could add a
        submodule, and so have the next run read any repository of the owner's.
        """
        git = self._open_git(folder)
        if self._wanted.lfs:
            self._add_lfs_files(git, folder, repository, source)
        if not (self._wanted.submodules and os.path.lexists(f"{folder}/.gitmodules")):
            return
        known = list_submodules(git, trusted)
        for submodule in list_submodules(git, "HEAD"):
            place = f"{folder}/{submodule.path}"
            shown = os.path.relpath(place, self._request.definition.workspace)
            if not (usual := next((each for each in known if each.url == submodule.url), None)):
                self.warnings.append(f"The submodule {shown} is empty, as the base branch does not have its address.")
                continue
            try:
                inner = locate_submodule(usual, repository, source.url, self._request)
                inner_source = self._add_submodule(git, place, submodule, inner, level)
            except (AttemptEnded, GitFailed, SizeLimitExceeded) as error:
                if not isinstance(error, GitFailed) or error.is_transient or submodule in known:
                    raise _explain(error, f"The submodule {shown}", "submodules") from error
                # The run may be there to mend a commit of an earlier run's.
                shutil.rmtree(f"{place}/.git", ignore_errors=True)
                self.warnings.append(f"The submodule {shown} is empty, as its commit could not be fetched.")
            else:
                self.fill(place, inner, inner_source, "HEAD", level + 1)

    def _open_git(self, folder: str) -> Git:
        return Git(self._check, f"{folder}/.git", {"core.fsync": "none"})

    def _add_submodule(self, parent: Git, place: str, submodule: Submodule, inner: Repository, level: int) -> Source:
        self._count += 1
        if self._count > MOST_SUBMODULES or level > MOST_LEVELS:
            raise RepositoryUnreachable(f"A clone has at most {MOST_SUBMODULES} submodules, {MOST_LEVELS} deep.")
        source, mirror, git = self._open_public_or_own(inner), self._open_mirror(inner), self._open_git(place)
        with mirror.lock():
            source.update(mirror, needs_default=False)
            options = [f"--config={key}={value}" for key, value in (IDENTITY | {"gc.auto": "0"}).items()]
            # A second copy of the tags tells the source's from any that the run makes.
            options += ["--config=remote.origin.fetch=+refs/tags/*:refs/source/tags/*", "--no-local", "--no-checkout"]
            Git(self._check, settings=git.settings)(
                "clone", "--quiet", "--template=", *options, "--", str(mirror.folder), place
            )
        if not is_ancestor(git, submodule.commit, submodule.commit):
            source.fetch_commit(git, submodule.commit)
        git("update-ref", "refs/source/start", submodule.commit)
        git("-C", place, "checkout", "--quiet", "--force", "--detach", submodule.commit)
        git("config", "remote.origin.url", source.url)
        os.makedirs(f"{place}/.git/info", exist_ok=True)
        with open(f"{place}/.git/info/exclude", "w") as exclude:
            exclude.write("__pycache__/\n")  # importing a submodule's code is no change to it
        parent("config", f"submodule.{submodule.name}.url", source.url)
        return source

    def _open_public_or_own(self, repository: Repository) -> Source:
        """Open a submodule's source. One on GitHub that the App or the token does not cover may still be public."""
        try:
            return self._open_source(repository)
        except RepositoryUnreachable:
            if not (repository.on_github and (access := self._request.github)):
                raise
            return RemoteSource(f"{access.url}/{repository.on_github}.git", self._request.definition.limits.temp)

    def _add_lfs_files(self, git: Git, folder: str, repository: Repository, source: Source) -> None:
        lfs.keep_offline(git, folder)  # even if this commit has none, as the run may check out another
        if not (files := lfs.list_lfs_files(git, folder)):
            return
        self._has_lfs_files = True
        mirror = self._open_mirror(repository)
        store = mirror.folder / "lfs"
        try:
            if not (shutil.which("git-lfs") and shutil.which("git-lfs", path=self._request.authority.path)):
                raise RepositoryUnreachable("They need git-lfs, which is not on the PATH.")
            with mirror.lock():
                if missing := lfs.list_missing(store, files.values(), self._request.definition.limits.temp):
                    source.fetch_lfs_objects(mirror.git, store, missing)
                lfs.check_out(git, folder, store, files)
        except (AttemptEnded, GitFailed, SizeLimitExceeded) as error:
            raise _explain(error, f"The Git LFS files of {repository.source}", "lfs") from error


def _explain(error: AttemptEnded | GitFailed | SizeLimitExceeded, what: str, key: str) -> AttemptEnded:
    """Say what could not be fetched, and how a task goes without it."""
    if isinstance(error, GitFailed):
        why, is_passing = error.summary, error.is_transient
    elif isinstance(error, SizeLimitExceeded):
        why, is_passing = "That takes more than the task's `limits.temp`.", False
    elif error.reason in (Reason.TIMEOUT, Reason.REQUESTED):
        return error
    else:
        why, is_passing = error.detail or "", error.reason is Reason.UNAVAILABLE
    if is_passing:
        return RepositoryUnavailable(f"{what} could not be fetched. {why}")
    return RepositoryUnreachable(
        f"{what} could not be fetched. {why} To do without, set `{key}: false` in `repository`."
    )
