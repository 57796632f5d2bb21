"""Decides when a worker looks at the outbox, and how long it stays for deliveries before it exits."""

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
from remit.model.ids import shorten_id
from remit.model.worker import Role
from remit.scheduler.delivery.deliver import claim_due_deliveries, is_barred_from_github, record_results
from remit.scheduler.delivery.sender import MAX_CONCURRENT_SENDS, ClaimedDelivery, DeliverySender
from remit.store import Store, Transaction

log = logging.getLogger(__name__)

_LINGER_SECONDS = {Role.RUN: 15.0, Role.SERVE: 15.0, Role.WORKER: 15.0, Role.TICK: 70.0}
"""How long a worker that has nothing else to do stays for its deliveries. A tick outlasts any one send."""
_RETRY_WORTH_WAITING_FOR = {Role.RUN: timedelta(seconds=5)}


@dataclass(frozen=True)
class DeliveryBatch:
    """What one transaction did with the outbox: the results that it stored, and the deliveries that it claimed."""

    recorded: dict[str, Result]
    claimed: list[ClaimedDelivery]


class OutboxPoller:
    """Moves one worker's deliveries between the outbox and the threads that send them."""

    def __init__(
        self,
        store: Store,
        home: Home,
        config: Callable[[], Config],
        worker_id: str,
        role: Role,
        wake: Callable[[], None],
    ) -> None:
        self._home = home
        self._worker_id = worker_id
        self._role = role
        self.fires_slots = role.fires_slots
        """Whether the worker fires slots. If not, it leaves deliveries to any server, and sends no heartbeat."""
        self._sender = DeliverySender(store, home, config, wake)
        self._next_try: datetime | None = None
        self._lingers_until = math.inf

    def is_due(self, now: datetime) -> bool:
        return self._next_try is not None and self._next_try <= now

    def seconds_until_due(self, now: datetime) -> float:
        """Return the seconds until a delivery is due, or until the worker stops staying for them."""
        until_next = (self._next_try - now).total_seconds() if self._next_try else math.inf
        return min(until_next, self._lingers_until - time.monotonic())

    def record_and_claim(self, tx: Transaction) -> DeliveryBatch:
        """Record results, and claim what is due. Give the batch to `dispatch` once that has committed."""
        results = self._sender.results
        for failed in record_results(tx, self._worker_id, results):
            log.info("%s  to %s is %s: %s", shorten_id(failed.id), failed.channel, failed.status, failed.error)
        for delivery in self._sender.for_github.values():
            if is_barred_from_github(tx, delivery):
                self._sender.cancel(delivery.id)
        busy = self._sender.find_busy_channels(results)
        self._next_try = tx.outbox.get_next_try_time(busy)
        if self._next_try and not self.fires_slots and worker_wakeup.has_server(self._home, tx.workers.list_all()):
            self._next_try = None
        claimed = claim_due_deliveries(tx, self._worker_id, busy) if self.is_due(tx.now) else []
        if self.is_due(tx.now):
            busy |= {claim.delivery.channel_key for claim in claimed}
            self._next_try = tx.outbox.get_next_try_time(busy) if len(busy) < MAX_CONCURRENT_SENDS else None
        return DeliveryBatch(results, claimed)

    def dispatch(self, batch: DeliveryBatch) -> None:
        """Start sending a committed batch."""
        self._sender.forget(batch.recorded)
        for claim in batch.claimed:
            self._sender.send(claim)

    def send_heartbeat_if_due(self) -> float:
        """Send the heartbeat that says slots are being fired, if it is due. Return the seconds until the next."""
        return self._sender.send_heartbeat_if_due() if self.fires_slots else math.inf

    def can_exit(self, now: datetime) -> bool:
        """Whether a worker that has nothing else to do may exit. The first call starts its time of lingering."""
        self._lingers_until = min(self._lingers_until, time.monotonic() + _LINGER_SECONDS[self._role])
        is_wanted = self._sender.is_busy or self.is_due(now + _RETRY_WORTH_WAITING_FOR.get(self._role, timedelta(0)))
        return not is_wanted or time.monotonic() >= self._lingers_until

    def reset_linger(self) -> None:
        """Reset the time of lingering, as the worker has other work."""
        self._lingers_until = math.inf
