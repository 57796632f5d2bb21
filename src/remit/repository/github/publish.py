"""Pushes a run's branch and opens a draft pull request. Each step can be repeated, so a crash anywhere is harmless."""

import os
from dataclasses import dataclass, replace
from urllib.parse import quote, urlencode

from remit.model.loose_json import LooseJson
from remit.model.repository import OWN_BRANCHES, is_branch
from remit.repository.errors import RepositoryUnavailable, RepositoryUnreachable
from remit.repository.git import Git, GitFailed
from remit.repository.github.auth import Entry

_PAGES = 50


@dataclass(frozen=True)
class PullRequest:
    branch: str
    commit: str
    base: str
    title: str
    body: str


def publish(entry: Entry, git: Git, wanted: PullRequest) -> str:
    """Gives its link. `git` is in the repository that keeps the run's branch."""
    # First, since one that was closed or merged may have had its branch deleted, which must not come back.
    if link := _existing(entry, wanted.branch):
        return link
    _push(entry, git, wanted)
    keys = {"head": wanted.branch, "base": wanted.base, "title": wanted.title, "body": wanted.body, "draft": True}
    if (answer := entry.call("POST", "/pulls", keys)).status == 201:
        return _link(entry, answer.body)
    if answer.status == 422 and (link := _existing(entry, wanted.branch)):
        return link
    by_hand = f"{entry.host}/{entry.name}/compare/{quote(wanted.base)}...{quote(wanted.branch)}"
    if "draft pull requests are not supported" in answer.said.lower():
        why = f"The plan of {entry.name} has no draft pull requests, and Remit opens no other kind."
    else:
        why = answer.quoted
    raise RepositoryUnreachable(f"{why} The branch is pushed, so you can open one at {by_hand}")


def check_push(entry: Entry, git: Git, commit: str, branch: str) -> None:
    """Rehearse the push, which sends nothing. The API tells what a token's user may do, and not what the token may."""
    try:
        entry.with_git(lambda token: replace(git, settings=token)(*_push_of(entry, commit, branch, "--dry-run")))
    except GitFailed as failure:
        if failure.is_transient:
            raise RepositoryUnavailable(
                f"GitHub did not say whether your token may push. {failure.summary}"
            ) from failure
        raise RepositoryUnreachable(
            f"Your token may not push to {entry.name}, which a pull request takes. Give it write access to Contents "
            f"and Pull requests there. {failure.summary}"
        ) from failure


def _existing(entry: Entry, branch: str) -> str | None:
    query = urlencode({"head": f"{entry.name.partition('/')[0]}:{branch}", "state": "all", "per_page": 100})
    page = f"/pulls?{query}"
    for _ in range(_PAGES):
        if (answer := entry.call("GET", page)).status != 200:
            raise RepositoryUnreachable(f"The pull requests of {entry.name} could not be listed. {answer.quoted}")
        for pull in answer.body.items:
            if pull["head.ref"].text == branch and pull["head.repo.full_name"].text.lower() == entry.name.lower():
                return _link(entry, pull)
        if not answer.next_page:
            return None
        page = answer.next_page
    raise RepositoryUnreachable(f"GitHub listed over {_PAGES} pages of pull requests for one branch.")


def _push(entry: Entry, git: Git, wanted: PullRequest) -> None:
    if not (wanted.branch.startswith(OWN_BRANCHES) and is_branch(wanted.branch) and wanted.commit.isalnum()):
        raise RepositoryUnreachable(f"Remit pushes only branches under {OWN_BRANCHES}.")
    if not os.path.isdir(git.folder or ""):
        raise RepositoryUnreachable("The run's branch is no longer in Remit's home.")
    push = _push_of(entry, wanted.commit, wanted.branch)
    try:
        entry.with_git(lambda token: replace(git, settings=token)(*push))
    except GitFailed as failure:
        detail = f"{wanted.branch} could not be pushed. {failure.summary}"
        raise (RepositoryUnavailable(detail) if failure.is_transient else RepositoryUnreachable(detail)) from failure


def _push_of(entry: Entry, commit: str, branch: str, *options: str) -> tuple[str, ...]:
    return "push", "--no-verify", "--no-follow-tags", *options, "--", entry.url, f"{commit}:refs/heads/{branch}"


def _link(entry: Entry, pull: LooseJson) -> str:
    """Made here, so that a receipt links to nowhere but GitHub."""
    if not (number := pull["number"].of_type(int)):
        raise RepositoryUnavailable("GitHub gave a pull request with no number.")
    return f"{entry.host}/{entry.name}/pull/{number}"
