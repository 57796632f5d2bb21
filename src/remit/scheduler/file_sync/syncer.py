"""Schedules the copying of attempts' files to and from the shared store, so that the worker's loop never waits."""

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
from remit.runfiles.attempt_home import AttemptHome
from remit.scheduler.dispatch.watchdog import steady_time
from remit.scheduler.file_sync import download, transcript_upload, upload
from remit.scheduler.file_sync.retry import StoreRetry, SyncFailed
from remit.scheduler.file_sync.transfer import LeaseLost, Transfer
from remit.store import Store
from remit.wakeup_pipe import WakeupPipe

log = logging.getLogger(__name__)

LIVE_SECONDS = 0.25
"""How often the new output of running attempts is uploaded."""
NOTES_SECONDS = 3.0
"""How often a running attempt's changed notes are uploaded."""
_CLOSING_SECONDS = 1.0


class FileSyncer:
    """Copies attempts' files to and from the shared store, on background threads.

    The worker's loop hands each attempt over twice: to `start_download` before it runs, and to `start_final_upload`
    after. `fileno()` becomes readable when `take_finished` has a transfer to give back.

    One thread does what is quick for many attempts at once: it checks leases, and uploads transcripts. One pool
    downloads files and uploads notes, and another uploads artifacts and branches, which may be large.
    """

    def __init__(self, store: Store, home: Home, trust_seconds: float) -> None:
        """An attempt starts only if its lease was seen to stand within the last `trust_seconds`."""
        self._store = store
        self._home = home
        self._trust_seconds = trust_seconds
        self._retry = StoreRetry(store)
        self._to_confirm: deque[Transfer] = deque()
        self._running: dict[Transfer, None] = {}
        self._to_upload: deque[Transfer] = deque()
        self._finished: deque[Transfer] = deque()
        self._wakeup = WakeupPipe()
        self._has_work = threading.Event()
        self._is_asleep = False
        self._quick_pool, self._bulk_pool = DaemonPool("sync-quick", 2), DaemonPool("sync-bulk", 3)
        self._thread = threading.Thread(target=self._sync_until_closed, name="file-sync", daemon=True)
        self._thread.start()

    def fileno(self) -> int:
        return self._wakeup.fileno()

    def new_transfer(self, attempt: Attempt, request: Request) -> Transfer:
        return Transfer(attempt, request, AttemptHome(self._home.root, attempt.run_id, attempt.lease))

    def start_download(self, transfer: Transfer, *, may_have_notes: bool) -> bool:
        """Begin to download the attempt's notes and input. False if it has none, and can start at once.

        Otherwise the transfer finishes ready to start, or with an outcome if the attempt cannot start.
        """
        if is_needed := may_have_notes or download.has_input(transfer):
            self._enqueue(self._to_confirm, transfer)
        return is_needed

    def start_live_uploads(self, transfer: Transfer) -> None:
        """Upload the transcript, progress and notes of an attempt that has started, as they change."""
        transfer.notes_due_at = time.monotonic() + NOTES_SECONDS
        self._running[transfer] = None
        if self._is_asleep:
            self._has_work.set()

    def start_final_upload(self, transfer: Transfer, outcome: Outcome) -> bool:
        """Begin to upload what an ended attempt has left. False if it has left nothing.

        Otherwise the transfer finishes once everything is stored, with the outcome to settle.
        """
        transfer.outcome = outcome
        del self._running[transfer]
        if not (
            upload.has_large_files(transfer, outcome)
            or transfer.has_notes()
            or os.access(transfer.attempt_dir.folder, os.F_OK)
        ):
            return False
        self._enqueue(self._to_upload, transfer)
        return True

    def discard(self, transfer: Transfer) -> None:
        """Delete the downloaded files of an attempt that is not going to start."""
        self._quick_pool.submit(transfer.attempt_dir.clear)

    def take_finished(self) -> list[Transfer]:
        """Return the transfers that have finished. A download whose lease check is too old is checked again first."""
        self._wakeup.clear()
        finished, oldest = [], steady_time() - self._trust_seconds
        for transfer in _drain(self._finished):
            if transfer.outcome or transfer.is_lost or transfer.confirmed_at >= oldest:
                finished.append(transfer)
            else:
                self._enqueue(self._to_confirm, transfer)
        return finished

    def close(self) -> None:
        """Stop the threads, waiting only briefly. Anything not yet stored is of attempts that will be found lost."""
        self._retry.is_closing.set()
        self._has_work.set()
        deadline = time.monotonic() + _CLOSING_SECONDS
        for thread in (self._thread, *self._quick_pool.shut_down(), *self._bulk_pool.shut_down()):
            thread.join(max(0.0, deadline - time.monotonic()))
        self._wakeup.close()

    def _enqueue(self, queue: deque[Transfer], transfer: Transfer) -> None:
        queue.append(transfer)
        self._has_work.set()

    def _report_finished(self, *transfers: Transfer) -> None:
        self._finished.extend(transfers)
        if transfers:
            self._wakeup.wake()

    def _sync_until_closed(self) -> None:
        next_poll_at, ended = 0.0, list[Transfer]()
        while True:
            self._has_work.clear()
            if self._retry.is_closing.is_set():
                return
            if starting := _drain(self._to_confirm):
                self._confirm_starts(starting)
            ended += _drain(self._to_upload)
            running = list(self._running) if time.monotonic() >= next_poll_at else []
            if running:
                next_poll_at = time.monotonic() + LIVE_SECONDS
                self._queue_due_notes(running)
            # The attempt that has stored least goes first, so that a flood of output holds up nobody else's.
            in_turn = sorted([*ended, *running], key=lambda transfer: transfer.stored_bytes)
            if batch := transcript_upload.gather_batch(in_turn):
                self._store_transcripts(batch)
                next_poll_at = 0.0 if running and transcript_upload.is_full(batch) else next_poll_at
            fully_stored = [transfer for transfer in ended if not transcript_upload.gather_batch([transfer])]
            for transfer in fully_stored:
                ended.remove(transfer)
                self._schedule_final_upload(transfer)
            if not ended:
                self._is_asleep = True  # first, so that `start_live_uploads` either sees this or is seen
                self._is_asleep = not self._running
                self._has_work.wait(None if self._is_asleep else max(0.0, next_poll_at - time.monotonic()))
                self._is_asleep = False

    def _confirm_starts(self, starting: list[Transfer]) -> None:
        """Find in one query which of these attempts still hold their leases, and which have notes to download."""

        def query() -> tuple[float, set[str]]:
            run_ids = [transfer.attempt.run_id for transfer in starting]
            task_ids = {transfer.request.task_id for transfer in starting}
            asked_at = steady_time()
            with self._store.read() as tx:
                return asked_at, tx.files.find_open_leases_and_tasks_with_notes(run_ids, task_ids)

        try:
            asked_at, found = self._retry(query)
        except SyncFailed as error:
            for transfer in starting:
                transfer.outcome = _download_failure(error)
            return self._report_finished(*starting)
        ready = []
        for transfer in starting:
            transfer.confirmed_at = asked_at
            if transfer.attempt.lease not in found:
                transfer.outcome = Outcome(Reason.WORKER_LOST)
            elif not transfer.is_downloaded and (transfer.request.task_id in found or download.has_input(transfer)):
                self._quick_pool.submit(partial(self._download, transfer))
                continue
            ready.append(transfer)
        return self._report_finished(*ready)

    def _download(self, transfer: Transfer) -> None:
        try:
            self._retry(lambda: None if transfer.is_lost else download.download_files(self._store, transfer))
        except SyncFailed as error:
            transfer.outcome = _download_failure(error)
        transfer.is_downloaded = True
        self._report_finished(transfer)

    def _store_transcripts(self, batch: list[transcript_upload.TranscriptUpdate]) -> None:
        try:
            self._retry(lambda: transcript_upload.store_batch(self._store, batch))
        except SyncFailed as error:
            for transfer, _, _ in batch:
                transfer.has_transcript_failed = True
                transfer.warnings.append(f"Not all of its transcript could be stored. {error}")

    def _queue_due_notes(self, running: list[Transfer]) -> None:
        for transfer in running:
            if time.monotonic() >= transfer.notes_due_at and not transfer.is_lost:
                transfer.notes_due_at = float("inf")
                self._quick_pool.submit(partial(self._store_notes, transfer))

    def _store_notes(self, transfer: Transfer) -> None:
        try:
            with suppress(SyncFailed, LeaseLost):
                self._retry(lambda: upload.store_notes(self._store, transfer, is_last=False))
        finally:
            transfer.notes_due_at = time.monotonic() + NOTES_SECONDS

    def _schedule_final_upload(self, transfer: Transfer) -> None:
        """Upload the rest of an attempt whose transcript is stored. Small uploads never queue behind large ones."""
        assert transfer.outcome
        if upload.has_large_files(transfer, transfer.outcome):
            self._bulk_pool.submit(partial(self._upload_rest, transfer))
        elif transfer.has_notes():
            self._quick_pool.submit(partial(self._upload_rest, transfer))
        else:
            self._upload_rest(transfer)

    def _upload_rest(self, transfer: Transfer) -> None:
        assert transfer.outcome
        try:
            with suppress(LeaseLost):
                transfer.outcome = upload.store_all(self._store, self._home, transfer, transfer.outcome, self._retry)
            transfer.outcome = fast_replace(transfer.outcome, warnings=(*transfer.outcome.warnings, *transfer.warnings))
            with suppress(OSError):  # retention removes whatever is left
                transfer.attempt_dir.clear()
        finally:
            self._report_finished(transfer)


def _drain(queue: deque[Transfer]) -> list[Transfer]:
    return [queue.popleft() for _ in range(len(queue))]


def _download_failure(error: SyncFailed) -> Outcome:
    return Outcome(Reason.UNAVAILABLE, f"Its notes and its input could not be brought to its worker. {error}")


class DaemonPool:
    """A fixed pool of daemon threads. Unlike in a `ThreadPoolExecutor`, a stuck one cannot hold up the exit."""

    def __init__(self, name: str, size: int) -> None:
        self._jobs: SimpleQueue[Callable[[], None] | None] = SimpleQueue()
        self._threads = [threading.Thread(target=self._run_jobs, name=name, daemon=True) for _ in range(size)]
        for thread in self._threads:
            thread.start()

    def submit(self, job: Callable[[], None]) -> None:
        self._jobs.put(job)

    def shut_down(self) -> list[threading.Thread]:
        """Have the threads end after the jobs that are queued, and return them for the caller to join."""
        for _ in self._threads:
            self._jobs.put(None)
        return self._threads

    def _run_jobs(self) -> None:
        while job := self._jobs.get():
            try:
                job()
            except Exception:
                log.exception("Remit met an error of its own with a run's files.")
