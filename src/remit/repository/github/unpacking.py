"""Makes a branch that was kept as a bundle ready to push, on a machine that may never have seen its repository."""

from dataclasses import replace
from pathlib import Path

from remit.model.outcome import AttemptEnded, Reason
from remit.repository.bundles import unpack
from remit.repository.git import Git, GitFailed
from remit.repository.github.api import Unavailable
from remit.repository.github.entry import Entry
from remit.runfiles.artifacts import Kept

_GONE = ("not our ref", "unadvertised object")


def unpack_for(entry: Entry, git: Git, bundle: Kept, mirror: Path) -> None:
    def fetch(commits: list[str]) -> None:
        wanted = ("fetch", "--quiet", "--no-tags", "--depth=1", "--", entry.url, *commits)
        entry.with_git(lambda token: replace(git, settings=token)(*wanted))

    try:
        with bundle.open("rb") as content:
            unpack(git, content, mirror, fetch)
    except GitFailed as failure:
        if any(words in failure.said for words in _GONE):
            detail = f"{entry.name} no longer has the commit that the run began on."
            raise AttemptEnded(Reason.REPOSITORY_UNREACHABLE, detail) from failure
        raise Unavailable(f"The run's branch could not be made ready to push. {failure.quoted}") from failure
