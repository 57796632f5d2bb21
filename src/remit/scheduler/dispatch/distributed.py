"""The dispatcher for many machines: each ready run is a Procrastinate job, and each worker a Procrastinate worker."""

import math
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta

from remit import worker_wakeup
from remit.config import Config
from remit.home import Home
from remit.model.rules.gate import gate_at_start
from remit.model.run import Attempt, Run
from remit.model.worker import Role, Worker
from remit.scheduler.dispatch.lease import Lease
from remit.scheduler.dispatch.listener import NotificationListener, Subscription
from remit.scheduler.dispatch.port import OfferResult
from remit.scheduler.dispatch.remote_undo import RemoteUndoHandler
from remit.scheduler.dispatch.watchdog import steady_time
from remit.store import Store, Transaction
from remit.store.collections.node_limits import NodeLimits
from remit.store.collections.queue import QueuedRun
from remit.store.job_sync import queue_for
from remit.store.postgres import Postgres
from remit.store.shared_transaction import as_shared
from remit.transitions.gate_load import get_stated_limits, read_gate_load
from remit.transitions.one_run import view_task_for_run

_PAGE_SIZE = 32
_REPUBLISH_SECONDS = 3600


class DistributedDispatcher:
    lead = timedelta(0)  # any worker would start it at once

    def __init__(
        self,
        store: Store,
        home: Home,
        me: Worker,
        config: Callable[[], Config],
        wake: Callable[[], None],
        has_room: Callable[[], bool],
    ) -> None:
        assert me.node and isinstance(store.backend, Postgres)
        self._store = store
        self._home = home
        self._me = me
        self._node = me.node
        self._config = config
        self._reserved_for = me.id if me.role is Role.RUN else None
        self._queues = [queue_for(worker=me.id)] if self._reserved_for else list(map(queue_for, (None, *me.labels)))
        self._lease = Lease(me)
        self._published: tuple[NodeLimits | None, float] = None, -math.inf
        """The settings that this node last wrote to the store for the others to see, and when."""
        self._remote_undo = RemoteUndoHandler(store, me.node, me.id)
        self._subscription = Subscription(
            self._queues, wake, has_room, queue_for(node=me.node), self._remote_undo.check_for_requests
        )
        self._listener = NotificationListener(store.backend, self._lease, self._subscription)

    @contextmanager
    def registering(self, worker: Worker) -> Iterator[Transaction]:
        began, published = steady_time(), self._published
        with self._store.write() as tx:
            heartbeat_id = as_shared(tx).workers.register(worker)
            if (wanted := get_stated_limits(self._config())) != published[0] or began - published[
                1
            ] > _REPUBLISH_SECONDS:
                tx.node_limits.put(self._node, wanted, tx.now)
                published = wanted, began
            workers = tx.workers.list_all()
            yield tx
        self._published = published
        self._subscription.peers = len(workers)
        self._subscription.wants_changes = worker.role is not Role.WORKER or not worker_wakeup.has_server(
            self._home, workers
        )
        self._lease.note_registered(heartbeat_id, began)
        self._listener.start()

    def offer_held_runs(self, tx: Transaction) -> OfferResult:
        """Offer the held runs that may now start.

        One run of each task and pool is offered at a time: whoever starts it has the next one offered.
        """
        job_sync = as_shared(tx).job_sync
        if not job_sync.has_held_runs():
            return OfferResult()
        ready: dict[str, Run] = {}
        held_tasks: set[str] = set()
        tasks: set[str] = set()
        pools: set[str] = set()
        while True:
            page, known = tx.queue.list_held(tx.now, _PAGE_SIZE, self._reserved_for, tasks, pools), len(tasks)
            for run, stored, _ in page:
                task = view_task_for_run(tx, stored, run)
                pool, is_behind = task.definition.pool, task.id in tasks and not run.attempts
                tasks.add(task.id)
                if run.id in ready or is_behind or pool in pools:
                    continue
                load = read_gate_load(tx, task, run, self._config())
                if may_go := gate_at_start(run, task, load, tx.now):
                    ready[run.id] = run
                else:
                    held_tasks.add(task.id)
                pools.update([pool] if pool and (may_go or load.pool_is_full) else [])
            if len(page) < _PAGE_SIZE or len(tasks) == known:
                job_sync.enqueue_held(list(ready.values()))
                return OfferResult(frozenset(held_tasks), bool(ready))

    def take(self, tx: Transaction, chosen: Sequence[str]) -> list[QueuedRun]:
        as_shared(tx).job_sync.prioritize_runs(chosen)
        return self._take(tx, len(chosen))

    def take_remaining(self, tx: Transaction, wanted: int) -> list[QueuedRun]:
        """Take whatever is on offer, which also clears away the jobs that have outlived their runs."""
        return self._take(tx, wanted)

    def _take(self, tx: Transaction, wanted: int) -> list[QueuedRun]:
        if self._lease.term is None or not (heartbeat_id := as_shared(tx).workers.get_heartbeat_id(self._me.id)):
            return []
        if taken := as_shared(tx).job_sync.take_runs(self._queues, heartbeat_id, wanted):
            self._lease.arm()
        return taken

    @property
    def term(self) -> int | None:
        return self._lease.term

    def find_abandoned(self, tx: Transaction, healthy_workers: Collection[str]) -> list[Attempt]:
        stalled = [
            attempt
            for attempt in tx.attempts.list_for_runs(as_shared(tx).job_sync.get_stalled_run_ids())
            if not attempt.ended_at
        ]
        return [*stalled, *(attempt for attempt in tx.attempts.list_open(self._me.id) if attempt not in stalled)]

    def close(self) -> None:
        self._remote_undo.close()
        self._listener.close()
        self._lease.close()
