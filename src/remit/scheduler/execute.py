"""Hands claimed attempts to runners and gathers their outcomes."""

import math
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass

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

IDLE_SECONDS = 30.0
CONFIRM_SECONDS = 20.0
"""How long a runner has to answer after a cancel or a timeout."""


@dataclass
class _Work:
    attempt: Attempt
    request: Request
    give_up_at: float
    cancelled: bool = False
    is_asking: bool = False


def _time_to_confirm(request: Request) -> float:
    return CONFIRM_SECONDS + (KEEPING_SECONDS if request.definition.repository else 0)


class Executor:
    def __init__(self, home: Home, config: Config, worker_id: str) -> None:
        self._worker_id = worker_id
        self._home = home
        self._config = config
        self._idle: list[Runner] = []
        self._busy: dict[Runner, _Work] = {}
        self._leaving: list[Runner] = []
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

    @property
    def free(self) -> int:
        return self._config.scheduler.workers - len(self._busy)

    @property
    def held(self) -> list[Attempt]:
        return [*(work.attempt for work in self._busy.values()), *self.outcomes]

    @property
    def runners(self) -> list[Runner]:
        """Each turns readable when it has finished its job or has died."""
        return [*self._busy, *self._idle]

    def start(self, attempt: Attempt, request: Request) -> None:
        try:
            job = Job(provided(request, self._home), self._home, self._config.sandbox.use)
            runner = self._idle.pop() if self._idle else Runner(self._worker_id)
        except AttemptEnded as ended:
            self.outcomes[attempt] = Outcome(ended.reason, ended.detail)
        except OSError as error:
            self.outcomes[attempt] = Outcome(Reason.UNAVAILABLE, f"No process could be started: {error.strerror}.")
        else:
            timeout = request.definition.timeout
            allowed = timeout.total_seconds() + _time_to_confirm(request) if timeout else math.inf
            self._busy[runner] = _Work(attempt, request, time.monotonic() + allowed)
            runner.send(job)

    def relay(self, runs: Mapping[str, Run]) -> None:
        """Pass on the cancels and answers that these runs hold. They are given by lease."""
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

    def collect(self, runner: Runner) -> None:
        if isinstance(outcome := runner.receive(), Question):
            self._busy[runner].is_asking = True
            self.questions[self._busy[runner].attempt] = outcome
            return
        if (work := self._busy.pop(runner, None)) is None:
            self._idle.remove(runner)
        else:
            self.outcomes[work.attempt] = outcome or cut_off(self._home, work.attempt.run_id, Reason.WORKER_LOST)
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
        sandbox = self._config.sandbox.use if missing > 0 and is_confined() else None
        try:
            for _ in range(missing):
                self._idle.insert(0, Runner(self._worker_id, sandbox))
        except OSError:
            return  # `start` tries again, and reports it on the run

    def tidy(self) -> None:
        now = time.monotonic()
        for runner in [runner for runner, work in self._busy.items() if now > work.give_up_at]:
            attempt = self._busy.pop(runner).attempt
            runner.kill()
            self.outcomes[attempt] = cut_off(self._home, attempt.run_id, Reason.CANCEL_UNCONFIRMED)
            self._dismiss(runner)
        for runner in [runner for runner in self._idle if now - runner.idle_since > IDLE_SECONDS]:
            self._idle.remove(runner)
            self._dismiss(runner)
        self._leaving = [runner for runner in self._leaving if not runner.has_exited()]

    def close(self) -> None:
        for runner in self.runners:
            self._dismiss(runner)
        for runner in self._leaving:
            runner.has_exited(wait=CONFIRM_SECONDS)

    def _dismiss(self, runner: Runner) -> None:
        runner.dismiss()
        self._leaving.append(runner)
