"""Pushes a run's branch and opens a draft pull request. Each step can be repeated, so a crash anywhere is harmless."""

import os
from dataclasses import dataclass, replace
from urllib.parse import quote, urlencode

from remit.model.loose_json import LooseJson
from remit.model.repository import RUN_BRANCH_PREFIX, is_branch
from remit.repository.errors import RepositoryUnavailable, RepositoryUnreachable
from remit.repository.git import Git, GitFailed
from remit.repository.github.auth import SignedInRepository

_MAX_PAGES = 50


@dataclass(frozen=True)
class PullRequest:
    """A pull request to open. `branch` is pushed at `commit`, and is to be merged into `base`."""

    branch: str
    commit: str
    base: str
    title: str
    body: str


def publish(repository: SignedInRepository, git: Git, pull_request: PullRequest) -> str:
    """Push the branch and open the pull request, unless it exists, and return its link.

    `git` works in the repository that holds the run's branch.
    """
    # Look before pushing: a closed or merged pull request may have had its branch deleted, which must not come back.
    if link := _find_pull_request(repository, pull_request.branch):
        return link
    _push(repository, git, pull_request)
    fields = {
        "head": pull_request.branch,
        "base": pull_request.base,
        "title": pull_request.title,
        "body": pull_request.body,
        "draft": True,
    }
    if (response := repository.call("POST", "/pulls", fields)).status == 201:
        return _build_link(repository, response.body)
    if response.status == 422 and (link := _find_pull_request(repository, pull_request.branch)):
        return link
    compare_url = (
        f"{repository.host}/{repository.name}/compare/{quote(pull_request.base)}...{quote(pull_request.branch)}"
    )
    if "draft pull requests are not supported" in response.message.lower():
        why = f"The plan of {repository.name} has no draft pull requests, and Remit opens no other kind."
    else:
        why = response.summary
    raise RepositoryUnreachable(f"{why} The branch is pushed, so you can open one at {compare_url}")


def check_push(repository: SignedInRepository, git: Git, commit: str, branch: str) -> None:
    """Raise unless the token may push, by trying a dry run.

    The API cannot tell this: it says what the token's user may do, and not what the token may.
    """
    push = _push_arguments(repository, commit, branch, "--dry-run")
    try:
        repository.run_git_step(lambda settings: replace(git, settings=settings)(*push))
    except GitFailed as failure:
        if failure.is_transient:
            raise RepositoryUnavailable(
                f"GitHub did not say whether your token may push. {failure.summary}"
            ) from failure
        raise RepositoryUnreachable(
            f"Your token may not push to {repository.name}, which a pull request takes. "
            f"Give it write access to Contents and Pull requests there. {failure.summary}"
        ) from failure


def _find_pull_request(repository: SignedInRepository, branch: str) -> str | None:
    """Return the link of the branch's pull request, whether it is open or closed, if there is one."""
    query = urlencode({"head": f"{repository.name.partition('/')[0]}:{branch}", "state": "all", "per_page": 100})
    page = f"/pulls?{query}"
    for _ in range(_MAX_PAGES):
        if (response := repository.call("GET", page)).status != 200:
            detail = f"The pull requests of {repository.name} could not be listed. {response.summary}"
            raise RepositoryUnreachable(detail)
        for pull in response.body.items:
            if pull["head.ref"].text == branch and pull["head.repo.full_name"].text.lower() == repository.name.lower():
                return _build_link(repository, pull)
        if not response.next_page:
            return None
        page = response.next_page
    raise RepositoryUnreachable(f"GitHub listed over {_MAX_PAGES} pages of pull requests for one branch.")


def _push(repository: SignedInRepository, git: Git, pull_request: PullRequest) -> None:
    if not (
        pull_request.branch.startswith(RUN_BRANCH_PREFIX)
        and is_branch(pull_request.branch)
        and pull_request.commit.isalnum()
    ):
        raise RepositoryUnreachable(f"Remit pushes only branches under {RUN_BRANCH_PREFIX}.")
    if not os.path.isdir(git.folder or ""):
        raise RepositoryUnreachable("The run's branch is no longer in Remit's home.")
    push = _push_arguments(repository, pull_request.commit, pull_request.branch)
    try:
        repository.run_git_step(lambda settings: replace(git, settings=settings)(*push))
    except GitFailed as failure:
        detail = f"{pull_request.branch} could not be pushed. {failure.summary}"
        raise (RepositoryUnavailable(detail) if failure.is_transient else RepositoryUnreachable(detail)) from failure


def _push_arguments(repository: SignedInRepository, commit: str, branch: str, *options: str) -> tuple[str, ...]:
    return "push", "--no-verify", "--no-follow-tags", *options, "--", repository.url, f"{commit}:refs/heads/{branch}"


def _build_link(repository: SignedInRepository, pull: LooseJson) -> str:
    """Build a pull request's link from its number, so that a receipt can link to nowhere but GitHub."""
    if not (number := pull["number"].of_type(int)):
        raise RepositoryUnavailable("GitHub gave a pull request with no number.")
    return f"{repository.host}/{repository.name}/pull/{number}"
