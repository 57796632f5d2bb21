"""Hands claimed attempts to runner processes, and gathers their outcomes and questions."""

import math
import time
from collections import Counter
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from multiprocessing.connection import Connection

from remit.config import Config
from remit.engines.scripts.query import ScriptQuery
from remit.home import Home
from remit.model.limits import STORE_WORK_SECONDS
from remit.model.outcome import AttemptEnded, Outcome, Reason
from remit.model.request import Request
from remit.model.run import Attempt, Run
from remit.model.worker import LONG_RUN_SECONDS, Worker
from remit.runner.job import Job, OwnerQuestion
from remit.sandbox.processes.child import spawn_error
from remit.scheduler.claim import Claim
from remit.scheduler.cleanup import clean_up_unless_settled
from remit.scheduler.login_answers import serve_logins
from remit.scheduler.resolve_secrets import resolve_secrets
from remit.scheduler.runners import NEVER_STARTED, Runner
from remit.scheduler.script_answers import answer_script_query
from remit.store import Store, Transaction
from remit.store.handover_files import AttemptOrders
from remit.transitions.logins import StoredLogins

IDLE_SECONDS = 30.0
"""How long a runner is kept without work."""
CONFIRM_SECONDS = 20.0
"""How long a runner has to answer after a cancel or a timeout."""


@dataclass
class RunningAttempt:
    """An attempt that this worker has started, and whose outcome it does not have yet."""

    attempt: Attempt
    request: Request
    home: Home
    """The home as its runner sees it. With a shared store, that is a folder of the attempt's own."""
    has_lease: Callable[[], bool]
    """Says whether the worker has kept its lease since the claim."""
    owner: str
    frees_place_at: float
    """When, by the monotonic clock, it will have gone on for long enough to give up its place."""
    give_up_at: float = math.inf
    """When its runner is killed, if it has not answered a timeout or a cancel by then."""
    is_cancelled: bool = False
    is_asking: bool = False


def _seconds_to_confirm(request: Request) -> float:
    return CONFIRM_SECONDS + (STORE_WORK_SECONDS if request.definition.repository else 0)


def _outcome_of_spawn_error(error: OSError) -> Outcome:
    return Outcome((ended := spawn_error(error)).reason, ended.detail)


class Executor:
    """A worker's pool of runners, and the attempts that they have.

    It never waits for an attempt. The loop polls its `descriptors` and calls `collect`, and the next sweep stores the
    `outcomes` and `questions` that have gathered.
    """

    def __init__(self, store: Store, home: Home, config: Callable[[], Config], me: Worker) -> None:
        self._store = store
        self._home = home
        self._me = me
        self._config = config
        self._sandbox = config().sandbox.use
        self._runners: dict[int, Runner] = {}
        """The idle and the busy runners, by descriptor."""
        self._idle: list[Runner] = []
        self._busy: dict[Runner, RunningAttempt] = {}
        self._leaving: list[Runner] = []
        self._not_before = 0.0
        self.outcomes: dict[Attempt, Outcome] = {}
        """The outcomes of attempts that have finished and are not yet settled."""
        self.questions: dict[Attempt, OwnerQuestion] = {}
        """The questions that have been asked and are not yet recorded."""

    @property
    def has_reports(self) -> bool:
        """Whether there are outcomes or questions to store."""
        return bool(self.outcomes or self.questions)

    def clear_reports(self) -> None:
        """Forget the outcomes and questions, once the transaction that stored them has committed."""
        self.outcomes.clear()
        self.questions.clear()

    @property
    def free_places(self) -> int:
        """How many more runs the worker can take now."""
        working, now = self._list_active(), time.monotonic()
        places_used = sum(running.frees_place_at > now for running in working)
        return max(0, min(self._me.places - places_used, self._me.most_runs - len(working)))

    @property
    def runs_by_owner(self) -> Counter[str]:
        """How many active runs each owner has here."""
        return Counter(running.owner for running in self._list_active())

    def seconds_to_free_place(self) -> float:
        """Return the seconds until the next run has gone on for long enough to give up its place."""
        now = time.monotonic()
        return min(
            (running.frees_place_at - now for running in self._list_active() if running.frees_place_at > now),
            default=math.inf,
        )

    def _list_active(self) -> list[RunningAttempt]:
        """Return the attempts that are not waiting for a person's answer. Another thread may call this."""
        return [running for running in list(self._busy.values()) if not running.is_asking]

    @property
    def held(self) -> list[Attempt]:
        """The attempts that this worker has started and not yet settled."""
        return [*(running.attempt for running in self._busy.values()), *self.outcomes]

    @property
    def descriptors(self) -> Collection[int]:
        """The descriptors that turn readable when they have something for `collect`."""
        return self._runners

    def prepare_for_claims(self, tx: Transaction, claimed: Collection[Run]) -> None:
        """Let a subclass read what it needs about these runs, in the transaction that claims them."""

    def delay_starts(self, seconds: float) -> None:
        """Have the attempts that are started next get ready at once, and begin their work only after this long."""
        self._not_before = time.monotonic() + seconds

    def start(self, claim: Claim, has_lease: Callable[[], bool]) -> None:
        """Decrypt a claim's secrets and send its attempt to a runner. A failure to do so becomes its outcome.

        `has_lease` is asked at the last moment whether the worker has kept its lease since the claim.
        """
        attempt = claim.attempt
        try:
            request = resolve_secrets(claim.request, claim.sealed, self._home, self._config)
        except AttemptEnded as ended:
            self.outcomes[attempt] = Outcome(ended.reason, ended.detail)
        except OSError as error:
            self.outcomes[attempt] = _outcome_of_spawn_error(error)
        else:
            frees_place_at = time.monotonic() + LONG_RUN_SECONDS if self._me.ceiling else math.inf
            self._launch(RunningAttempt(attempt, request, self._home, has_lease, claim.run.owner, frees_place_at))

    def _launch(self, running: RunningAttempt) -> None:
        """Get an attempt under way. A subclass may first fetch its files."""
        self._send_to_runner(running)

    def _send_to_runner(self, running: RunningAttempt) -> bool:
        """Send an attempt to a runner. If that cannot be done, give it an outcome and return False."""
        if not running.has_lease():  # another worker may have settled it already
            self.outcomes[running.attempt] = Outcome(Reason.WORKER_LOST)
            return False
        try:
            runner = self._idle.pop() if self._idle else self._new_runner(None)
        except OSError as error:
            self.outcomes[running.attempt] = _outcome_of_spawn_error(error)
            return False
        if timeout := running.request.definition.timeout:
            running.give_up_at = time.monotonic() + timeout.total_seconds() + _seconds_to_confirm(running.request)
        self._busy[runner] = running
        runner.send(Job(running.request, running.home, self._sandbox, self._not_before))
        return True

    def _report_outcome(self, running: RunningAttempt, outcome: Outcome) -> None:
        """Put a finished attempt up for settling. A subclass may first store its files."""
        self.outcomes[running.attempt] = outcome

    def _clean_up_after(self, running: RunningAttempt, reason: Reason) -> Outcome:
        """Clean up after an attempt whose runner has died or been killed, and return its outcome."""
        return clean_up_unless_settled(self._store, running.home, running.attempt, reason)

    def relay_orders(self, by_lease: Mapping[str, AttemptOrders]) -> None:
        """Pass cancels and answers on to the runners."""
        for runner, running in self._busy.items():
            if not (orders := by_lease.get(running.attempt.lease)) or running.is_cancelled:
                continue
            if orders.is_cancelled:
                running.is_cancelled = True
                running.give_up_at = min(running.give_up_at, time.monotonic() + _seconds_to_confirm(running.request))
                runner.send(None)
            elif running.is_asking and orders.answer is not None:
                running.is_asking = False
                runner.send(orders.answer)

    def collect(self, descriptor: int) -> None:
        """Take in what the runner at this descriptor has to say: a question, an outcome, or that it has died."""
        runner = self._runners[descriptor]
        if isinstance(outcome := runner.receive(), OwnerQuestion):
            self._busy[runner].is_asking = True
            self.questions[self._busy[runner].attempt] = outcome
            return
        if isinstance(outcome, ScriptQuery):
            asking = self._busy[runner]
            runner.send(answer_script_query(self._store, asking.attempt, asking.request, outcome))
            return
        if isinstance(outcome, Connection):
            asking = self._busy[runner]
            serve_logins(
                outcome, StoredLogins(self._store, asking.owner), [each.name for each in asking.request.servers]
            )
            return
        if (running := self._busy.pop(runner, None)) is None:
            self._idle.remove(runner)
        else:
            self._report_outcome(running, outcome or self._clean_up_after(running, Reason.WORKER_LOST))
        # A runner that has held a secret, or a process that would not die, is not used again.
        is_reusable = outcome and outcome is not NEVER_STARTED and outcome.reason is not Reason.CANCEL_UNCONFIRMED
        if running and is_reusable and not running.request.may_need_secrets:
            self._idle.append(runner)
        else:
            self._dismiss(runner)

    def warm_runners(self, wanted: int, is_confined: Callable[[], bool]) -> None:
        """Have runners ready for slots that are about to come due, each testing its sandbox if need be."""
        for runner in self._idle[-wanted:]:
            runner.idle_since = time.monotonic()
        missing = min(wanted, self.free_places) - len(self._idle)
        sandbox = self._sandbox if missing > 0 and is_confined() else None
        try:
            for _ in range(missing):
                self._idle.insert(0, self._new_runner(sandbox))
        except OSError:
            return  # `start` tries again, and reports it on the run

    def adopt_runner(self, runner: Runner) -> None:
        """Take on an idle runner that was started for this worker."""
        self._runners[runner.fileno()] = runner
        self._idle.append(runner)

    def reap_runners(self) -> None:
        """Kill the runners that have not answered in time, and dismiss those that have long been idle."""
        now = time.monotonic()
        for runner in [runner for runner, running in self._busy.items() if now > running.give_up_at]:
            running = self._busy.pop(runner)
            runner.kill()
            self._report_outcome(running, self._clean_up_after(running, Reason.CANCEL_UNCONFIRMED))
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
