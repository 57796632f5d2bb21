"""Hands claimed attempts to runners and gathers their outcomes."""

import math
import time
from collections import Counter
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass

from remit.config import Config
from remit.home import Home
from remit.model.limits import KEEPING_SECONDS
from remit.model.outcome import AttemptEnded, Outcome, Reason
from remit.model.request import Request
from remit.model.run import Attempt, Run
from remit.model.worker import LONG_RUN_SECONDS, Worker
from remit.runner.job import Job, Question
from remit.sandbox.processes.child import no_process
from remit.scheduler.claim import Claim
from remit.scheduler.cleanup import cut_off_unless_settled
from remit.scheduler.resolve_secrets import resolve_secrets
from remit.scheduler.runners import NEVER_STARTED, Runner
from remit.store import Store, Transaction
from remit.store.handover_files import Orders

IDLE_SECONDS = 30.0
CONFIRM_SECONDS = 20.0
"""How long a runner has to answer after a cancel or a timeout."""


@dataclass
class RunningAttempt:
    attempt: Attempt
    request: Request
    home: Home
    """As its runner sees it."""
    still_holds: Callable[[], bool]
    owner: str
    long_at: float
    """When it will have gone on for long enough to give up its place."""
    give_up_at: float = math.inf
    cancelled: bool = False
    is_asking: bool = False


def _time_to_confirm(request: Request) -> float:
    return CONFIRM_SECONDS + (KEEPING_SECONDS if request.definition.repository else 0)


def _not_started(error: OSError) -> Outcome:
    return Outcome((ended := no_process(error)).reason, ended.detail)


class Executor:
    def __init__(self, store: Store, home: Home, config: Callable[[], Config], me: Worker) -> None:
        self._store = store
        self._home = home
        self._me = me
        self._config = config
        self._sandbox = config().sandbox.use
        self._runners: dict[int, Runner] = {}
        """By descriptor: the idle and the busy."""
        self._idle: list[Runner] = []
        self._busy: dict[Runner, RunningAttempt] = {}
        self._leaving: list[Runner] = []
        self._not_before = 0.0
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
        """How many more runs it can take now."""
        working, now = self._working(), time.monotonic()
        places_used = sum(work.long_at > now for work in working)
        return max(0, min(self._me.places - places_used, self._me.most_runs - len(working)))

    @property
    def by_owner(self) -> Counter[str]:
        return Counter(work.owner for work in self._working())

    def seconds_to_free_place(self) -> float:
        """Until the next run has gone on for long enough to give up its place."""
        now = time.monotonic()
        return min((work.long_at - now for work in self._working() if work.long_at > now), default=math.inf)

    def _working(self) -> list[RunningAttempt]:
        """The runs in hand that are not waiting for a person. Another thread may ask."""
        return [work for work in list(self._busy.values()) if not work.is_asking]

    @property
    def held(self) -> list[Attempt]:
        return [*(work.attempt for work in self._busy.values()), *self.outcomes]

    @property
    def lines(self) -> Collection[int]:
        """Descriptors that turn readable when they have something for `collect`."""
        return self._runners

    def look_ahead(self, tx: Transaction, claimed: Collection[Run]) -> None:
        """In the transaction that claims them."""

    def hold_for(self, seconds: float) -> None:
        """What is started from now is made ready, and waits out the rest of this."""
        self._not_before = time.monotonic() + seconds

    def start(self, claim: Claim, still_holds: Callable[[], bool]) -> None:
        """`still_holds` is asked at the last moment whether the worker has kept its lease since the claim."""
        attempt = claim.attempt
        try:
            request = resolve_secrets(claim.request, claim.sealed, self._home, self._config)
        except AttemptEnded as ended:
            self.outcomes[attempt] = Outcome(ended.reason, ended.detail)
        except OSError as error:
            self.outcomes[attempt] = _not_started(error)
        else:
            long_at = time.monotonic() + LONG_RUN_SECONDS if self._me.ceiling else math.inf
            self._set_out(RunningAttempt(attempt, request, self._home, still_holds, claim.run.owner, long_at))

    def _set_out(self, work: RunningAttempt) -> None:
        self._begin(work)

    def _begin(self, work: RunningAttempt) -> bool:
        if not work.still_holds():  # another may have settled it already
            self.outcomes[work.attempt] = Outcome(Reason.WORKER_LOST)
            return False
        try:
            runner = self._idle.pop() if self._idle else self._new_runner(None)
        except OSError as error:
            self.outcomes[work.attempt] = _not_started(error)
            return False
        if timeout := work.request.definition.timeout:
            work.give_up_at = time.monotonic() + timeout.total_seconds() + _time_to_confirm(work.request)
        self._busy[runner] = work
        runner.send(Job(work.request, work.home, self._sandbox, self._not_before))
        return True

    def _end(self, work: RunningAttempt, outcome: Outcome) -> None:
        self.outcomes[work.attempt] = outcome

    def _cut_off(self, work: RunningAttempt, reason: Reason) -> Outcome:
        return cut_off_unless_settled(self._store, work.home, work.attempt, reason)

    def relay(self, by_lease: Mapping[str, Orders]) -> None:
        """Pass cancels and answers on to the runners."""
        for runner, work in self._busy.items():
            if not (orders := by_lease.get(work.attempt.lease)) or work.cancelled:
                continue
            if orders.is_cancelled:
                work.cancelled = True
                work.give_up_at = min(work.give_up_at, time.monotonic() + _time_to_confirm(work.request))
                runner.send(None)
            elif work.is_asking and orders.answer is not None:
                work.is_asking = False
                runner.send(orders.answer)

    def collect(self, line: int) -> None:
        runner = self._runners[line]
        if isinstance(outcome := runner.receive(), Question):
            self._busy[runner].is_asking = True
            self.questions[self._busy[runner].attempt] = outcome
            return
        if (work := self._busy.pop(runner, None)) is None:
            self._idle.remove(runner)
        else:
            self._end(work, outcome or self._cut_off(work, Reason.WORKER_LOST))
        # One that has held a secret, or a process that would not die, is not used again.
        is_sound = outcome and outcome is not NEVER_STARTED and outcome.reason is not Reason.CANCEL_UNCONFIRMED
        if work and is_sound and not work.request.may_need_secrets:
            self._idle.append(runner)
        else:
            self._dismiss(runner)

    def warm(self, wanted: int, is_confined: Callable[[], bool]) -> None:
        """Have runners ready for slots that are about to come due, with their sandbox tried if they will need it."""
        for runner in self._idle[-wanted:]:
            runner.idle_since = time.monotonic()
        missing = min(wanted, self.free) - len(self._idle)
        sandbox = self._sandbox if missing > 0 and is_confined() else None
        try:
            for _ in range(missing):
                self._idle.insert(0, self._new_runner(sandbox))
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
        for runner in list(self._runners.values()):
            self._dismiss(runner)
        for runner in self._leaving:
            runner.has_exited(wait=CONFIRM_SECONDS)

    def _new_runner(self, sandbox: str | None) -> Runner:
        runner = Runner(self._me.id, sandbox)
        self._runners[runner.fileno()] = runner
        return runner

    def _dismiss(self, runner: Runner) -> None:
        del self._runners[runner.fileno()]
        runner.dismiss()
        self._leaving.append(runner)
