"""One worker: a single thread that sleeps until there is something to do, then has it done in one sweep."""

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
from remit.model.run import Run
from remit.model.wording import counted
from remit.model.worker import Role, Worker
from remit.runfiles.disk_space import room_in
from remit.scheduler.delivery.outbox_poller import OutboxPoller
from remit.scheduler.disk_full import DiskWatch
from remit.scheduler.dispatch.local import LocalDispatcher
from remit.scheduler.dispatch.port import Dispatcher
from remit.scheduler.execute import Executor
from remit.scheduler.handover import Reporter
from remit.scheduler.maintenance import Maintenance
from remit.scheduler.recover import SECOND_LOOK_SECONDS, release
from remit.scheduler.retention.thread import RetentionThread
from remit.scheduler.sweep_result import Sweep
from remit.scheduler.sweeper import Sweeper
from remit.store import Store, StoreUnavailable
from remit.store.handover_files import HandoverFiles
from remit.store.identity import StoreReplaced

log = logging.getLogger(__name__)

WARM_AHEAD = timedelta(seconds=2)
KEPT_WARM = 8
RETRY_SECONDS = 1.0
GATHER_SECONDS = 0.003
"""With runs waiting, how long those that have ended wait for others to share their commit."""


class Loop:
    """A server fires slots for as long as it lives, and a tick those due now. A worker and a run by hand fire none."""

    def __init__(
        self,
        store: Store,
        home: Home,
        config: Config,
        role: Role,
        sandbox: str | None = None,
        is_outdated: Callable[[], bool] = lambda: False,
    ) -> None:
        """`sandbox` is only for others to see. `is_outdated` says whether Remit's files have changed."""
        if role is Role.RUN and (room := room_in(home.root)).holds_starts:
            raise Refused(room.message, code="disk-full")
        self._me = me = _introduce(store, home, config, role, sandbox)
        self.id = me.id
        self._store = store
        self._home = home
        self._role = role
        self._config = LiveConfig(home, config)
        self._doorbell = worker_wakeup.WakeupPipe(home, self.id)
        self._dispatcher, self._executor = self._equip()
        self._disk = disk = DiskWatch(home, is_the_only_one=not me.node)
        self._upkeep = Maintenance(store, home, self.id, self._dispatcher, disk)
        self._mailroom = OutboxPoller(store, home, self._config, self.id, role, self._doorbell.ring)
        self._housekeeper = RetentionThread(store, home, self._config, own_disk_only=role is Role.WORKER)
        self._sweeper = Sweeper(store, me, self._config, self._dispatcher, self._executor, self._mailroom, disk)
        self._upkeep_at = 0.0
        self._trouble: str | None = None
        self._is_outdated = is_outdated
        self._must_leave_store = False
        self.has_left_store = threading.Event()

    def _equip(self) -> tuple[Dispatcher, Executor]:
        store, home, config = self._store, self._home, self._config
        if not store.is_shared:
            return LocalDispatcher(store, self._me), Executor(store, home, config, self._me)
        from remit.scheduler.dispatch.distributed import DistributedDispatcher
        from remit.scheduler.file_sync.executor import SyncingExecutor

        dispatcher = DistributedDispatcher(store, home, self._me, config, self._doorbell.ring, self._has_room)
        return dispatcher, SyncingExecutor(store, home, config, self._me)

    def __enter__(self) -> Self:
        """Sign on, and settle what lost workers left."""
        try:
            self._recovered = self._keep_up()
            if self._upkeep.wants_second_look:
                time.sleep(SECOND_LOOK_SECONDS)
                self._recovered += self._keep_up()
        except BaseException:
            self._executor.close()
            self._dispatcher.close()
            self._doorbell.close()
            raise
        if self._role.stays:
            self._housekeeper.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._housekeeper.stop()
        self._executor.close()
        self._dispatcher.close()
        # If this fails, another worker finds this one gone and strikes it off.
        with suppress(StoreUnavailable), self._store.write() as tx:
            release(tx, self._home, self._me)
        self._doorbell.close()

    @property
    def running(self) -> int:
        return len(self._executor.held)

    @property
    def unfinished(self) -> int:
        """The runs that it would wait for before it stops: a server also stays for those of an older one."""
        return self.running + (self._sweeper.inherited if self._role.stays else 0)

    def drain(self) -> None:
        """Start nothing more, and return once the runs in hand are settled. Safe in a signal handler."""
        self._sweeper.is_draining, self._upkeep_at = True, 0.0
        self._doorbell.ring()

    def leave_store(self) -> None:
        """Drain, and finish the runs in hand without the store, if that is SQLite. Safe in any thread."""
        self._must_leave_store = not self._store.is_shared
        self.drain()

    def abort(self, actor: str) -> None:
        """Drain, and cancel the runs in hand. Safe in a signal handler."""
        self._sweeper.aborted_by = actor
        self.drain()

    def run(self, observe: Callable[[Sweep], None]) -> None:
        """Work until done, telling `observe` of each sweep."""
        sweeper = self._sweeper
        observe(Sweep(finished=self._recovered))
        while True:
            self._look_at_code()
            try:
                if self._must_leave_store:
                    return self._finish_without_store(self._leave_store())
                if time.monotonic() >= self._upkeep_at or (sweeper.timer and sweeper.timer <= self._store.clock()):
                    observe(Sweep(finished=self._keep_up()))
                if self._has_work():
                    observe(self._sweep())
                    self._report(None)
            except StoreReplaced:
                if self.running:  # nobody could cancel them, and their results would have nowhere to go
                    log.warning("Ending %s, as the store has gone.", counted(self.running, "run"))
                raise
            except StoreUnavailable as error:
                if not (self.running or self._role.stays):
                    raise
                self._report(error.message)
                sweeper.is_rung = True
                time.sleep(RETRY_SECONDS)
                if sweeper.aborted_by:
                    raise
            if self._is_done():
                break
            self._wait()
        if self._role is Role.TICK and not sweeper.is_draining:
            self._housekeeper.tidy(lambda _: not sweeper.is_draining)
        return None

    def _look_at_code(self) -> None:
        if (is_outdated := self._is_outdated()) != self._sweeper.is_outdated:
            self._sweeper.is_outdated, self._upkeep_at = is_outdated, 0.0
            if self._role is Role.TICK:  # the next tick takes over
                self.leave_store()

    def _leave_store(self) -> Reporter:
        self._housekeeper.stop()
        self._me = replace(self._me, is_draining=True, has_left_store=True)
        with self._dispatcher.signing_on(self._me) as tx:
            reporter = Reporter(tx, self._executor)
            tx.outbox.release(self.id, tx.now)
        self._store.leave()
        HandoverFiles(self._home).add_worker(self.id)
        self.has_left_store.set()
        return reporter

    def _finish_without_store(self, reporter: Reporter) -> None:
        while True:
            self._executor.tidy()
            reporter.exchange(cancel_all=bool(self._sweeper.aborted_by))
            if not (self.running and HandoverFiles(self._home).workers()):  # or the home has gone
                return
            self._listen(RETRY_SECONDS)

    @property
    def _lead(self) -> timedelta:
        """None with a run in hand, which might end in that moment and yet be taken for an overlap."""
        return self._dispatcher.lead if self._role is Role.SERVE and not self.running else timedelta(0)

    def _sweep(self) -> Sweep:
        """Just before a slot it is made as of that slot, so that the commit and the runner's work make no run late."""
        now, sweeper = self._store.clock(), self._sweeper
        if sweeper.is_due(now) or not sweeper.is_due(now + self._lead):
            return sweeper.sweep()
        until = time.monotonic() + (sweeper.slots[0] - now).total_seconds()
        sweep = sweeper.sweep(as_of=sweeper.slots[0])
        time.sleep(max(0.0, until - time.monotonic()))  # or the next would seem to find the clock set back
        return sweep

    def _report(self, trouble: str | None) -> None:
        """Once when the store fails, and once when it is back."""
        if trouble != self._trouble:
            log.warning("%s", f"{trouble} Trying again." if trouble else "The store can be used again.")
        self._trouble = trouble

    def _is_done(self) -> bool:
        sweeper = self._sweeper
        has_more = self._role.stays or sweeper.has_errands or sweeper.has_backlog or sweeper.is_due(self._store.clock())
        if (has_more and not sweeper.is_draining) or self.unfinished or (sweeper.is_rung and sweeper.aborted_by):
            self._mailroom.stay_open()
            return False
        return bool(sweeper.aborted_by) or self._mailroom.can_close(self._store.clock())

    def _has_room(self) -> bool:
        return self._executor.free > 0 and self._sweeper.takes_runs

    def _has_work(self) -> bool:
        if self._sweeper.is_rung or self._executor.has_news or (self._sweeper.has_backlog and self._has_room()):
            return True
        now = self._store.clock()
        return self._sweeper.is_due(now + self._lead) or self._mailroom.is_due(now)

    def _keep_up(self) -> list[Run]:
        sweeper = self._sweeper
        self._executor.tidy()
        is_outdated = sweeper.is_outdated and not sweeper.is_draining
        self._me = replace(self._me, is_draining=not sweeper.takes_runs, is_outdated=is_outdated)
        self._mailroom.fires_slots = self._role.fires_slots and sweeper.takes_runs
        done = self._upkeep.make_round(self._me, self._executor.held)
        if self._role is Role.WORKER and sweeper.takes_runs:  # it sees no slot coming, so is always ready for one
            self._executor.warm(KEPT_WARM, lambda: self._me.sandbox is not None)
        # The heartbeat says that slots are being run, which they are not on a full disk.
        to_heartbeat = math.inf if self._disk.shortage() else self._mailroom.beat()
        self._upkeep_at = time.monotonic() + min(done.pause, to_heartbeat)
        sweeper.minds_the_time, sweeper.timer, sweeper.is_rung = done.minds_the_time, None, True
        return done.finished

    def _wait(self) -> None:
        now, timer = self._store.clock(), self._sweeper.timer
        to_timer = (timer - now).total_seconds() if timer else math.inf
        delays = [self._upkeep_at - time.monotonic(), self._prepare_for_slot(now), to_timer, self._mailroom.wait(now)]
        delays += [self._executor.seconds_to_free_place()] if self._sweeper.has_backlog else []
        self._listen(0 if self._has_work() else min(delays))
        if self._sweeper.has_backlog and self._executor.has_news:
            until = time.monotonic() + GATHER_SECONDS
            while self._executor.free * 2 < self._me.places and (left := until - time.monotonic()) > 0:
                self._listen(left)

    def _listen(self, seconds: float) -> None:
        poll, lines = select.poll(), self._executor.lines
        for descriptor in (self._doorbell.fileno(), *lines):
            poll.register(descriptor, select.POLLIN)
        for descriptor, _ in poll.poll(max(0, seconds) * 1000):
            if descriptor in lines:
                self._executor.collect(descriptor)
            else:
                self._doorbell.clear()
                self._sweeper.is_rung = True

    def _prepare_for_slot(self, now: datetime) -> float:
        """Warm runners if a slot is near. Seconds until that, or the slot itself, needs us."""
        if not (slots := self._sweeper.slots) or self._sweeper.is_draining or self._role is not Role.SERVE:
            return worker_wakeup.BEAT_SECONDS
        if near := sum(slot <= now + WARM_AHEAD for slot in slots):
            if self._sweeper.takes_runs:
                self._executor.warm(near, self._is_confined_work_near)
            now = self._store.clock()
        return (slots[0] - now - (self._lead if near else WARM_AHEAD)).total_seconds()

    def _is_confined_work_near(self) -> bool:
        with suppress(StoreUnavailable), self._store.read() as tx:
            grants = (task.grant for task in tx.tasks.due(tx.now + WARM_AHEAD, self._me.places))
            return any(grant and not grant.authority.permissions.unconfined for grant in grants)
        return False


def _introduce(store: Store, home: Home, config: Config, role: Role, sandbox: str | None) -> Worker:
    settings, node = config.scheduler, worker_wakeup.node_of(home) if store.is_shared else None
    about = socket.gethostname(), node, tuple(sorted(set(settings.labels))), sandbox, settings.workers
    return Worker(
        new_id(), role, time.monotonic(), *about, lease=settings.lease.total_seconds(), ceiling=settings.ceiling
    )
