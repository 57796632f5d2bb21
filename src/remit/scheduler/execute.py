"""Hands claimed attempts to runners and gathers their outcomes."""

import math
import time
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

from remit.config import Config
from remit.home import Home
from remit.model.limits import KEEPING_SECONDS
from remit.model.outcome import AttemptEnded, Outcome, Reason
from remit.model.request import Request
from remit.model.run import Attempt, Run
from remit.runner.job import Job, Question
from remit.scheduler.provide import provided
from remit.scheduler.remains import cut_off
from remit.scheduler.runners import Runner
from remit.store import Store, Transaction

if TYPE_CHECKING:
    from remit.scheduler.ferry.cargo import Cargo
    from remit.scheduler.ferry.ferry import Ferry

IDLE_SECONDS = 30.0
CONFIRM_SECONDS = 20.0
"""How long a runner has to answer after a cancel or a timeout."""


@dataclass
class _Work:
    attempt: Attempt
    request: Request
    home: Home
    """As its runner sees it."""
    cargo: "Cargo | None" = None
    still_holds: Callable[[], bool] = lambda: True
    give_up_at: float = math.inf
    cancelled: bool = False
    is_asking: bool = False


def _time_to_confirm(request: Request) -> float:
    return CONFIRM_SECONDS + (KEEPING_SECONDS if request.definition.repository else 0)


def _not_started(error: OSError) -> Outcome:
    return Outcome(Reason.UNAVAILABLE, f"No process could be started: {error.strerror}.")


class Executor:
    def __init__(self, store: Store, home: Home, config: Config, worker_id: str) -> None:
        self._worker_id = worker_id
        self._home = home
        self._config = config
        self._idle: list[Runner] = []
        self._busy: dict[Runner, _Work] = {}
        self._leaving: list[Runner] = []
        self._store = store
        self._ferry: Ferry | None = None
        self._fetching: dict[Attempt, _Work] = {}
        self._without_notes: set[str] = set()
        self._storing: set[Attempt] = set()
        self._called_off: list[Attempt] = []
        """Before they began. That is heard in the middle of a sweep, so they are news for the next."""
        self.outcomes: dict[Attempt, Outcome] = {}
        """Finished, and not yet settled."""
        self.questions: dict[Attempt, Question] = {}
        """Asked, and not yet recorded."""

    @property
    def has_news(self) -> bool:
        return bool(self.outcomes or self.questions)

    def clear_news(self) -> None:
        self.outcomes.clear()
        self.questions.clear()
        while self._called_off:
            self.outcomes[self._called_off.pop()] = Outcome(Reason.REQUESTED)

    @property
    def free(self) -> int:
        return self._config.scheduler.workers - len(self._busy) - len(self._fetching) - len(self._storing)

    @property
    def held(self) -> list[Attempt]:
        running = (work.attempt for work in self._busy.values())
        return [*running, *self._fetching, *self._storing, *self._called_off, *self.outcomes]

    @property
    def runners(self) -> "list[Runner | Ferry]":
        """Each turns readable when it has something for `collect`: a job is over, or files have moved."""
        return [*self._busy, *self._idle, self._ferry] if self._ferry else [*self._busy, *self._idle]

    def look_ahead(self, tx: Transaction, claimed: Collection[Run]) -> None:
        """In the transaction that claims them. Those that turn out to need no files then start with no more asked."""
        if tx.is_shared and claimed:
            task_ids = {run.task_id for run in claimed}
            self._without_notes = task_ids - tx.files.noted(task_ids)

    def start(self, attempt: Attempt, request: Request, still_holds: Callable[[], bool] = lambda: True) -> None:
        """`still_holds` is asked at the last moment whether the worker has kept its lease since the claim."""
        try:
            request = provided(request, self._home)
        except AttemptEnded as ended:
            self.outcomes[attempt] = Outcome(ended.reason, ended.detail)
            return
        except OSError as error:
            self.outcomes[attempt] = _not_started(error)
            return
        if not self._store.is_shared:
            self._begin(_Work(attempt, request, self._home, still_holds=still_holds))
            return
        cargo = (ferry := self._running_ferry()).cargo_of(attempt, request)
        work = _Work(attempt, request, cargo.berth, cargo, still_holds)
        if ferry.fetch(cargo, may_have_notes=request.task_id not in self._without_notes):
            self._fetching[attempt] = work
        elif self._begin(work):
            ferry.follow(cargo)

    def _running_ferry(self) -> "Ferry":
        if not self._ferry:
            from remit.scheduler.ferry.ferry import Ferry

            self._ferry = Ferry(self._store, self._home, self._config.scheduler.lease.total_seconds() / 4)
        return self._ferry

    def _begin(self, work: _Work) -> bool:
        if not work.still_holds():  # another may have settled it already
            self.outcomes[work.attempt] = Outcome(Reason.WORKER_LOST)
            return False
        try:
            runner = self._idle.pop() if self._idle else Runner(self._worker_id)
        except OSError as error:
            self.outcomes[work.attempt] = _not_started(error)
            return False
        if timeout := work.request.definition.timeout:
            work.give_up_at = time.monotonic() + timeout.total_seconds() + _time_to_confirm(work.request)
        self._busy[runner] = work
        runner.send(Job(work.request, work.home, self._config.sandbox.use))
        return True

    def _end(self, work: _Work, outcome: Outcome) -> None:
        if self._ferry and work.cargo and self._ferry.bring_back(work.cargo, outcome):
            self._storing.add(work.attempt)
        else:
            self.outcomes[work.attempt] = outcome

    def _cut_off(self, work: _Work, reason: Reason) -> Outcome:
        return cut_off(self._store, work.home, work.attempt, reason, has_lapsed=not work.still_holds())

    def _unload(self, ferry: "Ferry") -> None:
        for cargo in ferry.arrivals():
            attempt = cargo.attempt
            if attempt in self._storing:
                assert cargo.outcome
                self._storing.remove(attempt)
                self.outcomes[attempt] = cargo.outcome
                continue
            if work := self._fetching.pop(attempt, None):
                if cargo.outcome:
                    self.outcomes[attempt] = cargo.outcome
                elif self._begin(work):
                    ferry.follow(cargo)
                    continue
            ferry.drop(cargo)

    def relay(self, runs: Mapping[str, Run]) -> None:
        """Pass on the cancels and answers that these runs hold. They are given by lease."""
        for attempt, work in list(self._fetching.items()):
            if work.cargo and (run := runs.get(attempt.lease)) and run.cancellation:
                work.cargo.is_lost = True
                self._called_off.append(self._fetching.pop(attempt).attempt)
        for runner, work in self._busy.items():
            if not (run := runs.get(work.attempt.lease)) or work.cancelled:
                continue
            if work.is_asking and not run.cancellation and run.story.answer is not None:
                work.is_asking = False
                runner.send(run.story.answer)
            elif run.cancellation:
                work.cancelled = True
                work.give_up_at = min(work.give_up_at, time.monotonic() + _time_to_confirm(work.request))
                runner.send(None)

    def collect(self, runner: "Runner | Ferry") -> None:
        if not isinstance(runner, Runner):
            self._unload(runner)
            return
        if isinstance(outcome := runner.receive(), Question):
            self._busy[runner].is_asking = True
            self.questions[self._busy[runner].attempt] = outcome
            return
        if (work := self._busy.pop(runner, None)) is None:
            self._idle.remove(runner)
        else:
            self._end(work, outcome or self._cut_off(work, Reason.WORKER_LOST))
        # One that has held a secret, or a process that would not die, is not used again.
        if work and outcome and not work.request.may_need_secrets and outcome.reason is not Reason.CANCEL_UNCONFIRMED:
            self._idle.append(runner)
        else:
            self._dismiss(runner)

    def warm(self, wanted: int, is_confined: Callable[[], bool]) -> None:
        """Have runners ready for slots that are about to come due, with their sandbox tried if they will need it."""
        for runner in self._idle[-wanted:]:
            runner.idle_since = time.monotonic()
        missing = min(wanted, self.free) - len(self._idle)
        if missing > 0 and self._store.is_shared:
            self._running_ferry()
        sandbox = self._config.sandbox.use if missing > 0 and is_confined() else None
        try:
            for _ in range(missing):
                self._idle.insert(0, Runner(self._worker_id, sandbox))
        except OSError:
            return  # `start` tries again, and reports it on the run

    def tidy(self) -> None:
        now = time.monotonic()
        for runner in [runner for runner, work in self._busy.items() if now > work.give_up_at]:
            work = self._busy.pop(runner)
            runner.kill()
            self._end(work, self._cut_off(work, Reason.CANCEL_UNCONFIRMED))
            self._dismiss(runner)
        for runner in [runner for runner in self._idle if now - runner.idle_since > IDLE_SECONDS]:
            self._idle.remove(runner)
            self._dismiss(runner)
        self._leaving = [runner for runner in self._leaving if not runner.has_exited()]

    def close(self) -> None:
        for runner in (*self._busy, *self._idle):
            self._dismiss(runner)
        for runner in self._leaving:
            runner.has_exited(wait=CONFIRM_SECONDS)
        if self._ferry:
            self._ferry.close()

    def _dismiss(self, runner: Runner) -> None:
        runner.dismiss()
        self._leaving.append(runner)
