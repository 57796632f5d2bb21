"""Describes in review a task's git repository: how it is fetched, and whether pull requests are opened."""

import shutil
from collections.abc import Iterator

from remit import vault
from remit.control.approval.offer import Offer
from remit.control.session import Session
from remit.model.access.github_rights import may_post_unconfirmed
from remit.model.github.filters import REPLY
from remit.model.outcome import AttemptEnded
from remit.model.repository import TOKEN_SECRET, GitHubAccess, get_branch_prefix

_WHEN_OPEN = {"update": "later runs add commits to it", "skip": "runs are skipped", "new": "each run opens another"}


def describe_policies(session: Session, offer: Offer) -> dict[str, str]:
    """Return review's lines about the repository, by label."""
    if not (repository := offer.task.definition.repository):
        return {}
    lines = {"repository": f"{repository.in_words}; its work is kept as a patch and a branch"}
    if repository.on_github:
        lines["access"] = _describe_access(session, offer)
    elif not repository.is_local:
        own_credentials = "the account's own git settings, credential helpers and SSH keys"
        lines["access"] = f"Remit fetches it with {own_credentials if session.person.is_admin else 'no credentials'}"
    if offer.authority.permissions.pull_request:
        lines["pull request"] = (
            f"after a run that succeeds with changes, Remit pushes {get_branch_prefix(offer.task.name)}RUN to "
            f"{repository.on_github}, which can start its workflows, and opens a draft with the run's summary; "
            f"while that is open, {_WHEN_OPEN[repository.when_open]}"
        )
        definition = offer.task.definition
        if definition.is_agent and definition.github and REPLY in definition.github.events:
            lines["pull request"] += "; the agent's answers to comments there are posted"
    return lines


def find_warnings(session: Session, offer: Offer) -> Iterator[str]:
    """Warn if git or access to GitHub is missing, or if the task is given the GitHub token itself."""
    if not (repository := offer.task.definition.repository):
        return
    if not shutil.which("git", path=offer.authority.path):
        yield "A repository needs git, which is not on the PATH."
    if not repository.on_github:
        return
    try:
        _reveal_access(session, offer)
    except AttemptEnded as error:
        yield "No run can start yet. " + (error.detail or "")
    if TOKEN_SECRET in offer.authority.permissions.all_secrets:
        yield f"It is given {TOKEN_SECRET}, with all of its rights. Cloning and pull requests do not need that."
    permissions, trigger = offer.authority.permissions, offer.task.definition.github
    is_steerable = offer.task.definition.is_agent and trigger and trigger.accepts_text_from_anyone
    if is_steerable and (permissions.read or permissions.write) and may_post_unconfirmed(permissions.github):
        yield (
            "On a public repository, anyone's text may steer this agent to post what it can read outside its clone. "
            "Add `confirm: true` to `permissions.github`, or take those paths away."
        )


def _reveal_access(session: Session, offer: Offer) -> GitHubAccess:
    with session.store.read() as tx:
        owner_secrets, instance_secrets = tx.secrets.get_for_owner(offer.task.owner), tx.secrets.get_for_channels()
    return vault.reveal_github_access(
        session.home, session.config.github, offer.task.owner, owner_secrets, instance_secrets
    )


def _describe_access(session: Session, offer: Offer) -> str:
    """Say whose credentials reach the repository on GitHub: the owner's token, or the App's."""
    try:
        access = _reveal_access(session, offer)
    except AttemptEnded:
        return "none yet"
    token = f"your token, {TOKEN_SECRET}"
    if not access.app:
        return f"{token}, at {access.url}; it stays outside the sandbox"
    checked = f"the login {access.login}" if access.login else f"{token},"
    otherwise = "; where the App is not installed, your token" if access.token else ""
    return f"the GitHub App {access.app} at {access.url}, if {checked} has that access too{otherwise}"
