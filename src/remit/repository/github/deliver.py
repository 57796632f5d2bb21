"""Makes one try at delivering a pull request: signs in, finds the run's branch, and publishes it."""

import tempfile
import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from remit.home import Home
from remit.model.delivery import Delivery
from remit.model.ids import new_id
from remit.model.repository import GITHUB_PREFIX, GitHubAccess
from remit.repository.bundles import unpack_bundle
from remit.repository.errors import RepositoryUnavailable, RepositoryUnreachable
from remit.repository.git import Git, GitFailed
from remit.repository.github.api import GitHubClient
from remit.repository.github.auth import SignedInRepository, sign_in_to_repository
from remit.repository.github.publish import PullRequest, publish
from remit.repository.github.remote_branch import MISSING_COMMIT_ERRORS
from remit.repository.mirror import Mirror
from remit.runfiles import layout
from remit.runfiles.artifacts import ReadableFile

_TIMEOUT_SECONDS = 60


def make_delivery_check(is_called_off: Callable[[], bool]) -> Callable[[], None]:
    """Return a function that raises RepositoryUnavailable once a try has been called off, or has taken too long."""
    deadline = time.monotonic() + _TIMEOUT_SECONDS

    def check() -> None:
        if is_called_off():
            raise RepositoryUnavailable("It was called off.")
        if time.monotonic() > deadline:
            raise RepositoryUnavailable(f"It took over {_TIMEOUT_SECONDS} s.")

    return check


def deliver_pull_request(
    home: Home, access: GitHubAccess, delivery: Delivery, bundle: ReadableFile | None, is_called_off: Callable[[], bool]
) -> str:
    """Open a delivery's pull request, and return its link. Raises AttemptEnded.

    The run's branch is read from `bundle`, or from the home if there is none.
    """
    check, data = make_delivery_check(is_called_off), delivery.data
    pull_request = PullRequest(
        delivery.id,
        data["branch"],
        data["commit"],
        data["base"],
        delivery.title,
        delivery.body,
        data.get("own_branch", data["branch"]),
        data.get("began_at"),
    )
    with closing(GitHubClient(access.api, home.rate_limits, check, wait_budget=0)) as api:
        repository = sign_in_to_repository(
            api, access, delivery.channel.removeprefix(GITHUB_PREFIX), needs_write=True, to_publish=True
        )
        if bundle is None:
            return publish(repository, Git(check, home.branch(delivery.run_id or "")), pull_request)
        with tempfile.TemporaryDirectory(f"-{new_id()}", "push", layout.scratch_folder(home)) as folder:
            git = Git(check, folder)
            _unpack_branch(repository, git, bundle, Mirror(home, data["owner"], delivery.channel, check).folder)
            return publish(repository, git, pull_request)


def _unpack_branch(repository: SignedInRepository, git: Git, bundle: ReadableFile, mirror: Path) -> None:
    """Unpack the run's branch, and fetch any commits that it builds on which this machine has never seen."""

    def fetch(commits: list[str]) -> None:
        arguments = ("fetch", "--quiet", "--no-tags", "--depth=1", "--", repository.url, *commits)
        repository.run_git_step(lambda settings: replace(git, settings=settings)(*arguments))

    try:
        with bundle.open("rb") as content:
            unpack_bundle(git, content, mirror, fetch)
    except GitFailed as failure:
        if any(words in failure.stderr for words in MISSING_COMMIT_ERRORS):
            raise RepositoryUnreachable(
                f"{repository.name} no longer has the commit that the run began on."
            ) from failure
        raise RepositoryUnavailable(f"The run's branch could not be made ready to push. {failure.summary}") from failure
