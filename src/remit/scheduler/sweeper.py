"""One transaction that settles what has ended, fires what is due and claims what can start."""

from collections.abc import Callable
from datetime import datetime

from remit.config import Config
from remit.model.outcome import Reason
from remit.model.run import Run
from remit.model.worker import Role, Worker
from remit.scheduler import disk_full, manual_run, timers
from remit.scheduler.admit import Admission, admit
from remit.scheduler.delivery.outbox_poller import OutboxPoller
from remit.scheduler.dispatch.port import Dispatcher
from remit.scheduler.execute import Executor
from remit.scheduler.fair_share import Turns
from remit.scheduler.handover import orders_for, take_reports
from remit.scheduler.settle import record_questions, settle
from remit.scheduler.sweep_result import Sweep
from remit.store import Store, Transaction
from remit.transitions.finish_runs import cancel_run
from remit.transitions.slots import fire_due


class Sweeper:
    def __init__(
        self,
        store: Store,
        me: Worker,
        config: Callable[[], Config],
        dispatcher: Dispatcher,
        executor: Executor,
        mailroom: OutboxPoller,
        disk: disk_full.DiskWatch,
    ) -> None:
        self._store = store
        self._me = me
        self._config = config
        self._dispatcher = dispatcher
        self._executor = executor
        self._mailroom = mailroom
        self._disk = disk
        self._turns = Turns(me)
        self._cutoff = store.clock()
        self.slots: list[datetime] = []
        """The next few."""
        self.timer: datetime | None = None
        self.minds_the_time = True
        self.is_rung = True
        """Another process may have changed anything."""
        self.has_backlog = False
        self.has_errands = False
        self.inherited = 0
        """How many runs are still going under workers that have left the store."""
        self.is_draining = False
        self.is_outdated = False
        """Remit's files have changed, so a runner would not be this worker's match. Slots are still fired."""
        self.aborted_by: str | None = None

    @property
    def takes_runs(self) -> bool:
        return not (self.is_draining or self.is_outdated)

    def is_due(self, now: datetime) -> bool:
        return bool(self.slots) and not self.is_draining and self.slots[0] <= self._horizon(now)

    def sweep(self, as_of: datetime | None = None) -> Sweep:
        """`as_of` is a slot that is moments away. Nothing that is claimed for it starts before then."""
        rung, self.is_rung = self.is_rung, False
        sweep, executor, post = Sweep(), self._executor, None
        has_room = not self._disk.shortage()
        with self._store.write(as_of) as tx:
            term = self._dispatcher.term
            sweep.add_ended(settle(tx, executor.outcomes))
            sweep.asking = record_questions(tx, executor.questions)
            if rung:
                self._hear_from_people(tx)
                ended, asking, self.inherited = take_reports(tx)
                sweep.add_ended(ended)
                sweep.asking += asking
            if self._me.role.fires_slots and not self.is_draining and (rung or self.is_due(tx.now)):
                self._fire(tx, sweep)
            admitted = self._admit(tx, may_start=has_room and self.takes_runs)
            sweep.started = [claim.run for claim in admitted.claims]
            executor.look_ahead(tx, sweep.started)
            sweep.finished += admitted.refused
            sweep.held_tasks = admitted.held_tasks
            if rung or tx.concerns_others or self._mailroom.is_due(tx.now):
                self.timer = timers.next_time(tx) if self.minds_the_time else None
                post = self._mailroom.sort(tx)
        executor.clear_news()
        executor.hold_for(self._seconds_early(tx.now, sweep.started))

        def still_holds() -> bool:
            return term is not None and term == self._dispatcher.term

        for claim in admitted.claims:
            executor.start(claim.attempt, claim.request, claim.run.owner, still_holds)
        if post:
            self._mailroom.dispatch(post)
        return sweep

    def _seconds_early(self, as_of: datetime, started: list[Run]) -> float:
        """Another worker may have fired them ahead of their slot. More than that is a clock that was set back."""
        early = max([as_of, *(run.due_at for run in started)]) - self._store.clock()
        return min(early, self._dispatcher.lead).total_seconds()

    def _horizon(self, now: datetime) -> datetime:
        return min(now, self._cutoff) if self._me.role is Role.TICK else now

    def _fire(self, tx: Transaction, sweep: Sweep) -> None:
        if shortage := self._disk.shortage_for_all():
            sweep.finished += disk_full.give_way(tx, self._horizon(tx.now), shortage)
        fired, displaced = fire_due(tx, self._horizon(tx.now))
        sweep.fired = disk_full.pass_over_spent(tx, fired)
        sweep.finished += [*displaced, *(run for run in sweep.fired if run.outcome)]
        self.slots = tx.tasks.next_slots(max(1, self._me.places))

    def _admit(self, tx: Transaction, *, may_start: bool) -> Admission:
        lined_up = self._dispatcher.line_up(tx)
        if not (may_start and self._me.places):
            self.has_backlog = self.has_errands = False  # each upkeep has another look
            return Admission()
        free, in_hand = self._executor.free, self._executor.by_owner
        admitted = admit(tx, self._dispatcher, self._turns, self._me, self._config, free=free, in_hand=in_hand)
        admitted.held_tasks |= lined_up.held_tasks
        admitted.may_have_more |= admitted.has_moved_a_line and self._dispatcher.line_up(tx).has_more
        # A run that was turned away may have fired a child.
        self.has_backlog = admitted.may_have_more or bool(admitted.refused)
        if self._me.role is Role.RUN:
            self.has_backlog |= manual_run.take_on(tx, self._me.id, admitted.held_tasks)
            self.has_errands = manual_run.are_left(tx, self._me.id)
        return admitted

    def _hear_from_people(self, tx: Transaction) -> None:
        """Pass cancels and answers on to the runners."""
        held = [attempt.run_id for attempt in self._executor.held]
        if actor := self.aborted_by:
            reason = Reason.REQUESTED if self._me.role is Role.RUN else Reason.SHUTDOWN
            idle = [(each.run, each.task) for each in tx.queue.reserved(self._me.id) if not each.run.is_executing]
            for run, task in (*tx.queue.leased(held).values(), *idle):
                cancel_run(tx, run, task, reason, actor)
        self._executor.relay({lease: orders_for(run) for lease, (run, _) in tx.queue.leased(held).items()})
