"""The worker's loop hands each attempt over twice, before it starts and after it ends, and is never kept waiting.

One thread, the clerk, does what is quick, for many attempts at once. What may be large goes to a crew.
"""

import logging
import os
import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from queue import SimpleQueue

from remit.home import Home
from remit.model.fast_dataclass import fast_replace
from remit.model.outcome import Outcome, Reason
from remit.model.request import Request
from remit.model.run import Attempt
from remit.runfiles.attempt_dir import AttemptDir
from remit.scheduler.dispatch.watchdog import steady_time
from remit.scheduler.file_sync import download, transcript_upload, upload
from remit.scheduler.file_sync.retry import GivenUp, StoreRetry
from remit.scheduler.file_sync.transfer import LeaseLost, Transfer
from remit.store import Store
from remit.wakeup_pipe import WakeupPipe

LIVE_SECONDS = 0.25
NOTES_SECONDS = 3.0
_CLOSING_SECONDS = 1.0


class FileSyncer:
    """It turns readable when `arrivals` has something."""

    def __init__(self, store: Store, home: Home, trust_seconds: float) -> None:
        """An attempt starts only if its lease was seen to stand within the last `trust_seconds`."""
        self._store = store
        self._home = home
        self._trust_seconds = trust_seconds
        self._patiently = StoreRetry(store)
        self._coming: deque[Transfer] = deque()
        self._running: dict[Transfer, None] = {}
        self._going: deque[Transfer] = deque()
        self._arrived: deque[Transfer] = deque()
        self._wakeup = WakeupPipe()
        self._wanted = threading.Event()
        self._is_asleep = False
        self._fetchers, self._storers = DaemonPool("fetcher", 2), DaemonPool("storer", 3)
        self._clerk = threading.Thread(target=self._attend, name="clerk", daemon=True)
        self._clerk.start()

    def fileno(self) -> int:
        return self._wakeup.fileno()

    def cargo_of(self, attempt: Attempt, request: Request) -> Transfer:
        return Transfer(attempt, request, AttemptDir(self._home.root, attempt.run_id, attempt.lease))

    def fetch(self, cargo: Transfer, *, may_have_notes: bool) -> bool:
        """False if it needs nothing. Otherwise it arrives ready to start, or with an outcome if it cannot."""
        if is_needed := may_have_notes or download.has_input(cargo):
            self._ask(self._coming, cargo)
        return is_needed

    def follow(self, cargo: Transfer) -> None:
        cargo.notes_due_at = time.monotonic() + NOTES_SECONDS
        self._running[cargo] = None
        if self._is_asleep:
            self._wanted.set()

    def bring_back(self, cargo: Transfer, outcome: Outcome) -> bool:
        """False if it has left nothing. Otherwise it arrives once all is stored, with the outcome to settle."""
        cargo.outcome = outcome
        del self._running[cargo]
        if not (upload.has_bulk(cargo, outcome) or cargo.has_notes() or os.access(cargo.berth.folder, os.F_OK)):
            return False
        self._ask(self._going, cargo)
        return True

    def drop(self, cargo: Transfer) -> None:
        """One that has arrived, and is not going to start."""
        self._fetchers.give(cargo.berth.clear)

    def arrivals(self) -> list[Transfer]:
        self._wakeup.clear()
        arrived, oldest = [], steady_time() - self._trust_seconds
        for cargo in _drained(self._arrived):
            if cargo.outcome or cargo.is_lost or cargo.confirmed_at >= oldest:
                arrived.append(cargo)
            else:
                self._ask(self._coming, cargo)
        return arrived

    def close(self) -> None:
        """What is not yet stored belongs to attempts that will be found lost."""
        self._patiently.is_over.set()
        self._wanted.set()
        deadline = time.monotonic() + _CLOSING_SECONDS
        for thread in (self._clerk, *self._fetchers.dismiss(), *self._storers.dismiss()):
            thread.join(max(0.0, deadline - time.monotonic()))
        self._wakeup.close()

    def _ask(self, line: deque[Transfer], cargo: Transfer) -> None:
        line.append(cargo)
        self._wanted.set()

    def _hand_over(self, *cargoes: Transfer) -> None:
        self._arrived.extend(cargoes)
        if cargoes:
            self._wakeup.wake()

    def _attend(self) -> None:
        look_at, going = 0.0, list[Transfer]()
        while True:
            self._wanted.clear()
            if self._patiently.is_over.is_set():
                return
            if coming := _drained(self._coming):
                self._check_in(coming)
            going += _drained(self._going)
            running = list(self._running) if time.monotonic() >= look_at else []
            if running:
                look_at = time.monotonic() + LIVE_SECONDS
                self._mind_notes(running)
            # The one that has sent least goes first, so that a flood of output holds up nobody else's.
            if batch := transcript_upload.gather(sorted([*going, *running], key=lambda each: each.sent)):
                self._send(batch)
                look_at = 0.0 if running and transcript_upload.is_full(batch) else look_at
            for cargo in [each for each in going if not transcript_upload.gather([each])]:
                going.remove(cargo)
                self._see_off(cargo)
            if not going:
                self._is_asleep = True  # first, so that `follow` either sees this or is seen
                self._is_asleep = not self._running
                self._wanted.wait(None if self._is_asleep else max(0.0, look_at - time.monotonic()))
                self._is_asleep = False

    def _check_in(self, coming: list[Transfer]) -> None:
        """One question for them all: whose lease stands, and who has notes."""

        def ask() -> tuple[float, set[str]]:
            run_ids, task_ids = [each.attempt.run_id for each in coming], {each.request.task_id for each in coming}
            asked_at = steady_time()
            with self._store.read() as tx:
                return asked_at, tx.files.open_or_noted(run_ids, task_ids)

        try:
            asked_at, found = self._patiently(ask)
        except GivenUp as error:
            for cargo in coming:
                cargo.outcome = _not_fetched(error)
            return self._hand_over(*coming)
        ready = []
        for cargo in coming:
            cargo.confirmed_at = asked_at
            if cargo.attempt.lease not in found:
                cargo.outcome = Outcome(Reason.WORKER_LOST)
            elif not cargo.is_fetched and (cargo.request.task_id in found or download.has_input(cargo)):
                self._fetchers.give(partial(self._fetch, cargo))
                continue
            ready.append(cargo)
        return self._hand_over(*ready)

    def _fetch(self, cargo: Transfer) -> None:
        try:
            self._patiently(lambda: None if cargo.is_lost else download.fetch(self._store, cargo))
        except GivenUp as error:
            cargo.outcome = _not_fetched(error)
        cargo.is_fetched = True
        self._hand_over(cargo)

    def _send(self, batch: list[transcript_upload.News]) -> None:
        try:
            self._patiently(lambda: transcript_upload.send(self._store, batch))
        except GivenUp as error:
            for cargo, _, _ in batch:
                cargo.is_mute = True
                cargo.warnings.append(f"Not all of its transcript could be stored. {error}")

    def _mind_notes(self, running: list[Transfer]) -> None:
        for cargo in running:
            if time.monotonic() >= cargo.notes_due_at and not cargo.is_lost:
                cargo.notes_due_at = float("inf")
                self._fetchers.give(partial(self._store_notes, cargo))

    def _store_notes(self, cargo: Transfer) -> None:
        try:
            with suppress(GivenUp, LeaseLost):
                self._patiently(lambda: upload.store_notes(self._store, cargo, is_last=False))
        finally:
            cargo.notes_due_at = time.monotonic() + NOTES_SECONDS

    def _see_off(self, cargo: Transfer) -> None:
        """Its transcript is stored. One that has nothing else need not wait behind another's artifacts."""
        assert cargo.outcome
        if upload.has_bulk(cargo, cargo.outcome):
            self._storers.give(partial(self._finish, cargo))
        elif cargo.has_notes():
            self._fetchers.give(partial(self._finish, cargo))
        else:
            self._finish(cargo)

    def _finish(self, cargo: Transfer) -> None:
        assert cargo.outcome
        try:
            with suppress(LeaseLost):
                cargo.outcome = upload.store_all(self._store, self._home, cargo, cargo.outcome, self._patiently)
            cargo.outcome = fast_replace(cargo.outcome, warnings=(*cargo.outcome.warnings, *cargo.warnings))
            with suppress(OSError):  # or else retention has it
                cargo.berth.clear()
        finally:
            self._hand_over(cargo)


def _drained(line: deque[Transfer]) -> list[Transfer]:
    return [line.popleft() for _ in range(len(line))]


def _not_fetched(error: GivenUp) -> Outcome:
    return Outcome(Reason.UNAVAILABLE, f"Its notes and its input could not be brought to its worker. {error}")


log = logging.getLogger(__name__)


class DaemonPool:
    def __init__(self, name: str, size: int) -> None:
        self._errands: SimpleQueue[Callable[[], None] | None] = SimpleQueue()
        self._threads = [threading.Thread(target=self._work, name=name, daemon=True) for _ in range(size)]
        for thread in self._threads:
            thread.start()

    def give(self, errand: Callable[[], None]) -> None:
        self._errands.put(errand)

    def dismiss(self) -> list[threading.Thread]:
        for _ in self._threads:
            self._errands.put(None)
        return self._threads

    def _work(self) -> None:
        while errand := self._errands.get():
            try:
                errand()
            except Exception:
                log.exception("Remit met an error of its own with a run's files.")
