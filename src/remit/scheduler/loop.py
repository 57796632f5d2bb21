"""One worker: a single thread that sleeps until there is something to do, then does it in one transaction."""

import logging
import math
import select
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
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
from remit.model.run import Attempt, Run
from remit.model.worker import Role, Worker
from remit.runfiles.room import room_in
from remit.scheduler import errands, holding, plan, timers
from remit.scheduler.admit import Admission, admit
from remit.scheduler.execute import Executor
from remit.scheduler.housekeeper import Housekeeper
from remit.scheduler.mailroom import Mailroom
from remit.scheduler.recover import SECOND_LOOK_SECONDS, Lookout, release, unreserve
from remit.scheduler.remains import cut_off, end_runners
from remit.scheduler.settle import record_questions, settle
from remit.scheduler.tally import Sweep
from remit.store import Store, StoreUnavailable, Transaction

log = logging.getLogger(__name__)

WARM_AHEAD = timedelta(seconds=2)
RETRY_SECONDS = 1.0


class Loop:
    """A server fires slots for as long as it lives, a tick fires those due now, and a run by hand fires none."""

    def __init__(self, store: Store, home: Home, config: Config, role: Role) -> None:
        if role is Role.RUN and (room := room_in(home.root)).holds_starts:
            raise Refused(room.message, code="disk-full")
        self.id = new_id()
        self._store = store
        self._home = home
        self._role = role
        self._workers = config.scheduler.workers
        self._config = LiveConfig(home, config)
        self._executor = Executor(home, config, self.id)
        self._lookout = Lookout(home, self.id)
        self._doorbell = presence.Doorbell(home, self.id)
        self._mailroom = Mailroom(home, self._config, self.id, role, self._doorbell.ring)
        self._disk = holding.DiskWatch(home)
        self._housekeeper = Housekeeper(store, home, config)
        self._cutoff = store.clock()
        self._slots: list[datetime] = []
        self._timer: datetime | None = None
        self._upkeep_at = 0.0
        self._rung = True
        self._backlog = False
        self._has_errands = False
        self._draining = False
        self._aborted_by: str | None = None
        self._trouble: str | None = None

    def __enter__(self) -> Self:
        """Sign on, and settle what lost workers left."""
        try:
            self._recovered = self._upkeep()
            if self._lookout.wants_second_look:
                time.sleep(SECOND_LOOK_SECONDS)
                self._recovered += self._upkeep()
        except BaseException:
            self._doorbell.close()
            raise
        if self._role is Role.SERVE:
            self._housekeeper.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._housekeeper.stop()
        self._executor.close()
        # If this fails, the next worker finds the doorbell gone and strikes this one off.
        with suppress(StoreUnavailable), self._writing() as tx:
            release(tx, self._home, self._worker())
        self._doorbell.close()

    @property
    def running(self) -> int:
        return len(self._executor.held)

    def drain(self) -> None:
        """Start nothing more, and return once the runs in hand are settled. Safe in a signal handler."""
        self._draining = True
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
                    observe(Sweep(finished=self._upkeep()))
                if self._has_work():
                    observe(self._sweep())
                    self._report(None)
            except StoreUnavailable as error:
                if not self.running and self._role is not Role.SERVE:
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
        has_more = self._role is Role.SERVE or self._has_errands or self._backlog or self._is_due(self._store.clock())
        if self.running or (has_more and not self._draining) or (self._rung and self._aborted_by):
            self._mailroom.stay_open()
            return False
        return bool(self._aborted_by) or self._mailroom.can_close(self._store.clock())

    def _has_work(self) -> bool:
        can_start, now = self._backlog and self._executor.free > 0 and not self._draining, self._store.clock()
        return self._rung or self._executor.has_news or can_start or self._is_due(now) or self._mailroom.is_due(now)

    def _is_due(self, now: datetime) -> bool:
        return bool(self._slots) and not self._draining and self._slots[0] <= self._horizon(now)

    def _horizon(self, now: datetime) -> datetime:
        return min(now, self._cutoff) if self._role is Role.TICK else now

    @contextmanager
    def _writing(self) -> Iterator[Transaction]:
        with self._store.write() as tx:
            yield tx
        if tx.concerns_others:
            presence.wake_workers(self._home)

    def _sweep(self) -> Sweep:
        rung, self._rung = self._rung, False
        sweep, executor, post, shortage = Sweep(), self._executor, None, self._disk.shortage()
        with self._writing() as tx:
            if time.monotonic() >= self._upkeep_at:
                # Back from a long wait or a freeze: a claim made now must not look abandoned.
                tx.workers.beat(self._worker())
            sweep.add_ended(settle(tx, executor.outcomes))
            sweep.asking = record_questions(tx, executor.questions)
            if rung:
                self._hear_from_people(tx)
            if self._role is not Role.RUN and not self._draining and (rung or self._is_due(tx.now)):
                sweep.finished += holding.give_way(tx, self._horizon(tx.now), shortage) if shortage else []
                fired, displaced = fire_due(tx, self._horizon(tx.now))
                sweep.fired = holding.pass_over_spent(tx, fired)
                sweep.finished += [*displaced, *(run for run in sweep.fired if run.outcome)]
                self._slots = tx.tasks.next_slots(self._workers)
            if shortage:
                self._backlog = self._has_errands = False  # each upkeep has another look
            admitted = Admission() if self._draining or shortage else self._admit(tx)
            sweep.started = [claim.run for claim in admitted.claims]
            sweep.finished += admitted.refused
            sweep.held_tasks = admitted.held_tasks
            if rung or tx.concerns_others or self._mailroom.is_due(tx.now):
                self._timer, post = timers.next_time(tx), self._mailroom.sort(tx)
        executor.clear_news()
        for claim in admitted.claims:
            executor.start(claim.attempt, claim.request)
        if post:
            self._mailroom.dispatch(post)
        return sweep

    def _admit(self, tx: Transaction) -> Admission:
        by_hand = self._role is Role.RUN
        admitted = admit(tx, self._executor.free, self.id, self._config, only_reserved=by_hand)
        # A run that was turned away may have fired a child.
        self._backlog = admitted.may_have_more or bool(admitted.refused)
        if by_hand:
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

    def _upkeep(self) -> list[Run]:
        """Renew our leases, and deal with what time alone brings about."""
        self._executor.tidy()
        with self._writing() as tx:
            tx.workers.beat(self._worker())
            losses = self._lookout.find_losses(tx, self._executor.held)
            finished = [run for worker in losses.dead for run in release(tx, self._home, worker)]
            for worker in losses.frozen:
                unreserve(tx, worker)
            finished += holding.lapse(tx, room) if (room := self._disk.shortage()) else []
            overtaken, more = timers.pass_time(tx)
            more |= plan.follow_clock_back(tx) | plan.stop_lapsed(tx)
            tx.outbox.follow_clock_back(tx.now)
        pause = min(
            SECOND_LOOK_SECONDS if self._lookout.wants_second_look else presence.BEAT_SECONDS, self._mailroom.beat()
        )
        self._upkeep_at = 0 if more else time.monotonic() + pause
        self._timer, self._rung = None, True
        return finished + overtaken + self._settle_lost(losses.attempts)

    def _settle_lost(self, attempts: list[Attempt]) -> list[Run]:
        if not attempts:
            return []
        for worker in {attempt.worker for attempt in attempts} - {self.id}:
            end_runners(worker)
        outcomes = {each: cut_off(self._home, each.run_id, Reason.WORKER_LOST) for each in attempts}
        with self._writing() as tx:
            return [run for run in settle(tx, outcomes) if run.outcome]

    def _worker(self) -> Worker:
        return Worker(self.id, self._role, time.monotonic())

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
            grants = (task.grant for task in tx.tasks.due(tx.now + WARM_AHEAD, self._workers))
            return any(grant and not grant.authority.permissions.unconfined for grant in grants)
        return False
