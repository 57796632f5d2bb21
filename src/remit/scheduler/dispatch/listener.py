"""A worker's standing connection to PostgreSQL, on which a thread sends heartbeats and listens for notifications."""

import logging
import random
import select
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import psycopg
from psycopg import sql

from remit.scheduler.dispatch.lease import Lease
from remit.scheduler.dispatch.watchdog import steady_time
from remit.store.jobs import JobQueue, get_queue_channels
from remit.store.postgres import DriverConnection, Postgres
from remit.store.shared_transaction import CANCELS_CHANNEL, CHANGES_CHANNEL
from remit.wakeup_pipe import WakeupPipe

log = logging.getLogger(__name__)

_BROADCAST_CHANNELS = (CANCELS_CHANNEL, CHANGES_CHANNEL)
_RECONNECT_SECONDS = 0.25
_STAGGER_SECONDS = 0.0005
"""How much each worker adds to the spread of the random wait before a look for jobs.

All workers hear of every job, and those that look later find it gone without waiting for a turn.
"""


@dataclass
class Subscription:
    """What a worker's listener listens for, and what it calls when that comes."""

    queues: Sequence[str]
    wake: Callable[[], None]
    has_room: Callable[[], bool]
    node_queue: str
    """The queue of requests that only this node can carry out, such as an undo."""
    on_node_job: Callable[[], None]
    wants_changes: bool = True
    """Whether to wake for changes that concern schedulers, which a plain worker leaves to a server."""
    peers: int = 1
    """How many workers there are."""


class NotificationListener:
    """The thread that renews a worker's lease and wakes it for notifications, however long the worker is kept busy."""

    def __init__(self, database: Postgres, lease: Lease, subscription: Subscription) -> None:
        self._database = database
        self._lease = lease
        self._subscription = subscription
        self._closing = WakeupPipe()
        self._is_closed = False
        self._thread = threading.Thread(target=self._stay_connected, name="listener", daemon=True)

    def start(self) -> None:
        if self._thread.ident is None:
            self._thread.start()

    def close(self) -> None:
        self._is_closed = True
        self._closing.wake()
        if self._thread.ident is None:
            self._closing.close()
        else:
            self._thread.join(1)  # it may be waiting on a dead connection

    def _stay_connected(self) -> None:
        with self._closing:
            while not self._is_closed:
                try:
                    with self._database.connect() as driver:
                        self._listen(driver)
                except psycopg.Error as error:
                    log.debug("The link to the store is down: %s", error)
                    _wait_readable(_RECONNECT_SECONDS, self._closing.fileno())
                except Exception:  # without this thread the worker would live on, and never hold a lease again
                    log.exception("Remit met an error of its own in its link to the store.")
                    _wait_readable(self._lease.beat_seconds, self._closing.fileno())

    def _listen(self, driver: DriverConnection) -> None:
        subscription, jobs = self._subscription, JobQueue(driver)
        run_channels, [node_channel] = (
            set(get_queue_channels(subscription.queues)),
            get_queue_channels([subscription.node_queue]),
        )
        listens = [
            sql.SQL("LISTEN {}").format(sql.Identifier(channel))
            for channel in (*run_channels, node_channel, *_BROADCAST_CHANNELS)
        ]
        # A heartbeat that a crash loses is far shorter than the margin of the lease.
        driver.execute(sql.SQL("; ").join([sql.SQL("SET synchronous_commit = off"), *listens]), prepare=False)
        notified, beat_at = {CANCELS_CHANNEL, node_channel}, 0.0  # anything may have been missed
        while not self._is_closed:
            if steady_time() >= beat_at:
                beat_at = steady_time() + self._lease.beat_seconds
                notified |= {CANCELS_CHANNEL} if self._beat(jobs) else set()
            if node_channel in notified:
                subscription.on_node_job()
            has_changes = CANCELS_CHANNEL in notified or (CHANGES_CHANNEL in notified and subscription.wants_changes)
            if (has_changes or (notified & run_channels and self._has_waiting_jobs(jobs))) and not self._is_closed:
                subscription.wake()
            if not (notified := {notification.channel for notification in driver.notifies(timeout=0)}):
                _wait_readable(beat_at - steady_time(), driver.fileno(), self._closing.fileno())

    def _beat(self, jobs: JobQueue) -> bool:
        """Send a heartbeat, and return whether the lease has been lost or regained."""
        heartbeat_id, sent_at = self._lease.heartbeat_id, steady_time()
        if jobs.update_heartbeat(heartbeat_id):
            return self._lease.renew(heartbeat_id, sent_at)
        self._lease.lose(heartbeat_id)
        return True

    def _has_waiting_jobs(self, jobs: JobQueue) -> bool:
        if not self._subscription.has_room():
            return False  # it looks when a run of its own ends
        time.sleep(random.random() * _STAGGER_SECONDS * self._subscription.peers)
        return jobs.has_waiting_jobs(self._subscription.queues)


def _wait_readable(seconds: float, *descriptors: int) -> None:
    """Wait until a descriptor is readable. This uses `poll`, as `select` takes no descriptor past 1,023."""
    poll = select.poll()
    for descriptor in descriptors:
        poll.register(descriptor, select.POLLIN)
    poll.poll(max(0, seconds) * 1000)
