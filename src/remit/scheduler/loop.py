"""A worker's main loop: one thread that sleeps until there is something to do, then has it done in one sweep."""

import logging
import math
import select
import socket
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from datetime import datetime, timedelta
from typing import Self

from remit import worker_wakeup
from remit.config import Config, LiveConfig
from remit.home import Home
from remit.model.errors import Refused
from remit.model.ids import new_id
from remit.model.messages.wording import format_count
from remit.model.run import Run
from remit.model.worker import Role, Worker
from remit.runfiles.disk_space import measure_disk
from remit.runner.code_version import IDLE_CHECK_SECONDS
from remit.scheduler import handover
from remit.scheduler.delivery.outbox_poller import OutboxPoller
from remit.scheduler.disk_full import DiskWatch
from remit.scheduler.dispatch.local import LocalDispatcher
from remit.scheduler.dispatch.port import Dispatcher
from remit.scheduler.execute import Executor
from remit.scheduler.github_poller import GitHubPoller
from remit.scheduler.maintenance import Maintenance
from remit.scheduler.recover import SECOND_LOOK_SECONDS, release_worker
from remit.scheduler.retention.thread import RetentionThread
from remit.scheduler.runners import Runner
from remit.scheduler.sweep_result import SweepResult
from remit.scheduler.sweeper import Sweeper
from remit.scheduler.worker_state import WorkerState
from remit.store import Store, StoreUnavailable
from remit.store.identity import StoreReplaced
from remit.store.transaction import import_collections

log = logging.getLogger(__name__)

WARM_AHEAD = timedelta(seconds=2)
"""How long before a slot its runners are started."""
KEPT_WARM = 8
"""How many idle runners `remit worker` keeps ready."""
RETRY_SECONDS = 1.0
GATHER_SECONDS = 0.003
"""How long runs that have ended wait for others to share their commit, when there is a backlog."""


class Loop:
    """One worker. It decides when to sweep and when to do maintenance, and does all the waiting in between.

    A server fires slots for as long as it lives, and a tick fires those that are due now. The other roles fire none.
    """

    def __init__(
        self,
        store: Store,
        home: Home,
        config: Config,
        role: Role,
        sandbox: str | None = None,
        is_outdated: Callable[[], bool] = lambda: False,
        first_runner: Runner | None = None,
    ) -> None:
        """`sandbox` is only recorded, for others to see. `is_outdated` says whether Remit's files have changed.

        The worker takes on `first_runner`, and the id for which that was started.
        """
        if role is Role.RUN and (space := measure_disk(home.root)).is_full:
            raise Refused(space.message, code="disk-full")
        self.id = first_runner.worker_id if first_runner else new_id()
        self._me = me = _describe_worker(self.id, store, home, config, role, sandbox)
        self._store = store
        self._home = home
        self._role = role
        self._state = WorkerState()
        self._config = LiveConfig(home, config)
        self._wakeup = worker_wakeup.WorkerFifo(home, self.id)
        self._dispatcher, self._executor = self._make_dispatcher_and_executor()
        if first_runner:
            self._executor.adopt_runner(first_runner)
        self._disk = disk = DiskWatch(home, is_only_node=not me.node)
        self._maintenance = Maintenance(store, home, self.id, self._dispatcher, disk)
        self._outbox = OutboxPoller(store, home, self._config, self.id, role, self._wakeup.wake)
        self._retention = RetentionThread(store, home, self._config, own_disk_only=role is Role.WORKER)
        self._github = GitHubPoller(store, home, self._config, self._wakeup.wake, is_tick=role is Role.TICK)
        self._awaits_polls = False
        self._sweeper = Sweeper(
            store, me, self._state, self._config, self._dispatcher, self._executor, self._outbox, disk
        )
        self._maintenance_at = 0.0
        self._store_error: str | None = None
        self._is_outdated = is_outdated
        self._upgrade_check_at = 0.0
        self._must_leave_store = False
        self.has_left_store = threading.Event()

    def _make_dispatcher_and_executor(self) -> tuple[Dispatcher, Executor]:
        store, home, config = self._store, self._home, self._config
        if not store.is_shared:
            return LocalDispatcher(store, self._me), Executor(store, home, config, self._me)
        from remit.scheduler.dispatch.distributed import DistributedDispatcher
        from remit.scheduler.file_sync.executor import SyncingExecutor

        dispatcher = DistributedDispatcher(store, home, self._me, config, self._wakeup.wake, self._has_room)
        return dispatcher, SyncingExecutor(store, home, config, self._me)

    def __enter__(self) -> Self:
        """Register the worker in the store, and settle what lost workers left."""
        try:
            self._recovered = self._maintain()
            if self._maintenance.wants_second_look:
                time.sleep(SECOND_LOOK_SECONDS)
                self._recovered += self._maintain()
        except BaseException:
            self._github.stop()
            self._executor.close()
            self._dispatcher.close()
            self._wakeup.close()
            raise
        if self._role.is_long_lived:
            self._retention.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._github.stop()
        self._retention.stop()
        self._executor.close()
        self._dispatcher.close()
        # If this fails, another worker finds this one gone and removes its record.
        with suppress(StoreUnavailable), self._store.write() as tx:
            release_worker(tx, self._home, self._me)
        self._wakeup.close()

    @property
    def running(self) -> int:
        """How many attempts this worker holds."""
        return len(self._executor.held)

    @property
    def unfinished(self) -> int:
        """How many runs the worker would wait for before it stops. A server also stays for those of an older one."""
        return self.running + (self._sweeper.inherited_runs if self._role.is_long_lived else 0)

    def drain(self) -> None:
        """Start nothing more, and have `run` return once the worker's runs are settled. Safe in a signal handler."""
        self._state.is_draining, self._maintenance_at = True, 0.0
        self._wakeup.wake()

    def leave_store(self) -> None:
        """Drain, and finish the worker's runs without the store, if that is SQLite. Safe in any thread."""
        self._must_leave_store = not self._store.is_shared
        self.drain()

    def abort(self, actor: str) -> None:
        """Drain, and cancel the worker's runs. Safe in a signal handler."""
        self._state.aborted_by = actor
        self.drain()

    def run(self, observe: Callable[[SweepResult], None]) -> None:
        """Work until done, telling `observe` of each sweep."""
        sweeper, state = self._sweeper, self._state
        observe(SweepResult(finished=self._recovered))
        while True:
            self._check_for_upgrade()
            try:
                if self._must_leave_store:
                    return self._hand_over()
                if self._is_maintenance_due():
                    observe(SweepResult(finished=self._maintain()))
                if self._has_work():
                    observe(self._sweep())
                    self._log_store_error(None)
            except StoreReplaced:
                if self.running:  # nobody could cancel them, and their results would have nowhere to go
                    log.warning("Ending %s, as the store has gone.", format_count(self.running, "run"))
                raise
            except StoreUnavailable as error:
                if not (self.running or self._role.is_long_lived):
                    raise
                self._log_store_error(error.message)
                sweeper.request_full_sweep()
                time.sleep(RETRY_SECONDS)
                if state.aborted_by:
                    raise
            if self._is_done():
                break
            self._wait()
        if self._role is Role.TICK and not state.is_draining:
            self._retention.run_pass(lambda _: not state.is_draining)
        return None

    def _check_for_upgrade(self) -> None:
        """Note whether Remit's files have changed: before any work, and now and then while there is none."""
        sweeper, now = self._sweeper, self._store.clock()
        is_near = any(due and due <= now + WARM_AHEAD for due in (sweeper.next_timer, *sweeper.slots[:1]))
        is_idle = not (is_near or self.running or sweeper.has_backlog or self._has_work() or self._state.is_outdated)
        if is_idle and not self._store.is_shared and time.monotonic() < self._upgrade_check_at:
            return
        self._upgrade_check_at = time.monotonic() + IDLE_CHECK_SECONDS
        if (is_outdated := self._is_outdated()) != self._state.is_outdated:
            self._state.is_outdated, self._maintenance_at = is_outdated, 0.0
            if self._role is Role.TICK:  # the next tick takes over
                self.leave_store()

    def _hand_over(self) -> None:
        """Leave the store to a newer Remit, and stay until this worker's runs have finished."""
        self._github.stop()
        self._retention.stop()
        reporter = handover.leave_store(self._store, self._home, self._me, self._dispatcher, self._executor)
        self.has_left_store.set()
        reporter.finish_runs(self._state, wait=lambda: self._poll(RETRY_SECONDS))

    @property
    def _lead(self) -> timedelta:
        """How far ahead of a slot to sweep.

        Zero while a run is going, which might end in that moment and yet be taken for an overlap.
        """
        return self._dispatcher.lead if self._role is Role.SERVE and not self.running else timedelta(0)

    def _sweep(self) -> SweepResult:
        """Make a sweep.

        Just before a slot it is made as of that slot, so that the commit and the runner's setup make no run late.
        """
        now, sweeper = self._store.clock(), self._sweeper
        if sweeper.is_due(now) or not sweeper.is_due(now + self._lead):
            return sweeper.sweep()
        until = time.monotonic() + (sweeper.slots[0] - now).total_seconds()
        sweep = sweeper.sweep(as_of=sweeper.slots[0])
        time.sleep(max(0.0, until - time.monotonic()))  # or the next would seem to find the clock set back
        return sweep

    def _log_store_error(self, error: str | None) -> None:
        """Log once when the store fails, and once when it is back, which None stands for."""
        if error != self._store_error:
            log.warning("%s", f"{error} Trying again." if error else "The store can be used again.")
        self._store_error = error

    def _is_done(self) -> bool:
        sweeper, state = self._sweeper, self._state
        if self._awaits_polls and not self._github.is_busy:  # what they fired may have missed the last sweep
            self._awaits_polls = False
            sweeper.request_full_sweep()
            return False
        has_more = (
            self._role.is_long_lived
            or self._awaits_polls
            or sweeper.has_reserved_runs
            or sweeper.has_backlog
            or sweeper.is_due(self._store.clock())
        )
        if (has_more and not state.is_draining) or self.unfinished or (sweeper.needs_full_sweep and state.aborted_by):
            self._outbox.reset_linger()
            return False
        return bool(state.aborted_by) or self._outbox.can_exit(self._store.clock())

    def _has_room(self) -> bool:
        return self._executor.free_places > 0 and self._state.can_start_runs

    def _has_work(self) -> bool:
        sweeper = self._sweeper
        if sweeper.needs_full_sweep or self._executor.has_reports or (sweeper.has_backlog and self._has_room()):
            return True
        now = self._store.clock()
        return sweeper.is_due(now + self._lead) or self._outbox.is_due(now)

    def _is_maintenance_due(self) -> bool:
        timer = self._sweeper.next_timer
        return time.monotonic() >= self._maintenance_at or (timer is not None and timer <= self._store.clock())

    def _maintain(self) -> list[Run]:
        """Do a round of maintenance, and set the time of the next. Return the runs that it finished."""
        state = self._state
        if self._role.is_long_lived or self.running:
            import_collections()
        self._executor.reap_runners()
        is_outdated = state.is_outdated and not state.is_draining
        self._me = replace(self._me, is_draining=not state.can_start_runs, is_outdated=is_outdated)
        self._outbox.fires_slots = self._role.fires_slots and state.can_start_runs
        result = self._maintenance.run_round(self._me, self._executor.held)
        if self._outbox.fires_slots and not self._disk.shortage():
            self._awaits_polls |= self._github.start_due_polls() and self._role is Role.TICK
        if self._role is Role.WORKER and state.can_start_runs:  # it sees no slot coming, so is always ready for one
            self._executor.warm_runners(KEPT_WARM, lambda: self._me.sandbox is not None)
        # The heartbeat says that slots are being run, which they are not on a full disk.
        until_heartbeat = math.inf if self._disk.shortage() else self._outbox.send_heartbeat_if_due()
        self._maintenance_at = time.monotonic() + min(result.pause, until_heartbeat)
        self._sweeper.note_maintenance(handles_timers=result.handles_timers)
        return result.finished

    def _wait(self) -> None:
        """Sleep until a slot, a timer, a delivery or maintenance is due, or until something wakes the worker."""
        now, timer = self._store.clock(), self._sweeper.next_timer
        until_timer = (timer - now).total_seconds() if timer else math.inf
        delays = [
            self._maintenance_at - time.monotonic(),
            self._prepare_for_slot(now),
            until_timer,
            self._outbox.seconds_until_due(now),
        ]
        delays += [self._executor.seconds_to_free_place()] if self._sweeper.has_backlog else []
        self._poll(0 if self._has_work() else min(delays))
        if self._sweeper.has_backlog and self._executor.has_reports:
            until = time.monotonic() + GATHER_SECONDS
            while self._executor.free_places * 2 < self._me.places and (left := until - time.monotonic()) > 0:
                self._poll(left)

    def _poll(self, seconds: float) -> None:
        """Wait up to `seconds` for a runner's message or a wake-up, and take in what has come."""
        poll, descriptors = select.poll(), self._executor.descriptors
        for descriptor in (self._wakeup.fileno(), *descriptors):
            poll.register(descriptor, select.POLLIN)
        for descriptor, _ in poll.poll(max(0, seconds) * 1000):
            if descriptor in descriptors:
                self._executor.collect(descriptor)
            else:
                self._wakeup.clear()
                self._sweeper.request_full_sweep()

    def _prepare_for_slot(self, now: datetime) -> float:
        """Warm runners if a slot is near. Return the seconds until that, or the slot itself, is next due."""
        if not (slots := self._sweeper.slots) or self._state.is_draining or self._role is not Role.SERVE:
            return worker_wakeup.BEAT_SECONDS
        if near := sum(slot <= now + WARM_AHEAD for slot in slots):
            if self._state.can_start_runs:
                self._executor.warm_runners(near, self._is_confined_work_near)
            now = self._store.clock()
        return (slots[0] - now - (self._lead if near else WARM_AHEAD)).total_seconds()

    def _is_confined_work_near(self) -> bool:
        with suppress(StoreUnavailable), self._store.read() as tx:
            grants = (task.grant for task in tx.tasks.list_due(tx.now + WARM_AHEAD, self._me.places))
            return any(grant and not grant.authority.permissions.unconfined for grant in grants)
        return False


def _describe_worker(
    worker_id: str, store: Store, home: Home, config: Config, role: Role, sandbox: str | None
) -> Worker:
    settings, node = config.scheduler, worker_wakeup.get_node_id(home) if store.is_shared else None
    details = socket.gethostname(), node, tuple(sorted(set(settings.labels))), sandbox, settings.workers
    return Worker(
        worker_id, role, time.monotonic(), *details, lease=settings.lease.total_seconds(), ceiling=settings.ceiling
    )
