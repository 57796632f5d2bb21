"""A worker's standing connection: a thread that beats its heartbeat and listens, however long the worker must wait."""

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
from remit.store.jobs import Jobs, channels_of
from remit.store.postgres import Driver, Postgres
from remit.store.shared_transaction import TO_HOLDERS, TO_SCHEDULERS
from remit.wakeup_pipe import WakeupPipe

log = logging.getLogger(__name__)

_RECONNECT_SECONDS = 0.25
_STAGGER_SECONDS = 0.0005
"""For each worker. All hear of every job, and those that look later find it gone without waiting for a turn."""


@dataclass
class Ears:
    queues: Sequence[str]
    ring: Callable[[], None]
    has_room: Callable[[], bool]
    node_queue: str
    on_node_job: Callable[[], None]
    wants_changes: bool = True
    peers: int = 1


class NotificationListener:
    def __init__(self, database: Postgres, lease: Lease, ears: Ears) -> None:
        self._database = database
        self._lease = lease
        self._ears = ears
        self._closing = WakeupPipe()
        self._is_closed = False
        self._thread = threading.Thread(target=self._keep_up, name="link", daemon=True)

    def start(self) -> None:
        if self._thread.ident is None:
            self._thread.start()

    def close(self) -> None:
        self._is_closed = True
        self._closing.wake()
        if self._thread.ident is None:
            self._closing.close()
        else:
            self._thread.join(1)  # it may be waiting on a dead line

    def _keep_up(self) -> None:
        with self._closing:
            while not self._is_closed:
                try:
                    with self._database.connect() as driver:
                        self._serve(driver)
                except psycopg.Error as error:
                    log.debug("The link to the store is down: %s", error)
                    _wait(_RECONNECT_SECONDS, self._closing.fileno())
                except Exception:  # without this thread the worker would live on, and never hold a lease again
                    log.exception("Remit met an error of its own in its link to the store.")
                    _wait(self._lease.beat_seconds, self._closing.fileno())

    def _serve(self, driver: Driver) -> None:
        ears, jobs = self._ears, Jobs(driver)
        of_runs, [of_node] = set(channels_of(ears.queues)), channels_of([ears.node_queue])
        listens = [sql.SQL("LISTEN {}").format(sql.Identifier(each)) for each in (*of_runs, of_node, *_NEWS)]
        # A heartbeat that a crash loses is far shorter than the margin of the lease.
        driver.execute(sql.SQL("; ").join([sql.SQL("SET synchronous_commit = off"), *listens]), prepare=False)
        heard, beat_at = {TO_HOLDERS, of_node}, 0.0  # anything may have been missed
        while not self._is_closed:
            if steady_time() >= beat_at:
                beat_at = steady_time() + self._lease.beat_seconds
                heard |= {TO_HOLDERS} if self._beat(jobs) else set()
            if of_node in heard:
                ears.on_node_job()
            is_news = TO_HOLDERS in heard or (TO_SCHEDULERS in heard and ears.wants_changes)
            if (is_news or (heard & of_runs and self._is_there_work(jobs))) and not self._is_closed:
                ears.ring()
            if not (heard := {each.channel for each in driver.notifies(timeout=0)}):
                _wait(beat_at - steady_time(), driver.fileno(), self._closing.fileno())

    def _beat(self, jobs: Jobs) -> bool:
        """Whether the lease has been lost or regained."""
        heartbeat_id, sent_at = self._lease.heartbeat_id, steady_time()
        if jobs.beat(heartbeat_id):
            return self._lease.renew(heartbeat_id, sent_at)
        self._lease.lose(heartbeat_id)
        return True

    def _is_there_work(self, jobs: Jobs) -> bool:
        if not self._ears.has_room():
            return False  # it looks when a run of its own ends
        time.sleep(random.random() * _STAGGER_SECONDS * self._ears.peers)
        return jobs.are_waiting(self._ears.queues)


def _wait(seconds: float, *descriptors: int) -> None:
    """Not by `select`, which takes no descriptor past 1,023."""
    poll = select.poll()
    for descriptor in descriptors:
        poll.register(descriptor, select.POLLIN)
    poll.poll(max(0, seconds) * 1000)


_NEWS = (TO_HOLDERS, TO_SCHEDULERS)
