"""Runners that execute nothing, and keep a true record of what they were given and what became of it."""

import math
from dataclasses import dataclass
from datetime import timedelta

from remit.model.outcome import NextStart, Outcome, Reason, Refusal, Usage
from remit.runner.job import Job, OwnerQuestion
from remit.scheduler.worker_mark import WORKER_MARK
from tests.simulation.machine import SECOND

_FIRST_DESCRIPTOR = 1_000_000
_ENDINGS = {
    "succeeds": 10,
    "fails": 6,
    "times out": 1,
    "is unavailable": 1,
    "finds nothing to do": 1,
    "cannot start": 0.5,
    "is cut off by a full disk": 0.5,
    "is refused": 0.7,
    "loses its runner": 1.5,
    "hangs": 0.4,
    "asks": 0.7,
}
_REASONS = {
    "succeeds": None,
    "fails": Reason.EXIT_CODE,
    "times out": Reason.TIMEOUT,
    "is unavailable": Reason.UNAVAILABLE,
    "finds nothing to do": Reason.NOTHING_TO_DO,
    "cannot start": Reason.SECRET_MISSING,
    "is cut off by a full disk": Reason.DISK_FULL,
    "is refused": Reason.PERMISSION,
    "goes unanswered": Reason.QUESTION_UNANSWERED,
    "is cancelled": Reason.REQUESTED,
    "is killed": Reason.EXIT_CODE,
}


@dataclass
class Work:
    """One simulated attempt: its request, how and when it is to end, and what was reported."""

    request: object
    runner: object
    ending: str
    began_at: int
    ends_at: float
    outcome: Outcome | None = None
    """What its runner reported."""
    is_cut_off: bool = False
    is_settled_as_reported: bool = False

    @property
    def is_asking(self):
        return self.ending == "goes unanswered"

    @property
    def name(self):
        return f"{self.request.run_id[:6]}#{self.request.attempt}"


class Engines:
    """All simulated runners, and the record of their work."""

    def __init__(self, sim):
        self._sim, self._dice = sim, sim.dice("engines")
        self.runners, self.going = {}, []

    def runner_class(self):
        return type("Runner", (_Runner,), {"engines": self, "machine": self._sim.machine})

    def add(self, runner):
        self.runners[descriptor := _FIRST_DESCRIPTOR + len(self.runners)] = runner
        return descriptor

    def begin(self, runner, request):
        sim, ending, seconds = self._sim, "succeeds", 0
        if sim.injects_faults:
            weights = _ENDINGS | sim.theme.endings
            ending = self._dice.choices(list(weights), list(weights.values()))[0]
            seconds = self._dice.choice(sim.theme.run_seconds)
        if ending == "asks" and not request.definition.is_agent:
            ending = "succeeds"
        if request.definition.is_agent and "provider" in sim.outages:
            ending, seconds = "is unavailable", 0
        elif ending == "asks":
            seconds = min(seconds, 2)
        now = sim.machine.uptime
        work = Work(request, runner, ending, now, math.inf if ending == "hangs" else now + seconds * SECOND)
        self.going.append(work)
        sim.note(f"{runner.process.name} starts {work.name}")
        sim.oracle.started(work)
        return work

    def next_end(self):
        return min((work.ends_at for work in self.going), default=math.inf)

    def end_what_is_due(self):
        for work in [each for each in self.going if each.ends_at <= self._sim.machine.uptime]:
            if work.ending == "loses its runner":
                self._sim.inject("runner dies", work.runner.process)
                work.runner.kill()
            elif work.ending == "asks":
                work.runner.said.append(OwnerQuestion("Shall I?", 15))
                self.steer(work, "goes unanswered", 15)
            else:
                self._report(work)

    def steer(self, work, ending, seconds):
        if work.ending != "hangs":
            work.ending, work.ends_at = ending, self._sim.machine.uptime + seconds * SECOND

    def cancel(self, work):
        self._sim.count("engines told to cancel")
        self.steer(work, "is cancelled", self._dice.choice((0, 0, 1)))

    def hurry(self, but):
        """Those of the runs in `but` end only when Remit tells them to."""
        for work in self.going:
            if work.request.run_id not in but:
                work.ending = "succeeds" if work.ending == "hangs" else work.ending
                self.steer(work, work.ending, 0)
            elif work.ending != "is cancelled":
                work.ends_at = math.inf

    def cut_off(self, work):
        work.is_cut_off, work.runner.work = True, None
        self.going.remove(work)

    def end_marked(self, assignment):
        name, _, value = assignment.partition("=")
        if name == WORKER_MARK:
            for runner in self.runners.values():
                if runner.worker == value:
                    runner.kill()
            return
        # Only the command bears the run's mark. Its runner sees it die by a signal, and reports a failure.
        for work in self.going:
            if work.request.run_id == value:
                work.is_cut_off, work.ending, work.ends_at = True, "is killed", self._sim.machine.uptime

    def _report(self, work):
        reason, summary = _REASONS[work.ending], self._dice.choice(("GO", "stay"))
        is_paid = work.request.definition.is_agent and reason not in (Reason.UNAVAILABLE, Reason.NOTHING_TO_DO)
        usage = Usage(100, 10, self._dice.choice((0.125, 0.25))) if is_paid else Usage()
        refusals = (Refusal("host", "elsewhere.example", "elsewhere.example"),) if reason is Reason.PERMISSION else ()
        seconds = self._sim.dice(f"choice of {work.name}").choice((None, 0, 7, 22, 3600))
        asked = (
            NextStart(timedelta(seconds=seconds)) if work.request.definition.next_run and seconds is not None else None
        )
        work.outcome = Outcome(reason, summary=summary, usage=usage, refusals=refusals, next_start=asked)
        work.runner.said.append(work.outcome)
        work.runner.work = None
        self.going.remove(work)
        self._sim.note(f"{work.name} {work.ending}, saying {summary}")


class _Runner:
    """As `remit.scheduler.runners.Runner`."""

    def __init__(self, worker_id, *_):
        self.worker, self.process = worker_id, self.machine.process
        self.work, self.said, self.is_dead = None, [], False
        self.idle_since = self.machine.monotonic()
        self._descriptor = self.engines.add(self)
        self.process.held.append(self.kill)

    @property
    def is_readable(self):
        return self.is_dead or bool(self.said)

    def fileno(self):
        return self._descriptor

    def send(self, message):
        if isinstance(message, Job) and message.not_before > self.machine.monotonic():
            self.machine.wait(message.not_before - self.machine.monotonic())
        if isinstance(message, Job) and not self.is_dead:
            self.work = self.engines.begin(self, message.request)
        elif self.work and message is None:
            self.engines.cancel(self.work)
        elif self.work and self.work.is_asking:
            self.engines.steer(self.work, "succeeds", 0)

    def receive(self):
        self.idle_since = self.machine.monotonic()
        return self.said.pop(0) if self.said else None

    def kill(self):
        self.is_dead = True
        if self.work:
            self.engines.cut_off(self.work)

    dismiss = kill

    def has_exited(self, wait=0):
        return self.is_dead
