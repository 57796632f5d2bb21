"""One worker: a single thread that sleeps until there is something to do, then does it in one transaction."""

import logging
import select
import time
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime, timedelta
from typing import Self

from remit import presence
from remit.closing import cancel_run
from remit.config import Config
from remit.home import Home
from remit.model.ids import new_id
from remit.model.outcome import Reason
from remit.model.run import Attempt, Run
from remit.model.worker import Role, Worker
from remit.scheduler import plan
from remit.scheduler.admit import Claim, admit
from remit.scheduler.execute import Executor
from remit.scheduler.recover import SECOND_LOOK_SECONDS, Lookout, release
from remit.scheduler.remains import cut_off, end_runners
from remit.scheduler.settle import settle
from remit.scheduler.tally import Sweep
from remit.store import Store, StoreUnavailable, Transaction

log = logging.getLogger(__name__)

WARM_AHEAD = timedelta(seconds=1)
RETRY_SECONDS = 1.0


class Loop:
    """A server fires slots for as long as it lives, a tick fires those due now, and a run by hand fires none."""

    def __init__(self, store: Store, home: Home, config: Config, role: Role) -> None:
        self.id = new_id()
        self._store = store
        self._home = home
        self._role = role
        self._workers = config.scheduler.workers
        self._executor = Executor(home, config, self.id)
        self._lookout = Lookout(home, self.id)
        self._doorbell = presence.Doorbell(home, self.id)
        self._cutoff = store.clock()
        self._slots: list[datetime] = []
        self._upkeep_at = 0.0
        self._rung = True
        self._backlog = False
        self._draining = False
        self._aborted_by: str | None = None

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
        return self

    def __exit__(self, *_: object) -> None:
        self._executor.close()
        # If this fails, the next worker finds the doorbell gone and strikes this one off.
        with suppress(StoreUnavailable), self._store.write() as tx:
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
                if time.monotonic() >= self._upkeep_at:
                    observe(Sweep(finished=self._upkeep()))
                if self._has_work():
                    observe(self._sweep())
            except StoreUnavailable as error:
                if not self.running and self._role is not Role.SERVE:
                    raise
                log.warning("%s Trying again.", error.message)
                self._rung = True
                time.sleep(RETRY_SECONDS)
                if self._aborted_by:
                    raise
            if self._is_done():
                return
            self._wait()

    def _is_done(self) -> bool:
        return not self.running and (self._draining or (self._role is not Role.SERVE and not self._has_work()))

    def _has_work(self) -> bool:
        can_start = self._backlog and self._executor.free > 0 and not self._draining
        return self._rung or bool(self._executor.outcomes) or can_start or self._is_due(self._store.clock())

    def _is_due(self, now: datetime) -> bool:
        return bool(self._slots) and not self._draining and self._slots[0] <= self._horizon(now)

    def _horizon(self, now: datetime) -> datetime:
        return min(now, self._cutoff) if self._role is Role.TICK else now

    def _sweep(self) -> Sweep:
        rung, self._rung = self._rung, False
        sweep = Sweep()
        with self._store.write() as tx:
            if time.monotonic() >= self._upkeep_at:
                # Back from a long wait or a freeze: a claim made now must not look abandoned.
                tx.workers.beat(self._worker())
            sweep.finished += settle(tx, self._executor.outcomes)
            if rung and self._aborted_by:
                self._cancel_all(tx, self._aborted_by)
            if rung and self.running:
                self._executor.cancel({attempt.lease for attempt in tx.attempts.to_cancel(self.id)})
            if self._role is not Role.RUN and not self._draining and (rung or self._is_due(tx.now)):
                sweep.fired, displaced = plan.fire_due(tx, self._horizon(tx.now))
                sweep.finished += [*displaced, *(run for run in sweep.fired if run.outcome)]
                self._slots = tx.tasks.next_slots(self._workers)
            claims = [] if self._draining else self._admit(tx, sweep)
        self._executor.outcomes.clear()
        for claim in claims:
            self._executor.start(claim.attempt, claim.request)
        return sweep

    def _admit(self, tx: Transaction, sweep: Sweep) -> list[Claim]:
        free = self._executor.free
        queued = tx.queue.oldest(free, reserved_for=self.id if self._role is Role.RUN else None) if free else []
        self._backlog = len(queued) == free
        claims, refused = admit(tx, queued, self.id)
        sweep.started = [claim.run for claim in claims]
        sweep.finished += refused
        return claims

    def _cancel_all(self, tx: Transaction, actor: str) -> None:
        reason = Reason.REQUESTED if self._role is Role.RUN else Reason.SHUTDOWN
        for run, task in tx.queue.leased([attempt.run_id for attempt in self._executor.held]).values():
            cancel_run(tx, run, task, reason, actor)

    def _upkeep(self) -> list[Run]:
        """Renew our leases, and deal with what time alone brings about."""
        self._executor.tidy()
        with self._store.write() as tx:
            tx.workers.beat(self._worker())
            losses = self._lookout.find_losses(tx, self._executor.held)
            finished = [run for worker in losses.dead for run in release(tx, self._home, worker)]
            finished += admit(tx, overdue := tx.queue.overdue(tx.now, plan.BATCH), self.id)[1]
            more = plan.follow_clock_back(tx) | plan.stop_lapsed(tx) | (len(overdue) == plan.BATCH)
        pause = SECOND_LOOK_SECONDS if self._lookout.wants_second_look else presence.BEAT_SECONDS
        self._upkeep_at = 0 if more else time.monotonic() + pause
        self._rung = True
        return finished + self._settle_lost(losses.attempts)

    def _settle_lost(self, attempts: list[Attempt]) -> list[Run]:
        if not attempts:
            return []
        for worker in {attempt.worker for attempt in attempts} - {self.id}:
            end_runners(worker)
        outcomes = {each: cut_off(self._home, each.run_id, Reason.WORKER_LOST) for each in attempts}
        with self._store.write() as tx:
            return settle(tx, outcomes)

    def _worker(self) -> Worker:
        return Worker(self.id, self._role, time.monotonic())

    def _wait(self) -> None:
        delays = [self._upkeep_at - time.monotonic(), self._prepare_for_next_slot()]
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

    def _prepare_for_next_slot(self) -> float:
        """Warm runners if a slot is near. Seconds until that, or the slot itself, needs us."""
        if not self._slots or self._draining or self._role is not Role.SERVE:
            return presence.BEAT_SECONDS
        now = self._store.clock()
        if near := sum(slot <= now + WARM_AHEAD for slot in self._slots):
            self._executor.warm(near)
        return (self._slots[0] - (now if near else now + WARM_AHEAD)).total_seconds()
