"""One try at a pull request's delivery: sign in, find the run's branch, and publish it."""

import tempfile
import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from remit.home import Home
from remit.model.delivery import Delivery
from remit.model.ids import new_id
from remit.model.repository import GITHUB, GitHubAccess
from remit.repository.bundles import unpack_bundle
from remit.repository.errors import RepositoryUnavailable, RepositoryUnreachable
from remit.repository.git import Git, GitFailed
from remit.repository.github.api import Api
from remit.repository.github.auth import Entry, enter
from remit.repository.github.publish import PullRequest, publish
from remit.repository.mirror import Mirror
from remit.runfiles import layout
from remit.runfiles.artifacts import ReadableFile

_SECONDS = 60
_GONE = ("not our ref", "unadvertised object")


def deliver(
    home: Home, access: GitHubAccess, delivery: Delivery, bundle: ReadableFile | None, is_called_off: Callable[[], bool]
) -> str:
    """Gives the link. With no `bundle`, the branch is in the home. Raises AttemptEnded."""
    deadline, data = time.monotonic() + _SECONDS, delivery.data

    def check() -> None:
        if is_called_off():
            raise RepositoryUnavailable("It was called off.")
        if time.monotonic() > deadline:
            raise RepositoryUnavailable(f"It took over {_SECONDS} s.")

    wanted = PullRequest(data["branch"], data["commit"], data["base"], delivery.title, delivery.body)
    with closing(Api(access.api, home.rate_limits, check, patience=0)) as api:
        entry = enter(api, access, delivery.channel.removeprefix(GITHUB), needs_write=True, to_publish=True)
        if bundle is None:
            return publish(entry, Git(check, home.branch(delivery.run_id or "")), wanted)
        with tempfile.TemporaryDirectory(f"-{new_id()}", "push", layout.scratch_folder(home)) as folder:
            git = Git(check, folder)
            _unpack(entry, git, bundle, Mirror(home, data["owner"], delivery.channel, check).folder)
            return publish(entry, git, wanted)


def _unpack(entry: Entry, git: Git, bundle: ReadableFile, mirror: Path) -> None:
    """This machine may never have seen the repository."""

    def fetch(commits: list[str]) -> None:
        wanted = ("fetch", "--quiet", "--no-tags", "--depth=1", "--", entry.url, *commits)
        entry.with_git(lambda token: replace(git, settings=token)(*wanted))

    try:
        with bundle.open("rb") as content:
            unpack_bundle(git, content, mirror, fetch)
    except GitFailed as failure:
        if any(words in failure.stderr for words in _GONE):
            raise RepositoryUnreachable(f"{entry.name} no longer has the commit that the run began on.") from failure
        raise RepositoryUnavailable(f"The run's branch could not be made ready to push. {failure.summary}") from failure
