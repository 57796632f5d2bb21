"""One worker: a single thread that sleeps until there is something to do, then does it in one transaction."""

import logging
import math
import select
import socket
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from datetime import datetime, timedelta
from typing import Self

from remit import presence
from remit.closing.changes import cancel_run
from remit.closing.slots import fire_due
from remit.config import Config, LiveConfig
from remit.home import Home
from remit.model.errors import Refused
from remit.model.ids import new_id
from remit.model.outcome import Reason
from remit.model.run import Run
from remit.model.worker import Role, Worker
from remit.runfiles.room import Room, room_in
from remit.scheduler import errands, holding, timers
from remit.scheduler.admit import Admission, admit
from remit.scheduler.dispatch.local import LocalDispatcher
from remit.scheduler.dispatch.port import Dispatcher
from remit.scheduler.execute import Executor
from remit.scheduler.housekeeper import Housekeeper
from remit.scheduler.mailroom import Mailroom
from remit.scheduler.recover import SECOND_LOOK_SECONDS, release
from remit.scheduler.settle import record_questions, settle
from remit.scheduler.tally import Sweep
from remit.scheduler.upkeep import Upkeep
from remit.store import Store, StoreUnavailable, Transaction

log = logging.getLogger(__name__)

WARM_AHEAD = timedelta(seconds=2)
KEPT_WARM = 8
RETRY_SECONDS = 1.0


class Loop:
    """A server fires slots for as long as it lives, and a tick those due now. A worker and a run by hand fire none."""

    def __init__(self, store: Store, home: Home, config: Config, role: Role, sandbox: str | None = None) -> None:
        """`sandbox` is only for others to see."""
        if role is Role.RUN and (room := room_in(home.root)).holds_starts:
            raise Refused(room.message, code="disk-full")
        self._me = me = _introduce(store, home, config, role, sandbox)
        self.id = me.id
        self._store = store
        self._home = home
        self._role = role
        self._config = LiveConfig(home, config)
        self._doorbell = presence.Doorbell(home, self.id)
        self._executor = Executor(store, home, config, self.id)
        self._dispatcher = self._choose_dispatcher()
        self._upkeep = Upkeep(store, home, self.id, self._dispatcher)
        self._mailroom = Mailroom(store, home, self._config, self.id, role, self._doorbell.ring)
        self._disk = holding.DiskWatch(home)
        self._housekeeper = Housekeeper(store, home, config, own_disk_only=role is Role.WORKER)
        self._cutoff = store.clock()
        self._slots: list[datetime] = []
        self._timer: datetime | None = None
        self._upkeep_at = 0.0
        self._minds_the_time = True
        self._rung = True
        self._backlog = False
        self._has_errands = False
        self._draining = False
        self._aborted_by: str | None = None
        self._trouble: str | None = None

    def _choose_dispatcher(self) -> Dispatcher:
        if not self._store.is_shared:
            return LocalDispatcher(self._store, self._me)
        from remit.scheduler.dispatch.distributed import DistributedDispatcher

        wake = self._doorbell.ring
        return DistributedDispatcher(self._store, self._home, self._me, self._config, wake, lambda: self._has_room)

    def __enter__(self) -> Self:
        """Sign on, and settle what lost workers left."""
        try:
            self._recovered = self._keep_up()
            if self._upkeep.wants_second_look:
                time.sleep(SECOND_LOOK_SECONDS)
                self._recovered += self._keep_up()
        except BaseException:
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

    def drain(self) -> None:
        """Start nothing more, and return once the runs in hand are settled. Safe in a signal handler."""
        self._draining, self._upkeep_at = True, 0.0
        self._doorbell.ring()

    def abort(self, actor: str) -> None:
        """Drain, and cancel the runs in hand. Safe in a signal handler."""
        self._aborted_by = actor
        self.drain()

    def run(self, observe: Callable[[Sweep], None]) -> None:
        """Work until done, telling `observe` of each sweep."""
        observe(Sweep(finished=self._recovered))
        while True:
            try:
                if time.monotonic() >= self._upkeep_at or (self._timer and self._timer <= self._store.clock()):
                    observe(Sweep(finished=self._keep_up()))
                if self._has_work():
                    observe(self._sweep())
                    self._report(None)
            except StoreUnavailable as error:
                if not (self.running or self._role.stays):
                    raise
                self._report(error.message)
                self._rung = True
                time.sleep(RETRY_SECONDS)
                if self._aborted_by:
                    raise
            if self._is_done():
                break
            self._wait()
        if self._role is Role.TICK and not self._draining:
            self._housekeeper.tidy(lambda _: not self._draining)

    def _report(self, trouble: str | None) -> None:
        """Once when the store fails, and once when it is back."""
        if trouble != self._trouble:
            log.warning("%s", f"{trouble} Trying again." if trouble else "The store can be used again.")
        self._trouble = trouble

    def _is_done(self) -> bool:
        has_more = self._role.stays or self._has_errands or self._backlog or self._is_due(self._store.clock())
        if self.running or (has_more and not self._draining) or (self._rung and self._aborted_by):
            self._mailroom.stay_open()
            return False
        return bool(self._aborted_by) or self._mailroom.can_close(self._store.clock())

    @property
    def _has_room(self) -> bool:
        return self._executor.free > 0 and not self._draining

    def _has_work(self) -> bool:
        can_start, now = self._backlog and self._has_room, self._store.clock()
        return self._rung or self._executor.has_news or can_start or self._is_due(now) or self._mailroom.is_due(now)

    def _is_due(self, now: datetime) -> bool:
        return bool(self._slots) and not self._draining and self._slots[0] <= self._horizon(now)

    def _horizon(self, now: datetime) -> datetime:
        return min(now, self._cutoff) if self._role is Role.TICK else now

    def _sweep(self) -> Sweep:
        rung, self._rung = self._rung, False
        sweep, executor, post, shortage = Sweep(), self._executor, None, self._disk.shortage()
        with self._store.write() as tx:
            term = self._dispatcher.term
            sweep.add_ended(settle(tx, executor.outcomes))
            sweep.asking = record_questions(tx, executor.questions)
            if rung:
                self._hear_from_people(tx)
            if self._role.fires_slots and not self._draining and (rung or self._is_due(tx.now)):
                self._fire(tx, sweep, None if tx.is_shared else shortage)  # other nodes may have room
            admitted = self._admit(tx, may_start=not (self._draining or shortage))
            sweep.started = [claim.run for claim in admitted.claims]
            executor.look_ahead(tx, sweep.started)
            sweep.finished += admitted.refused
            sweep.held_tasks = admitted.held_tasks
            if self._minds_the_time and (rung or tx.concerns_others or self._mailroom.is_due(tx.now)):
                self._timer = timers.next_time(tx)
            if rung or tx.concerns_others or self._mailroom.is_due(tx.now):
                post = self._mailroom.sort(tx)
        executor.clear_news()
        for claim in admitted.claims:
            executor.start(claim.attempt, claim.request, lambda: term is not None and term == self._dispatcher.term)
        if post:
            self._mailroom.dispatch(post)
        return sweep

    def _fire(self, tx: Transaction, sweep: Sweep, shortage: Room | None) -> None:
        sweep.finished += holding.give_way(tx, self._horizon(tx.now), shortage) if shortage else []
        fired, displaced = fire_due(tx, self._horizon(tx.now))
        sweep.fired = holding.pass_over_spent(tx, fired)
        sweep.finished += [*displaced, *(run for run in sweep.fired if run.outcome)]
        self._slots = tx.tasks.next_slots(max(1, self._me.places))

    def _admit(self, tx: Transaction, *, may_start: bool) -> Admission:
        lined_up = self._dispatcher.line_up(tx)
        if not (may_start and self._me.places):
            self._backlog = self._has_errands = False  # each upkeep has another look
            return Admission()
        admitted = admit(tx, self._dispatcher, self._executor.free, self._me, self._config)
        admitted.held_tasks |= lined_up.held_tasks
        admitted.may_have_more |= admitted.has_moved_a_line and self._dispatcher.line_up(tx).has_more
        # A run that was turned away may have fired a child.
        self._backlog = admitted.may_have_more or bool(admitted.refused)
        if self._role is Role.RUN:
            self._backlog |= errands.take_on(tx, self.id, admitted.held_tasks)
            self._has_errands = errands.are_left(tx, self.id)
        return admitted

    def _hear_from_people(self, tx: Transaction) -> None:
        """Pass cancels and answers on to the runners."""
        held = [attempt.run_id for attempt in self._executor.held]
        if actor := self._aborted_by:
            reason = Reason.REQUESTED if self._role is Role.RUN else Reason.SHUTDOWN
            idle = [(each.run, each.task) for each in tx.queue.reserved(self.id) if not each.run.is_executing]
            for run, task in (*tx.queue.leased(held).values(), *idle):
                cancel_run(tx, run, task, reason, actor)
        self._executor.relay({lease: run for lease, (run, _) in tx.queue.leased(held).items()})

    def _keep_up(self) -> list[Run]:
        self._executor.tidy()
        self._me = replace(self._me, is_draining=self._draining)
        shortage = None if self._store.is_shared else self._disk.shortage()
        done = self._upkeep.make_round(self._me, self._executor.held, shortage)
        if self._role is Role.WORKER and not self._draining:  # it sees no slot coming, so it is always ready for one
            self._executor.warm(KEPT_WARM, lambda: self._me.sandbox is not None)
        self._upkeep_at = time.monotonic() + min(done.pause, self._mailroom.beat())
        self._minds_the_time, self._timer, self._rung = done.minds_the_time, None, True
        return done.finished

    def _wait(self) -> None:
        now = self._store.clock()
        timer = (self._timer - now).total_seconds() if self._timer else math.inf
        delays = [self._upkeep_at - time.monotonic(), self._prepare_for_next_slot(now), timer, self._mailroom.wait(now)]
        self._listen(0 if self._has_work() else min(delays))

    def _listen(self, seconds: float) -> None:
        poll, runners = select.poll(), {runner.fileno(): runner for runner in self._executor.runners}
        for descriptor in (self._doorbell.fileno(), *runners):
            poll.register(descriptor, select.POLLIN)
        for descriptor, _ in poll.poll(max(0, seconds) * 1000):
            if descriptor in runners:
                self._executor.collect(runners[descriptor])
            else:
                self._doorbell.clear()
                self._rung = True

    def _prepare_for_next_slot(self, now: datetime) -> float:
        """Warm runners if a slot is near. Seconds until that, or the slot itself, needs us."""
        if not self._slots or self._draining or self._role is not Role.SERVE:
            return presence.BEAT_SECONDS
        if near := sum(slot <= now + WARM_AHEAD for slot in self._slots):
            self._executor.warm(near, self._is_confined_work_near)
            now = self._store.clock()
        return (self._slots[0] - (now if near else now + WARM_AHEAD)).total_seconds()

    def _is_confined_work_near(self) -> bool:
        with suppress(StoreUnavailable), self._store.read() as tx:
            grants = (task.grant for task in tx.tasks.due(tx.now + WARM_AHEAD, self._me.places))
            return any(grant and not grant.authority.permissions.unconfined for grant in grants)
        return False


def _introduce(store: Store, home: Home, config: Config, role: Role, sandbox: str | None) -> Worker:
    settings, node = config.scheduler, presence.node_of(home) if store.is_shared else None
    about = socket.gethostname(), node, tuple(sorted(set(settings.labels))), sandbox, settings.workers
    return Worker(new_id(), role, time.monotonic(), *about, lease=settings.lease.total_seconds())
