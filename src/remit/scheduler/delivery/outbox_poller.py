"""A worker's dealings with the outbox: what to send next, and how long to stay for it."""

import logging
import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime, timedelta

from remit import worker_wakeup
from remit.channels.port import Result
from remit.config import Config
from remit.home import Home
from remit.model.ids import short
from remit.model.worker import Role
from remit.scheduler.delivery.deliver import claim_due, must_stop, record_results
from remit.scheduler.delivery.sender import AT_ONCE, ClaimedDelivery, DeliverySender
from remit.store import Store, Transaction

log = logging.getLogger(__name__)

_LINGER_SECONDS = {Role.RUN: 15.0, Role.SERVE: 15.0, Role.WORKER: 15.0, Role.TICK: 70.0}
"""How long a worker that has nothing else to do stays for its deliveries. A tick outlasts any one send."""
_SOON = {Role.RUN: timedelta(seconds=5)}


@dataclass(frozen=True)
class DeliveryBatch:
    recorded: dict[str, Result]
    claimed: list[ClaimedDelivery]


class OutboxPoller:
    def __init__(
        self, store: Store, home: Home, config: Callable[[], Config], worker: str, role: Role, ring: Callable[[], None]
    ) -> None:
        self._home = home
        self._worker = worker
        self._role = role
        self.fires_slots = role.fires_slots
        """A worker that does not leaves messages to a server if there is one, and sends no heartbeat."""
        self._courier = DeliverySender(store, home, config, ring)
        self._next_try: datetime | None = None
        self._closes_at = math.inf

    def is_due(self, now: datetime) -> bool:
        return self._next_try is not None and self._next_try <= now

    def wait(self, now: datetime) -> float:
        until_next = (self._next_try - now).total_seconds() if self._next_try else math.inf
        return min(until_next, self._closes_at - time.monotonic())

    def sort(self, tx: Transaction) -> DeliveryBatch:
        """Record results, and claim what is due. Give the result to `dispatch` once that has committed."""
        results = self._courier.results
        for failed in record_results(tx, self._worker, results):
            log.info("%s  to %s is %s: %s", short(failed.id), failed.channel, failed.status, failed.error)
        for pull_request in self._courier.pull_requests.values():
            if must_stop(tx, pull_request):
                self._courier.call_off(pull_request.id)
        busy = self._courier.channels_busy_but_for(results)
        self._next_try = tx.outbox.next_try(busy)
        if self._next_try and not self.fires_slots and worker_wakeup.has_server(self._home, tx.workers.all()):
            self._next_try = None
        claimed = claim_due(tx, self._worker, busy) if self.is_due(tx.now) else []
        if self.is_due(tx.now):
            busy |= {parcel.delivery.channel for parcel in claimed}
            self._next_try = tx.outbox.next_try(busy) if len(busy) < AT_ONCE else None
        return DeliveryBatch(results, claimed)

    def dispatch(self, post: DeliveryBatch) -> None:
        self._courier.forget(post.recorded)
        for parcel in post.claimed:
            self._courier.send(parcel)

    def beat(self) -> float:
        """Seconds until the next heartbeat, which says that slots are being fired."""
        return self._courier.beat() if self.fires_slots else math.inf

    def can_close(self, now: datetime) -> bool:
        """Asked once the worker has nothing else to do."""
        self._closes_at = min(self._closes_at, time.monotonic() + _LINGER_SECONDS[self._role])
        is_wanted = self._courier.is_busy or self.is_due(now + _SOON.get(self._role, timedelta(0)))
        return not is_wanted or time.monotonic() >= self._closes_at

    def stay_open(self) -> None:
        self._closes_at = math.inf
