"""Takes in a webhook's call: checks its signature, reads its event, and has that fire a run."""

import time
from collections.abc import Callable
from contextlib import ExitStack, closing

from remit.config import Config
from remit.control.session import Session, needs
from remit.control.webhooks.authenticate import EventSender
from remit.model.access.actor import Scope
from remit.model.advice import Command, linked_step
from remit.model.errors import NotFound, Refused
from remit.model.events import IncomingEvent, make_webhook_event
from remit.model.github.payloads import extract_json
from remit.model.ids import shorten_id
from remit.model.outcome import AttemptEnded
from remit.model.run import Trigger
from remit.store import Store
from remit.transitions.receive_events import EventResult, take_event

_LOOK_UP_SECONDS = 20


def receive_event(
    store: Store,
    sender: EventSender,
    body: bytes,
    address: str,
    charge: Callable[[int], None],
    config: Callable[[], Config],
) -> EventResult:
    """Verify an event that came from `address`, and make its run.

    `charge` is called for each event that is rightly signed, with the number of bytes that are about to be stored. It
    may raise, to enforce a rate limit.
    """
    sender.verify(body)
    arrival: IncomingEvent | str
    if sender.trigger is Trigger.WEBHOOK:
        key = sender.headers.get("webhook-id") or sender.headers.get("idempotency-key")
        arrival = make_webhook_event(body, key, address, sender.headers.get("user-agent", ""))
    else:
        arrival = _read_github_event(store, sender, extract_json(body), config)
    if isinstance(arrival, str):
        charge(0)
        return EventResult(None, why_ignored=arrival)
    return take_event(store, arrival, sender.load_task, charge)


@needs(Scope.READ)
def read_event_body(session: Session, name: str, prefix: str) -> bytes:
    """Return the stored body of the event that started a run of the task."""
    with session.store.read() as tx:
        task, run = session.find_task(tx, name), session.find_run(tx, prefix)
    if run.task_id != task.id or not run.trigger.is_event:
        raise NotFound(
            f"Run {shorten_id(run.id)} was not fired by an event of {task.name}. "
            + linked_step("See", Command("runs", task.name))
        )
    if (body := session.store.run_files.read_event(run.id)) is None:
        raise NotFound(
            f"The event of run {shorten_id(run.id)} is not kept: it was turned away, or newer ones replaced it."
        )
    return body


def _read_github_event(
    store: Store, sender: EventSender, body: bytes, config: Callable[[], Config]
) -> IncomingEvent | str:
    """Return a delivery's event, or the reason to ignore it. Raises Refused if GitHub cannot be asked about it."""
    from remit.github_events.access import find_access
    from remit.github_events.screening import screen_event
    from remit.repository.errors import RepositoryUnavailable
    from remit.repository.github.auth import SignedInRepository

    with store.read() as tx:
        task, home, deadline = sender.load_task(tx), tx.home, time.monotonic() + _LOOK_UP_SECONDS

    def check() -> None:
        if time.monotonic() > deadline:
            raise RepositoryUnavailable(f"It took over {_LOOK_UP_SECONDS} s.")

    def sign_in() -> SignedInRepository:
        access = find_access(store, home, config().github, task)
        return access.sign_in(cleanup.enter_context(closing(access.open_client(home, check))))

    kind, delivery_id = sender.headers["x-github-event"].lower(), sender.headers["x-github-delivery"]
    try:
        with ExitStack() as cleanup:
            return screen_event(store, task, kind, body, delivery_id, sign_in)
    except AttemptEnded as error:
        problem = "GitHub could not be asked about this comment, so send it again later. "
        raise Refused(problem + (error.detail or ""), code="not-stored") from error
