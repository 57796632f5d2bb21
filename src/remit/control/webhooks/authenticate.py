"""Whether an event comes from someone who holds its task's secret. Nothing here writes."""

import hmac
from collections.abc import Mapping
from dataclasses import dataclass, field

from standardwebhooks.webhooks import Webhook, WebhookVerificationError

from remit.channels.signing import key_bytes
from remit.control.webhooks.secrets import opened
from remit.home import Home
from remit.model.advice import Command, linked_step
from remit.model.errors import Unauthenticated
from remit.model.ids import is_id
from remit.model.run import Trigger
from remit.model.secrets.secret import Secret
from remit.model.task import State, Task
from remit.store import Store, Transaction

_SIGNED_WITH = {
    Trigger.WEBHOOK: ("webhook-id", "webhook-timestamp", "webhook-signature"),
    Trigger.GITHUB: ("x-hub-signature-256", "x-github-delivery", "x-github-event"),
}


@dataclass(frozen=True)
class Sender:
    """One who may yet prove to hold the secret."""

    task_id: str
    trigger: Trigger
    headers: Mapping[str, str] = field(repr=False)
    stored: Secret
    secret: str = field(repr=False)
    is_proven: bool
    """By its headers alone."""

    def check(self, body: bytes) -> None:
        if self.is_proven:
            return
        if self.trigger is Trigger.GITHUB:
            expected = f"sha256={hmac.digest(self.secret.encode(), body, 'sha256').hex()}"
            if not _same(self.headers["x-hub-signature-256"].lower(), expected):
                raise _unknown()
            return
        try:
            Webhook(key_bytes(self.secret)).verify(body, dict(self.headers), json_parse=False)
        except WebhookVerificationError:
            raise _unknown() from None

    def task(self, tx: Transaction) -> Task:
        """As it is now: it may have lost its trigger, or had its secret rotated, while the body was on its way."""
        task, stored = _listening(tx, self.task_id, self.trigger)
        if stored != self.stored:
            raise _unknown()
        return task


def sender_to(
    store: Store, home: Home, task_id: str, trigger: Trigger, headers: Mapping[str, str], bearer: str | None
) -> Sender:
    """Refuses all that can be refused with no body. The names of `headers` are in lower case."""
    is_signed = all(headers.get(name) for name in _SIGNED_WITH[trigger])
    bearer = bearer if trigger is Trigger.WEBHOOK else None
    if not (is_id(task_id) and (is_signed or bearer)):
        raise _unknown()
    with store.read() as tx:
        _, stored = _listening(tx, task_id, trigger)
    secret = opened(home, stored)
    if not secret or not ((is_proven := _same(bearer or "", secret)) or is_signed):
        raise _unknown()
    return Sender(task_id, trigger, headers, stored, secret, is_proven)


def _listening(tx: Transaction, task_id: str, trigger: Trigger) -> tuple[Task, Secret]:
    task = tx.tasks.get_by_ids([task_id]).get(task_id)
    if task is None or task.state is State.DELETED or not (stored := tx.webhook_secrets.get_for_task(task)):
        raise _unknown()
    if not (task.definition.github if trigger is Trigger.GITHUB else task.definition.webhook):
        raise _unknown()
    return task, stored


def _same(given: str, expected: str) -> bool:
    return hmac.compare_digest(given.encode(), expected.encode())


def _unknown() -> Unauthenticated:
    """The same whatever is wrong, so that a stranger learns nothing."""
    return Unauthenticated(
        "The address, the secret or the signature is wrong. "
        + linked_step("Check them", Command("webhook", "NAME", needs_terminal=True))
    )
