"""Where a task takes events, and the secret that their senders hold."""

from dataclasses import dataclass, field

from remit import vault
from remit.channels.signing import new_signing_key
from remit.control import key_check
from remit.control.address import url_of
from remit.control.session import Session, needs
from remit.home import Home
from remit.model.access.actor import Scope
from remit.model.advice import Command, linked_step
from remit.model.errors import Refused
from remit.model.secrets.secret import Secret
from remit.model.task import Task
from remit.store import Transaction


@dataclass(frozen=True)
class Hook:
    task: Task
    url: str | None
    """None unless the task has `webhook: true`."""
    github_url: str | None
    stored: Secret | None
    """None until a secret has been made."""
    is_readable: bool = True
    """Not once the key that sealed its secret is lost."""
    secret: str | None = field(default=None, repr=False)
    """Only when it has just been made."""


@needs(Scope.READ)
def describe(session: Session, name: str) -> Hook:
    with session.store.read() as tx:
        task = _with_trigger(session, tx, name)
        stored = tx.webhook_secrets.get_for_task(task)
    return Hook(task, *_addresses(url_of(session), task), stored, not stored or bool(opened(session.home, stored)))


@needs(Scope.APPROVE)
def rotate(session: Session, name: str, *, only_first: bool = False) -> Hook:
    """Make its secret. Any earlier one stops at once, or with `only_first` stays as it is."""
    base, secret = url_of(session), None  # before the change, lest a fault in the config lose the new secret
    with session.changing() as tx:
        task = _with_trigger(session, tx, name)
        if not ((earlier := tx.webhook_secrets.get_for_task(task)) and only_first):
            secret = new_signing_key()
            sealed = key_check.seal(session.home, tx, task.owner, tx.webhook_secrets.secret_name_for(task), secret)
            tx.webhook_secrets.put(task, sealed, session.actor.name, tx.now)
            session.record(tx, task, "webhook-rotated" if earlier else "webhook-made")
        return Hook(task, *_addresses(base, task), tx.webhook_secrets.get_for_task(task), secret=secret)


def opened(home: Home, stored: Secret) -> str | None:
    try:
        return vault.reveal(home, {stored.name: stored}, [stored.name])[stored.name]
    except Refused:
        return None


def _with_trigger(session: Session, tx: Transaction, name: str) -> Task:
    task = session.find_to_change(tx, name)
    if not task.definition.takes_events:
        mend = linked_step("Give it `webhook: true` or `github`", Command("edit", task.name))
        raise Refused((f"{task.name} takes no events. " + mend), code="no-trigger")
    return task


def _addresses(base: str, task: Task) -> tuple[str | None, str | None]:
    url = f"{base}/api/v1/hooks/{task.id}"
    return url if task.definition.webhook else None, f"{url}/github" if task.definition.github else None
