"""Lets a worker finish its runs without the store, so that a newer Remit is free to change the store's format.

The older worker's `HandoverReporter` writes outcomes and questions to files. Any newer worker stores them with
`store_reports`, and writes back the cancels and answers.
"""

from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

from remit import worker_wakeup
from remit.home import Home
from remit.model.errors import Refused
from remit.model.run import Attempt, Run
from remit.model.worker import Worker
from remit.runner.job import OwnerQuestion
from remit.scheduler.dispatch.port import Dispatcher
from remit.scheduler.execute import Executor
from remit.scheduler.settle import record_questions, settle
from remit.scheduler.worker_state import WorkerState
from remit.store import Store, Transaction
from remit.store.handover_files import AttemptOrders, HandoverFiles, HandoverQuestion


def build_orders(run: Run) -> AttemptOrders:
    """Return what a run's runner must be told: whether it is cancelled, and the answer to its latest question."""
    return AttemptOrders(run.cancellation is not None, run.extras.answer, run.extras.count("asked"))


def leave_store(store: Store, home: Home, me: Worker, dispatcher: Dispatcher, executor: Executor) -> "HandoverReporter":
    """Record that this worker has left the store, and close it. Return what reports on its runs from then on."""
    with dispatcher.registering(replace(me, is_draining=True, has_left_store=True)) as tx:
        reporter = HandoverReporter(tx, executor)
        tx.outbox.release_claims(me.id, tx.now)
    store.close_for_handover()
    HandoverFiles(home).add_worker(me.id)
    return reporter


class HandoverReporter:
    """Stands in for the store in a worker that has left it, by way of files in the home."""

    def __init__(self, tx: Transaction, executor: Executor) -> None:
        """`tx` is the worker's last transaction."""
        self._home, self._files = tx.home, HandoverFiles(tx.home)
        self._executor = executor
        held = tx.queue.get_leased([attempt.run_id for attempt in executor.held])
        self._questions_asked = Counter({lease: run.extras.count("asked") for lease, (run, _) in held.items()})

    def finish_runs(self, state: WorkerState, wait: Callable[[], None]) -> None:
        """Report on the worker's runs until none is left. `wait` blocks until there may be news, or for a moment."""
        while True:
            self._executor.reap_runners()
            self._exchange(cancel_all=bool(state.aborted_by))
            if not (self._executor.held and self._files.list_workers()):  # with no worker listed, the home has gone
                return
            wait()

    def _exchange(self, *, cancel_all: bool) -> None:
        """Write the runners' questions and outcomes to files, and pass on the cancels and answers found there."""
        executor, had_reports = self._executor, self._executor.has_reports
        with suppress(Refused):  # on a full disk, what is left is written next time
            for attempt, question in list(executor.questions.items()):
                number = self._questions_asked[attempt.lease] + 1
                self._files.write_question(attempt, HandoverQuestion(number, question.text, question.seconds))
                self._questions_asked[attempt.lease] = number
                del executor.questions[attempt]
            for attempt, outcome in list(executor.outcomes.items()):
                self._files.write_outcome(attempt, outcome)
                del executor.outcomes[attempt]
        if had_reports and not executor.has_reports:
            worker_wakeup.wake_workers(self._home)
        executor.relay_orders(
            {
                attempt.lease: AttemptOrders(True) if cancel_all else self._read_orders(attempt)
                for attempt in executor.held
            }
        )

    def _read_orders(self, attempt: Attempt) -> AttemptOrders:
        """Read an attempt's orders, leaving out an answer that was for an earlier question."""
        orders = self._files.read_orders(attempt)
        is_current = (
            orders.questions == self._questions_asked[attempt.lease] and attempt not in self._executor.questions
        )
        return orders if is_current else orders._replace(answer=None)


def store_reports(tx: Transaction) -> tuple[list[Run], list[Run], int]:
    """Store what has been reported by workers that left the store, and write back their cancels and answers.

    Returns the runs that ended, the runs that asked a question, and how many are still going.
    """
    files = HandoverFiles(tx.home)
    if not (attempts := [attempt for worker in files.list_workers() for attempt in tx.attempts.list_open(worker)]):
        return [], [], 0
    ended = settle(tx, {attempt: outcome for attempt in attempts if (outcome := files.read_outcome(attempt))})
    leased = tx.queue.get_leased([attempt.run_id for attempt in attempts])
    running = {attempt: build_orders(leased[attempt.lease][0]) for attempt in attempts if attempt.lease in leased}
    questions = {
        attempt: OwnerQuestion(asked.text, asked.seconds)
        for attempt, orders in running.items()
        if (asked := files.read_question(attempt)) and asked.number > orders.questions
    }
    _write_orders(tx.home, running)
    return ended, record_questions(tx, questions), len(running)


def _write_orders(home: Home, wanted: dict[Attempt, AttemptOrders]) -> None:
    files = HandoverFiles(home)
    for attempt, orders in wanted.items():
        if orders != files.read_orders(attempt):
            with suppress(Refused):  # on a full disk it is tried again at the next sweep
                files.write_orders(attempt, orders)
                worker_wakeup.wake_workers(home)
