"""Sends a run's commits to a pull request, which it opens if need be.

Each step can be repeated, so a crash anywhere is harmless.
"""

from dataclasses import dataclass, replace
from urllib.parse import quote, urlencode

from remit.model.github.markdown import find_own_mark, mark_as_own
from remit.model.loose_json import LooseJson
from remit.repository.errors import RepositoryUnavailable, RepositoryUnreachable
from remit.repository.git import Git
from remit.repository.github.auth import SignedInRepository
from remit.repository.github.remote_branch import RemoteBranch


@dataclass(frozen=True)
class PullRequest:
    """A run's work for a pull request. `commit` is to be added to `branch`, which is to be merged into `base`."""

    key: str
    """The id that marks its text on GitHub, so that a repeat finds it there."""
    branch: str
    commit: str
    base: str
    title: str
    body: str
    own_branch: str
    """The branch that is named for the run. It is `branch`, unless the run adds to an earlier run's pull request."""
    began_at: str | None = None
    """The commit of `branch` at which the run began, if it began there."""


def publish(repository: SignedInRepository, git: Git, wanted: PullRequest) -> str:
    """Add the commits to the branch's pull request, or else open one, and return its link.

    `git` works in the repository that holds the run's branch.
    """
    # Look before pushing: a closed or merged pull request may have had its branch deleted, which must not come back.
    pull, remote = find_pull_request(repository, wanted.branch), RemoteBranch(repository, git, wanted.branch)
    if not pull:
        if wanted.branch == wanted.own_branch:
            remote.push(wanted.commit)
        else:  # the earlier run's never opened
            remote.add(wanted.commit, wanted.began_at)
        return _open(repository, wanted)
    if find_own_mark(pull["body"].text) == wanted.key:
        return build_link(repository, pull)
    if pull["state"].text != "open":
        return _publish_after_end(repository, git, pull, wanted)
    remote.add(wanted.commit, wanted.began_at)
    if (pull := fetch_pull_request(repository, _get_number(pull)))["state"].text != "open":
        return _publish_after_end(repository, git, pull, wanted)
    if wanted.branch != wanted.own_branch:
        _comment_once(repository, _get_number(pull), wanted)
    return build_link(repository, pull)


def find_pull_request(repository: SignedInRepository, branch: str) -> LooseJson | None:
    """Return the branch's pull request, if it has one: the open one, or else the newest."""
    query = urlencode({"head": f"{repository.name.partition('/')[0]}:{branch}", "state": "all"})
    found = [
        pull
        for pull in repository.list_all(f"/pulls?{query}")
        if pull["head.ref"].text == branch and pull["head.repo.full_name"].text.lower() == repository.name.lower()
    ]
    best = max(found, key=lambda pull: (pull["state"].text == "open", _get_number(pull)), default=None)
    return best and fetch_pull_request(repository, _get_number(best))


def fetch_pull_request(repository: SignedInRepository, number: int) -> LooseJson:
    """Return a pull request with the details that a list leaves out, such as whether it can be merged."""
    if (response := repository.call("GET", f"/pulls/{number}")).status != 200:
        raise RepositoryUnreachable(f"Pull request #{number} of {repository.name} cannot be read. {response.summary}")
    return response.body


def is_merged(pull: LooseJson) -> bool:
    return bool(pull["merged"].value or pull["merged_at"].value)


def build_link(repository: SignedInRepository, pull: LooseJson) -> str:
    """Build a pull request's link from its number, so that a receipt can link to nowhere but GitHub."""
    return f"{repository.host}/{repository.name}/pull/{_get_number(pull)}"


def _open(repository: SignedInRepository, wanted: PullRequest) -> str:
    fields = {
        "head": wanted.branch,
        "base": wanted.base,
        "title": wanted.title,
        "body": mark_as_own(wanted.body, wanted.key),
        "draft": True,
    }
    if (response := repository.call("POST", "/pulls", fields)).status == 201:
        return build_link(repository, response.body)
    if response.status == 422 and (pull := find_pull_request(repository, wanted.branch)):
        return build_link(repository, pull)
    compare_url = f"{repository.host}/{repository.name}/compare/{quote(wanted.base)}...{quote(wanted.branch)}"
    if "draft pull requests are not supported" in response.message.lower():
        why = f"The plan of {repository.name} has no draft pull requests, and Remit opens no other kind."
    else:
        why = response.summary
    raise RepositoryUnreachable(f"{why} The branch is pushed, so you can open one at {compare_url}")


def _publish_after_end(repository: SignedInRepository, git: Git, pull: LooseJson, wanted: PullRequest) -> str:
    """Deal with a pull request that has been closed or merged since the run began."""
    remote = RemoteBranch(repository, git, wanted.branch)
    if wanted.branch == wanted.own_branch or remote.is_in(wanted.commit, pull["head.sha"].text):
        return build_link(repository, pull)
    if is_merged(pull):
        return publish(repository, git, replace(wanted, branch=wanted.own_branch, began_at=None))
    raise RepositoryUnreachable(
        f"{build_link(repository, pull)} was closed before the run's commits reached it. "
        "If they are still wanted, reopen it first."
    )


def _comment_once(repository: SignedInRepository, number: int, wanted: PullRequest) -> None:
    """Say what the new commits do. The title and the description are left alone, as a person may have edited them."""
    path = f"/issues/{number}/comments"
    if any(find_own_mark(comment["body"].text) == wanted.key for comment in repository.list_all(path)):
        return
    if (response := repository.call("POST", path, {"body": mark_as_own(wanted.body, wanted.key)})).status != 201:
        raise RepositoryUnreachable(
            f"The commits are in pull request #{number}, but its summary could not be posted. {response.summary}"
        )


def _get_number(pull: LooseJson) -> int:
    if not (number := pull["number"].of_type(int)):
        raise RepositoryUnavailable("GitHub gave a pull request with no number.")
    return number


def check_push(repository: SignedInRepository, git: Git, commit: str, branch: str) -> None:
    """Raise unless the token may push."""
    RemoteBranch(repository, git, branch).check_push(commit)
