"""What review says of a task's repository."""

import shutil
from collections.abc import Iterator

from remit import vault
from remit.control.approval.offer import Offer
from remit.control.session import Session
from remit.model.outcome import AttemptEnded
from remit.model.repository import TOKEN_SECRET, GitHubAccess, branches_of


def policies(session: Session, offer: Offer) -> dict[str, str]:
    if not (repository := offer.task.definition.repository):
        return {}
    said = {"repository": f"{repository.in_words}; its work is kept as a patch and a branch"}
    if repository.on_github:
        said["access"] = _whose(session, offer)
    elif not repository.is_local:
        own = "the account's own git settings, credential helpers and SSH keys"
        said["access"] = f"Remit fetches it with {own if session.person.is_admin else 'no credentials'}"
    if offer.authority.permissions.pull_request:
        said["pull request"] = (
            f"after a run that succeeds with changes, Remit pushes {branches_of(offer.task.name)}RUN to "
            f"{repository.on_github}, which can start its workflows, and opens a draft with the run's summary"
        )
    return said


def warnings(session: Session, offer: Offer) -> Iterator[str]:
    if not (repository := offer.task.definition.repository):
        return
    if not shutil.which("git", path=offer.authority.path):
        yield "A repository needs git, which is not on the PATH."
    if not repository.on_github:
        return
    try:
        _access(session, offer)
    except AttemptEnded as refusal:
        yield "No run can start yet. " + (refusal.detail or "")
    if TOKEN_SECRET in offer.authority.permissions.secrets:
        yield f"It is given {TOKEN_SECRET}, with all of its rights. Cloning and pull requests do not need that."


def _access(session: Session, offer: Offer) -> GitHubAccess:
    with session.store.read() as tx:
        own, instance_secrets = tx.secrets.get_for_owner(offer.task.owner), tx.secrets.get_for_channels()
    return vault.reveal_github_access(session.home, session.config.github, offer.task.owner, own, instance_secrets)


def _whose(session: Session, offer: Offer) -> str:
    try:
        access = _access(session, offer)
    except AttemptEnded:
        return "none yet"
    token = f"your token, {TOKEN_SECRET}"
    if not access.app:
        return f"{token}, at {access.url}; it stays outside the sandbox"
    checked = f"the login {access.login}" if access.login else f"{token},"
    otherwise = "; where the App is not installed, your token" if access.token else ""
    return f"the GitHub App {access.app} at {access.url}, if {checked} has that access too{otherwise}"
