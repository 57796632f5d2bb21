"""A worker's sweep: one transaction that settles what has ended, fires what is due and claims what can start."""

from collections.abc import Callable
from datetime import datetime

from remit.config import Config
from remit.model.outcome import Reason
from remit.model.run import Run
from remit.model.worker import Role, Worker
from remit.scheduler import disk_full, manual_run, slot_corrections, timers
from remit.scheduler.admit import Admission, admit
from remit.scheduler.delivery.outbox_poller import OutboxPoller
from remit.scheduler.dispatch.port import Dispatcher
from remit.scheduler.execute import Executor
from remit.scheduler.fair_share import FairShare
from remit.scheduler.handover import build_orders, store_reports
from remit.scheduler.settle import record_questions, settle
from remit.scheduler.sweep_result import SweepResult
from remit.scheduler.worker_state import WorkerState
from remit.store import Store, Transaction
from remit.transitions.finish_runs import cancel_run
from remit.transitions.slots import fire_due_slots


class Sweeper:
    """Makes a worker's sweeps.

    Its public fields hold what the last sweep found, which `Loop` reads to decide how long to sleep. Only the sweeper
    writes them.
    """

    def __init__(
        self,
        store: Store,
        me: Worker,
        state: WorkerState,
        config: Callable[[], Config],
        dispatcher: Dispatcher,
        executor: Executor,
        outbox: OutboxPoller,
        disk: disk_full.DiskWatch,
    ) -> None:
        self._store = store
        self._me = me
        self._state = state
        self._config = config
        self._dispatcher = dispatcher
        self._executor = executor
        self._outbox = outbox
        self._disk = disk
        self._fair_share = FairShare(me)
        self._created_at = store.clock()
        self._handles_timers = True
        self.needs_full_sweep = True
        """Whether another process may have changed anything in the store since the last sweep."""
        self.slots: list[datetime] = []
        """The next few slots, earliest first."""
        self.next_timer: datetime | None = None
        """When a retry, an expiry or a reminder next needs a round of maintenance."""
        self.has_backlog = False
        """Whether more runs may be ready to start than the last sweep claimed."""
        self.has_reserved_runs = False
        """Whether a `remit run` worker still has runs of its own to stay for."""
        self.inherited_runs = 0
        """How many runs are still going under workers that have left the store."""

    def request_full_sweep(self) -> None:
        """Have the next sweep read everything afresh: cancels, answers, slots, timers and the outbox."""
        self.needs_full_sweep = True

    def note_maintenance(self, *, handles_timers: bool) -> None:
        """Start afresh after a round of maintenance, which has dealt with the timers that were due."""
        self._handles_timers, self.next_timer = handles_timers, None
        self.request_full_sweep()

    def is_due(self, now: datetime) -> bool:
        """Whether a slot that this worker should fire is due at `now`."""
        return bool(self.slots) and not self._state.is_draining and self.slots[0] <= self._horizon(now)

    def sweep(self, as_of: datetime | None = None) -> SweepResult:
        """Make one sweep, and once it has committed start the runs and send the deliveries that it claimed.

        `as_of` is a slot that is moments away. Nothing that is claimed for it starts before then.
        """
        is_full, self.needs_full_sweep = self.needs_full_sweep, False
        sweep, executor, deliveries = SweepResult(), self._executor, None
        has_room = not self._disk.shortage()
        with self._store.write(as_of) as tx:
            term = self._dispatcher.term
            sweep.add_ended(settle(tx, executor.outcomes))
            sweep.asking = record_questions(tx, executor.questions)
            if is_full:
                self._relay_cancels_and_answers(tx)
                ended, asking, self.inherited_runs = store_reports(tx)
                sweep.add_ended(ended)
                sweep.asking += asking
            if self._me.role.fires_slots and not self._state.is_draining and (is_full or self.is_due(tx.now)):
                self._fire_slots(tx, sweep)
            admitted = self._admit(tx, may_start=has_room and self._state.can_start_runs)
            sweep.started = [claim.run for claim in admitted.claims]
            executor.prepare_for_claims(tx, sweep.started)
            sweep.finished += admitted.refused
            sweep.held_tasks = admitted.held_tasks
            if is_full or tx.should_wake_workers or self._outbox.is_due(tx.now):
                self.next_timer = timers.find_next_timer(tx) if self._handles_timers else None
                deliveries = self._outbox.record_and_claim(tx)
        executor.clear_reports()
        executor.delay_starts(self._seconds_early(tx.now, sweep.started))

        def has_lease() -> bool:
            return term is not None and term == self._dispatcher.term

        for claim in admitted.claims:
            executor.start(claim, has_lease)
        if deliveries:
            self._outbox.dispatch(deliveries)
        return sweep

    def _seconds_early(self, as_of: datetime, started: list[Run]) -> float:
        """Return how long the claimed runs must wait for their slot, which another worker may have fired them ahead of.

        It is never more than the dispatcher's lead, as more than that means a clock that was set back.
        """
        early = max([as_of, *(run.due_at for run in started)]) - self._store.clock()
        return min(early, self._dispatcher.lead).total_seconds()

    def _horizon(self, now: datetime) -> datetime:
        """Return the time up to which slots are fired. A tick fires none that came due after it began."""
        return min(now, self._created_at) if self._me.role is Role.TICK else now

    def _fire_slots(self, tx: Transaction, sweep: SweepResult) -> None:
        if shortage := self._disk.shortage_for_all():
            sweep.finished += disk_full.miss_superseded_runs(tx, self._horizon(tx.now), shortage)
        fired, displaced = fire_due_slots(tx, self._horizon(tx.now))
        sweep.fired = slot_corrections.skip_spent_slots(tx, fired)
        sweep.finished += [*displaced, *(run for run in sweep.fired if run.outcome)]
        self.slots = tx.tasks.list_next_slots(max(1, self._me.places))

    def _admit(self, tx: Transaction, *, may_start: bool) -> Admission:
        offered = self._dispatcher.offer_held_runs(tx)
        if not (may_start and self._me.places):
            self.has_backlog = self.has_reserved_runs = False  # each round of maintenance brings another look
            return Admission()
        free, runs_by_owner = self._executor.free_places, self._executor.runs_by_owner
        admitted = admit(
            tx, self._dispatcher, self._fair_share, self._me, self._config, free=free, runs_by_owner=runs_by_owner
        )
        admitted.held_tasks |= offered.held_tasks
        admitted.may_have_more |= admitted.has_unblocked_others and self._dispatcher.offer_held_runs(tx).has_more
        # A run that was turned away may have fired a child.
        self.has_backlog = admitted.may_have_more or bool(admitted.refused)
        if self._me.role is Role.RUN:
            self.has_backlog |= manual_run.reserve_waiting_runs(tx, self._me.id, admitted.held_tasks)
            self.has_reserved_runs = manual_run.has_runs_to_stay_for(tx, self._me.id)
        return admitted

    def _relay_cancels_and_answers(self, tx: Transaction) -> None:
        """Pass cancels and answers on to the runners. A worker that is aborted first cancels all of its runs."""
        held = [attempt.run_id for attempt in self._executor.held]
        if actor := self._state.aborted_by:
            reason = Reason.REQUESTED if self._me.role is Role.RUN else Reason.SHUTDOWN
            idle = [
                (queued.run, queued.task)
                for queued in tx.queue.list_reserved_for(self._me.id)
                if not queued.run.is_executing
            ]
            for run, task in (*tx.queue.get_leased(held).values(), *idle):
                cancel_run(tx, run, task, reason, actor)
        self._executor.relay_orders({lease: build_orders(run) for lease, (run, _) in tx.queue.get_leased(held).items()})
