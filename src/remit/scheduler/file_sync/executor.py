"""With a shared store, an attempt's files are fetched before its runner has it, and stored before it is settled."""

from collections.abc import Callable, Collection, Mapping

from remit.config import Config
from remit.home import Home
from remit.model.outcome import Outcome, Reason
from remit.model.run import Attempt, Run
from remit.model.worker import Worker
from remit.scheduler.cleanup import cut_off_in_berth
from remit.scheduler.execute import Executor, RunningAttempt
from remit.scheduler.file_sync.syncer import FileSyncer
from remit.scheduler.file_sync.transfer import Transfer
from remit.store import Store, Transaction
from remit.store.handover_files import Orders


class SyncingExecutor(Executor):
    def __init__(self, store: Store, home: Home, config: Callable[[], Config], me: Worker) -> None:
        super().__init__(store, home, config, me)
        self._ferry = FileSyncer(store, home, me.lease / 4)
        self._without_notes: set[str] = set()
        self._fetching: dict[Attempt, tuple[RunningAttempt, Transfer]] = {}
        self._running: dict[Attempt, Transfer] = {}
        self._storing: dict[Attempt, RunningAttempt] = {}
        self._called_off: list[Attempt] = []
        """Before they began. That is heard in the middle of a sweep, so they are news for the next."""

    def clear_news(self) -> None:
        super().clear_news()
        while self._called_off:
            self.outcomes[self._called_off.pop()] = Outcome(Reason.REQUESTED)

    def _working(self) -> list[RunningAttempt]:
        return [*super()._working(), *(work for work, _ in list(self._fetching.values())), *self._storing.values()]

    @property
    def held(self) -> list[Attempt]:
        return [*super().held, *self._fetching, *self._storing, *self._called_off]

    @property
    def lines(self) -> Collection[int]:
        return [*super().lines, self._ferry.fileno()]

    def look_ahead(self, tx: Transaction, claimed: Collection[Run]) -> None:
        """Those that turn out to need no files then start with no more asked."""
        if task_ids := {run.task_id for run in claimed}:
            self._without_notes = task_ids - tx.files.noted(task_ids)

    def _set_out(self, work: RunningAttempt) -> None:
        cargo = self._ferry.cargo_of(work.attempt, work.request)
        work.home = cargo.berth
        if self._ferry.fetch(cargo, may_have_notes=work.request.task_id not in self._without_notes):
            self._fetching[work.attempt] = work, cargo
        else:
            self._begin_with(work, cargo)

    def _begin_with(self, work: RunningAttempt, cargo: Transfer) -> bool:
        if has_begun := self._begin(work):
            self._running[work.attempt] = cargo
            self._ferry.follow(cargo)
        return has_begun

    def _end(self, work: RunningAttempt, outcome: Outcome) -> None:
        if self._ferry.bring_back(self._running.pop(work.attempt), outcome):
            self._storing[work.attempt] = work
        else:
            super()._end(work, outcome)

    def _cut_off(self, work: RunningAttempt, reason: Reason) -> Outcome:
        return cut_off_in_berth(work.home, work.attempt, reason, has_lapsed=not work.still_holds())

    def relay(self, by_lease: Mapping[str, Orders]) -> None:
        for attempt, (_, cargo) in list(self._fetching.items()):
            if by_lease.get(attempt.lease, Orders()).is_cancelled:
                cargo.is_lost = True
                del self._fetching[attempt]
                self._called_off.append(attempt)
        super().relay(by_lease)

    def collect(self, line: int) -> None:
        if line != self._ferry.fileno():
            super().collect(line)
            return
        for cargo in self._ferry.arrivals():
            if not self._unload(cargo):
                self._ferry.drop(cargo)

    def _unload(self, cargo: Transfer) -> bool:
        """False if it was fetched in vain."""
        if (attempt := cargo.attempt) in self._storing:
            assert cargo.outcome
            del self._storing[attempt]
            self.outcomes[attempt] = cargo.outcome
            return True
        if not (fetched := self._fetching.pop(attempt, None)):
            return False
        if cargo.outcome:
            self.outcomes[attempt] = cargo.outcome
            return False
        return self._begin_with(*fetched)

    def close(self) -> None:
        super().close()
        self._ferry.close()
