"""Checks that an incoming event comes from someone who holds its task's secret. Nothing here writes to the store.

The check has two steps, so that most strangers are refused before their body is read: `identify_sender` looks at the
headers, and `EventSender.verify` at the body's signature.
"""

import hmac
from collections.abc import Mapping
from dataclasses import dataclass, field

from standardwebhooks.webhooks import Webhook, WebhookVerificationError

from remit.channels.signing import decode_signing_key
from remit.control.webhooks.webhook_secrets import reveal_secret
from remit.home import Home
from remit.model.advice import Command, linked_step
from remit.model.errors import Unauthenticated
from remit.model.ids import is_id
from remit.model.run import Trigger
from remit.model.secrets.secret import Secret
from remit.model.task import State, Task
from remit.store import Store, Transaction

_SIGNATURE_HEADERS = {
    Trigger.WEBHOOK: ("webhook-id", "webhook-timestamp", "webhook-signature"),
    Trigger.GITHUB: ("x-hub-signature-256", "x-github-delivery", "x-github-event"),
}
"""The headers that a signed event must have, for each kind of sender."""


@dataclass(frozen=True)
class EventSender:
    """The sender of an event whose headers have passed, and whose signature may still have to be verified."""

    task_id: str
    trigger: Trigger
    headers: Mapping[str, str] = field(repr=False)
    stored: Secret
    secret: str = field(repr=False)
    is_proven: bool
    """Whether the headers alone prove that the sender holds the secret, by giving it as a bearer token."""

    def verify(self, body: bytes) -> None:
        """Raise Unauthenticated unless the sender is already proven or the body's signature is right."""
        if self.is_proven:
            return
        if self.trigger is Trigger.GITHUB:
            expected = f"sha256={hmac.digest(self.secret.encode(), body, 'sha256').hex()}"
            if not _is_equal(self.headers["x-hub-signature-256"].lower(), expected):
                raise _authentication_error()
            return
        try:
            Webhook(decode_signing_key(self.secret)).verify(body, dict(self.headers), json_parse=False)
        except WebhookVerificationError:
            raise _authentication_error() from None

    def load_task(self, tx: Transaction) -> Task:
        """Read the task afresh, and refuse if it lost its trigger or its secret changed while the body arrived."""
        task, stored = _require_listening_task(tx, self.task_id, self.trigger)
        if stored != self.stored:
            raise _authentication_error()
        return task


def identify_sender(
    store: Store, home: Home, task_id: str, trigger: Trigger, headers: Mapping[str, str], bearer: str | None
) -> EventSender:
    """Check an event's headers, and refuse all that can be refused before its body is read.

    The names in `headers` must be in lower case.
    """
    is_signed = all(headers.get(name) for name in _SIGNATURE_HEADERS[trigger])
    bearer = bearer if trigger is Trigger.WEBHOOK else None
    if not (is_id(task_id) and (is_signed or bearer)):
        raise _authentication_error()
    with store.read() as tx:
        _, stored = _require_listening_task(tx, task_id, trigger)
    secret = reveal_secret(home, stored)
    if not secret or not ((is_proven := _is_equal(bearer or "", secret)) or is_signed):
        raise _authentication_error()
    return EventSender(task_id, trigger, headers, stored, secret, is_proven)


def _require_listening_task(tx: Transaction, task_id: str, trigger: Trigger) -> tuple[Task, Secret]:
    """Return the task and its sealed secret, if it takes this kind of event."""
    task = tx.tasks.get_by_ids([task_id]).get(task_id)
    if task is None or task.state is State.DELETED or not (stored := tx.webhook_secrets.get_for_task(task)):
        raise _authentication_error()
    if not (task.definition.github if trigger is Trigger.GITHUB else task.definition.webhook):
        raise _authentication_error()
    return task, stored


def _is_equal(given: str, expected: str) -> bool:
    return hmac.compare_digest(given.encode(), expected.encode())


def _authentication_error() -> Unauthenticated:
    """Make the one error that is given whatever is wrong, so that a stranger learns nothing."""
    return Unauthenticated(
        "The address, the secret or the signature is wrong. "
        + linked_step("Check them", Command("webhook", "NAME", needs_terminal=True))
    )
