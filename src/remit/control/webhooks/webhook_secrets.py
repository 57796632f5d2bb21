"""Use cases for a task's incoming webhook: showing its URLs, and making or replacing the secret that senders hold."""

import hashlib
from dataclasses import dataclass, field

from remit import vault
from remit.channels.signing import new_signing_key
from remit.control import key_check
from remit.control.address import get_server_url
from remit.control.session import Session, needs
from remit.home import Home
from remit.model.access.actor import Scope
from remit.model.advice import Command, linked_step
from remit.model.errors import Refused
from remit.model.secrets.secret import Secret
from remit.model.task import Task
from remit.store import Transaction


@dataclass(frozen=True)
class WebhookInfo:
    """The URLs at which a task takes events, and the state of its secret."""

    task: Task
    url: str | None
    """The URL for ordinary webhooks, or None unless the task has `webhook: true`."""
    github_url: str | None
    stored: Secret | None
    """The sealed secret, or None until one has been made."""
    is_readable: bool = True
    """False if the key that sealed the secret has been lost."""
    secret: str | None = field(default=None, repr=False)
    """The secret in the clear, given only when it has just been made."""

    @property
    def version(self) -> str:
        """What tells this secret from any before or after it, and says nothing of its value."""
        return _get_version(self.stored)


@needs(Scope.READ)
def describe(session: Session, name: str) -> WebhookInfo:
    with session.store.read() as tx:
        task = _find_task_with_trigger(session, tx, name)
        stored = tx.webhook_secrets.get_for_task(task)
    return WebhookInfo(
        task,
        *_build_urls(get_server_url(session), task),
        stored,
        not stored or bool(reveal_secret(session.home, stored)),
    )


@needs(Scope.APPROVE)
def rotate(session: Session, name: str, *, only_first: bool = False, replaces: str | None = None) -> WebhookInfo:
    """Make a new secret for a task's webhook. An earlier one stops working at once.

    With `only_first`, a task that has a secret keeps it. With `replaces`, so does one whose secret is no longer at that
    version, as when a form is sent twice.
    """
    server_url, secret = get_server_url(session), None  # first, or a fault in the config would lose the new secret
    with session.begin_change() as tx:
        task = _find_task_with_trigger(session, tx, name)
        earlier = tx.webhook_secrets.get_for_task(task)
        if not (earlier and (only_first or replaces not in (None, _get_version(earlier)))):
            secret = new_signing_key()
            sealed = key_check.seal(session.home, tx, task.owner, tx.webhook_secrets.secret_name_for(task), secret)
            tx.webhook_secrets.put(task, sealed, session.actor.name, tx.now)
            session.audit_task_change(tx, task, "webhook-rotated" if earlier else "webhook-made")
        return WebhookInfo(task, *_build_urls(server_url, task), tx.webhook_secrets.get_for_task(task), secret=secret)


def reveal_secret(home: Home, stored: Secret) -> str | None:
    """Decrypt a webhook's secret, or return None if this home's key does not open it."""
    try:
        return vault.reveal(home, {stored.name: stored}, [stored.name])[stored.name]
    except Refused:
        return None


def _get_version(stored: Secret | None) -> str:
    return hashlib.sha256(stored.sealed.encode()).hexdigest()[:16] if stored else "none"


def _find_task_with_trigger(session: Session, tx: Transaction, name: str) -> Task:
    task = session.find_task_to_change(tx, name)
    if not task.definition.takes_events:
        fix = linked_step("Give it `webhook: true` or `github`", Command("edit", task.name))
        raise Refused(f"{task.name} takes no events. " + fix, code="no-trigger")
    return task


def _build_urls(server_url: str, task: Task) -> tuple[str | None, str | None]:
    url = f"{server_url}/api/v1/hooks/{task.id}"
    return url if task.definition.webhook else None, f"{url}/github" if task.definition.github else None
