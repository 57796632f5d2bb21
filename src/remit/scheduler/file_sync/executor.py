"""The executor of a worker whose store is shared, and whose attempts' files must therefore be copied."""

from collections.abc import Callable, Collection, Mapping

from remit.config import Config
from remit.home import Home
from remit.model.outcome import Outcome, Reason
from remit.model.run import Attempt, Run
from remit.model.worker import Worker
from remit.scheduler.cleanup import clean_up_attempt_dir
from remit.scheduler.execute import Executor, RunningAttempt
from remit.scheduler.file_sync.syncer import FileSyncer
from remit.scheduler.file_sync.transfer import Transfer
from remit.store import Store, Transaction
from remit.store.handover_files import AttemptOrders


class SyncingExecutor(Executor):
    """An `Executor` that downloads an attempt's files before it starts, and uploads them before it is settled."""

    def __init__(self, store: Store, home: Home, config: Callable[[], Config], me: Worker) -> None:
        super().__init__(store, home, config, me)
        self._syncer = FileSyncer(store, home, me.lease / 4)
        self._tasks_without_notes: set[str] = set()
        self._downloading: dict[Attempt, tuple[RunningAttempt, Transfer]] = {}
        self._running: dict[Attempt, Transfer] = {}
        self._uploading: dict[Attempt, RunningAttempt] = {}
        self._cancelled_early: list[Attempt] = []
        """Attempts cancelled during their download. That is learnt in mid-sweep, so the next sweep reports them."""

    def clear_reports(self) -> None:
        super().clear_reports()
        while self._cancelled_early:
            self.outcomes[self._cancelled_early.pop()] = Outcome(Reason.REQUESTED)

    def _list_active(self) -> list[RunningAttempt]:
        return [
            *super()._list_active(),
            *(running for running, _ in list(self._downloading.values())),
            *self._uploading.values(),
        ]

    @property
    def held(self) -> list[Attempt]:
        return [*super().held, *self._downloading, *self._uploading, *self._cancelled_early]

    @property
    def descriptors(self) -> Collection[int]:
        return [*super().descriptors, self._syncer.fileno()]

    def prepare_for_claims(self, tx: Transaction, claimed: Collection[Run]) -> None:
        """Find which of the claimed runs' tasks have no notes, so that those runs start with no further query."""
        if task_ids := {run.task_id for run in claimed}:
            self._tasks_without_notes = task_ids - tx.files.find_tasks_with_notes(task_ids)

    def _launch(self, running: RunningAttempt) -> None:
        transfer = self._syncer.new_transfer(running.attempt, running.request)
        running.home = transfer.attempt_dir
        if self._syncer.start_download(
            transfer, may_have_notes=running.request.task_id not in self._tasks_without_notes
        ):
            self._downloading[running.attempt] = running, transfer
        else:
            self._begin_synced(running, transfer)

    def _begin_synced(self, running: RunningAttempt, transfer: Transfer) -> bool:
        if has_begun := self._send_to_runner(running):
            self._running[running.attempt] = transfer
            self._syncer.start_live_uploads(transfer)
        return has_begun

    def _report_outcome(self, running: RunningAttempt, outcome: Outcome) -> None:
        if self._syncer.start_final_upload(self._running.pop(running.attempt), outcome):
            self._uploading[running.attempt] = running
        else:
            super()._report_outcome(running, outcome)

    def _clean_up_after(self, running: RunningAttempt, reason: Reason) -> Outcome:
        return clean_up_attempt_dir(running.home, running.attempt, reason, has_lapsed=not running.has_lease())

    def relay_orders(self, by_lease: Mapping[str, AttemptOrders]) -> None:
        for attempt, (_, transfer) in list(self._downloading.items()):
            if by_lease.get(attempt.lease, AttemptOrders()).is_cancelled:
                transfer.is_lost = True
                del self._downloading[attempt]
                self._cancelled_early.append(attempt)
        super().relay_orders(by_lease)

    def collect(self, descriptor: int) -> None:
        if descriptor != self._syncer.fileno():
            super().collect(descriptor)
            return
        for transfer in self._syncer.take_finished():
            if not self._take_transfer(transfer):
                self._syncer.discard(transfer)

    def _take_transfer(self, transfer: Transfer) -> bool:
        """Act on a finished transfer: report the attempt's outcome, or start it. False if a download was in vain."""
        if (attempt := transfer.attempt) in self._uploading:
            assert transfer.outcome
            del self._uploading[attempt]
            self.outcomes[attempt] = transfer.outcome
            return True
        if not (downloaded := self._downloading.pop(attempt, None)):
            return False
        if transfer.outcome:
            self.outcomes[attempt] = transfer.outcome
            return False
        return self._begin_synced(*downloaded)

    def close(self) -> None:
        super().close()
        self._syncer.close()
