"""What a worker does every few seconds: renew its heartbeat, recover lost work, and act on timers that are due."""

from collections.abc import Collection
from dataclasses import dataclass, field

from remit import worker_wakeup
from remit.home import Home
from remit.model.run import Attempt, Run
from remit.model.worker import Role, Worker
from remit.scheduler import disk_full, slot_corrections, timers
from remit.scheduler.cleanup import clean_up_after_lost_worker
from remit.scheduler.dispatch.port import Dispatcher
from remit.scheduler.late_alerts import LateRunAlerts
from remit.scheduler.recover import SECOND_LOOK_SECONDS, LossDetector, release_worker, unreserve_runs
from remit.scheduler.settle import settle
from remit.scheduler.worker_mark import end_runners
from remit.store import Store, Transaction
from remit.store.handover_files import HandoverFiles
from remit.transitions.notices import report_failing_channels


@dataclass
class MaintenanceResult:
    """What one round of maintenance did, and when the next is wanted."""

    finished: list[Run] = field(default_factory=list)
    pause: float = worker_wakeup.BEAT_SECONDS
    """The seconds until the next round is wanted."""
    handles_timers: bool = True
    """False for a worker that leaves timers and recovery to a server. If all did them, they would do little else."""


class Maintenance:
    """Does one worker's rounds of maintenance."""

    def __init__(
        self, store: Store, home: Home, worker_id: str, dispatcher: Dispatcher, disk: disk_full.DiskWatch
    ) -> None:
        self._store = store
        self._home = home
        self._dispatcher = dispatcher
        self._disk = disk
        self._loss_detector = LossDetector(home, worker_id)
        self._handover_files = HandoverFiles(home)
        self._late_alerts = LateRunAlerts()

    @property
    def wants_second_look(self) -> bool:
        """Whether a worker with open attempts seems frozen, which another round must confirm."""
        return self._loss_detector.wants_second_look

    def run_round(self, me: Worker, held: Collection[Attempt]) -> MaintenanceResult:
        """Do one round. `held` has the attempts that this worker is running, which are not to be taken for lost."""
        result = MaintenanceResult(pause=min(worker_wakeup.BEAT_SECONDS, me.lease / 4))
        with self._dispatcher.registering(me) as tx:
            workers = tx.workers.list_all()
            result.handles_timers = me.role is not Role.WORKER or not worker_wakeup.has_server(self._home, workers)
            if result.handles_timers:
                losses = self._loss_detector.find_losses(tx, workers)
                result.finished += [run for worker in losses.dead for run in release_worker(tx, self._home, worker)]
                for worker in losses.frozen:
                    unreserve_runs(tx, worker)
                healthy, abandoned = losses.healthy, self._dispatcher.find_abandoned(tx, losses.healthy)
                for gone in set(self._handover_files.list_workers()) - {worker.id for worker in workers}:
                    if not tx.attempts.list_open(gone):
                        self._handover_files.remove_worker(gone)
                self._handle_timers(tx, result)
            else:
                healthy, abandoned = set(), tx.attempts.list_open(me.id)
        # An attempt of our own that we do not hold was claimed by a commit that seemed to fail and did not.
        leases = {attempt.lease for attempt in held}
        result.finished += self._settle_lost(
            [attempt for attempt in abandoned if attempt.lease not in leases], {me.id, *healthy}
        )
        return result

    def _handle_timers(self, tx: Transaction, result: MaintenanceResult) -> None:
        if shortage := self._disk.shortage_for_all():
            result.finished += disk_full.miss_expired_runs(tx, shortage)
        overtaken, has_more = timers.handle_due_timers(tx)
        result.finished += overtaken
        self._late_alerts.check(tx, shortage.message if shortage else None)
        has_more |= slot_corrections.replan_after_clock_set_back(tx) | slot_corrections.stop_expired_tasks(tx)
        tx.outbox.reset_distant_tries(tx.now)
        report_failing_channels(tx)
        result.pause = (
            0 if has_more else min(result.pause, SECOND_LOOK_SECONDS) if self.wants_second_look else result.pause
        )

    def _settle_lost(self, attempts: list[Attempt], healthy: set[str]) -> list[Run]:
        """End what is left of abandoned attempts and settle them. Return the runs that this finished."""
        if not attempts:
            return []
        for worker in {attempt.worker for attempt in attempts} - healthy:
            end_runners(worker)
        outcomes = {
            attempt: self._handover_files.read_outcome(attempt)
            or clean_up_after_lost_worker(self._store, self._home, attempt)
            for attempt in attempts
        }
        with self._store.write() as tx:
            return [run for run in settle(tx, outcomes) if run.outcome]
