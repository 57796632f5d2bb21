"""Lets a worker finish its runs without the store, so that a newer Remit is free to change the store's format.

The older worker's `Reporter` writes outcomes and questions to files. Any newer worker stores them, and writes back the
cancels and answers.
"""

from collections import Counter
from contextlib import suppress

from remit import worker_wakeup
from remit.home import Home
from remit.model.errors import Refused
from remit.model.run import Attempt, Run
from remit.runner.job import Question
from remit.scheduler.execute import Executor
from remit.scheduler.settle import record_questions, settle
from remit.store import Transaction
from remit.store.handover_files import Asked, HandoverFiles, Orders


def orders_for(run: Run) -> Orders:
    return Orders(run.cancellation is not None, run.story.answer, run.story.count("asked"))


class Reporter:
    def __init__(self, tx: Transaction, executor: Executor) -> None:
        """`tx` is the worker's last transaction."""
        self._home, self._files = tx.home, HandoverFiles(tx.home)
        self._executor = executor
        held = tx.queue.leased([attempt.run_id for attempt in executor.held])
        self._questions = Counter({lease: run.story.count("asked") for lease, (run, _) in held.items()})

    def exchange(self, *, cancel_all: bool) -> None:
        """Write what the runners have said, and pass on what they have been told."""
        executor, had_news = self._executor, self._executor.has_news
        with suppress(Refused):  # on a full disk, what is left is written next time
            for attempt, question in list(executor.questions.items()):
                number = self._questions[attempt.lease] + 1
                self._files.put_question(attempt, Asked(number, question.text, question.seconds))
                self._questions[attempt.lease] = number
                del executor.questions[attempt]
            for attempt, outcome in list(executor.outcomes.items()):
                self._files.put_outcome(attempt, outcome)
                del executor.outcomes[attempt]
        if had_news and not executor.has_news:
            worker_wakeup.wake_workers(self._home)
        executor.relay({each.lease: Orders(True) if cancel_all else self._orders(each) for each in executor.held})

    def _orders(self, attempt: Attempt) -> Orders:
        orders = self._files.orders(attempt)
        is_current = orders.questions == self._questions[attempt.lease] and attempt not in self._executor.questions
        return orders if is_current else orders._replace(answer=None)


def take_reports(tx: Transaction) -> tuple[list[Run], list[Run], int]:
    """Store what such workers have reported. Gives the runs that ended, those that asked, and how many go on."""
    files = HandoverFiles(tx.home)
    if not (attempts := [each for worker in files.workers() for each in tx.attempts.open(worker)]):
        return [], [], 0
    ended = settle(tx, {each: outcome for each in attempts if (outcome := files.outcome(each))})
    leased = tx.queue.leased([each.run_id for each in attempts])
    going = {each: orders_for(leased[each.lease][0]) for each in attempts if each.lease in leased}
    questions = {
        attempt: Question(asked.text, asked.seconds)
        for attempt, orders in going.items()
        if (asked := files.question(attempt)) and asked.number > orders.questions
    }
    _pass_on(tx.home, going)
    return ended, record_questions(tx, questions), len(going)


def _pass_on(home: Home, wanted: dict[Attempt, Orders]) -> None:
    files = HandoverFiles(home)
    for attempt, orders in wanted.items():
        if orders != files.orders(attempt):
            with suppress(Refused):  # on a full disk it is tried again at the next sweep
                files.put_orders(attempt, orders)
                worker_wakeup.wake_workers(home)
