"""Promises 1 and 2. A start is judged as of the commit that claims it, and an engine must be given just that."""

from typing import NamedTuple

from tests.simulation.calendars import DAY
from tests.simulation.definitions import POOL_SIZE
from tests.simulation.machine import micros
from tests.simulation.oracle.verdicts import require


class Claim(NamedTuple):
    """What held for a task at the commit that claimed one of its attempts."""

    task: object
    keys: dict
    offer: object
    at: int
    process: object


class Starts:
    """Checks that each attempt was allowed to start, and was given what had been approved."""

    def __init__(self, oracle):
        self._oracle, self._records, self._expected_state = oracle, oracle.records, oracle.expected_state

    def check_commit(self, now, thread):
        for attempt in self._records.attempts.added:
            run = self._records.runs[attempt.run_id]
            task, name = self._expected_state.tasks[run.task_id], f"{run.id[:6]}#{attempt.number}"
            self._check_authority(task, run, name, now)
            self._oracle.claims[attempt.pk] = Claim(task, task.keys, task.offer, now, thread.process)
            self._check_room(task, name)
            self._check_allowance(task, attempt, name, now)

    def _check_authority(self, task, run, name, now):
        offer, expected_state = task.offer, self._expected_state
        require(1, offer and not task.is_deleted, f"{name} was claimed, and {task.name} has no grant.")
        revisions = {run.revision, offer.task.revision.number, len(task.revisions)}
        require(1, len(revisions) == 1, f"{name} was claimed under the grant for another revision.")
        require(1, not offer.expires_at or now < micros(offer.expires_at), f"{name} was claimed on an expired grant.")
        require(1, not expected_state.is_halted, f"{name} was claimed during a halt.")
        require(1, run.id not in expected_state.cancelled, f"{name} was claimed after its run was called off.")
        is_triggered = task.was_enabled and not task.is_paused
        require(1, is_triggered or run.trigger in ("manual", "recovery"), f"{name} was claimed for a stopped task.")
        require(
            1, "approval" not in task.keys or run.id in expected_state.allowed, f"{name} was claimed with nobody's yes."
        )

    def _check_room(self, task, name):
        going = [claim for each in self._records.open_attempts() if (claim := self._oracle.claims.get(each.pk))]
        own = sum(claim.task is task for claim in going)
        require(1, own <= task.keys.get("concurrency", 1), f"{name} makes {own} runs of {task.name} at once.")
        pooled = sum("pool" in claim.keys for claim in going)
        require(1, "pool" not in task.keys or pooled <= POOL_SIZE, f"{name} was claimed in a full pool.")

    def _check_allowance(self, task, attempt, name, now):
        """By what the engines have reported, which is the least that Remit must count."""
        recent = [
            self._oracle.work.get(key)
            for key, claim in self._oracle.claims.items()
            if claim.task is task and now - DAY < claim.at <= now and claim.keys.keys() & {"daily_cap", "prompt"}
        ]
        outcomes = [(work.request.run_id, work.outcome) for work in recent if work and work.outcome]
        starts = sum(outcome.reason != "nothing-to-do" for _, outcome in outcomes)
        require(1, starts < task.keys.get("daily_cap", 100), f"{name} was claimed past its daily cap.")
        if budget := task.keys.get("budget"):
            settled = [work for work in recent if work and work.outcome and work.is_settled_as_reported]
            spent = sum(work.outcome.usage.cost for work in settled if work.request.run_id != attempt.run_id)
            own = [work for work in self._oracle.work.values() if work.request.run_id == attempt.run_id]
            left = budget["run"] - sum(work.outcome.usage.cost for work in own if work.outcome)
            require(1, spent + left <= budget["day"], f"{name} was claimed past its budget for the day.")

    def check_start(self, work, key, event):
        request, claim = work.request, self._oracle.claims.get(key)
        require(1, claim, f"{work.name} was started before any commit had claimed it.")
        require(1, claim.process is work.runner.process, f"{work.name} was started by one that had not claimed it.")
        attempt = self._records.attempts.get(key)
        require(1, attempt and not attempt.ended_at, f"{work.name} was started after it had been settled.")
        given, keys = request.definition.to_json(), claim.keys
        is_as_written = all(given.get(name) == keys.get(name) for name in ("shell", "prompt", "workspace", "timeout"))
        is_as_shown = (request.definition, request.authority) == (claim.offer.task.definition, claim.offer.authority)
        require(2, is_as_written and is_as_shown, f"{work.name} was given other than what was approved.")
        require(2, not request.secrets, f"{work.name} was given secrets that it has no grant for.")
        require(2, event == self._expected_state.events.get(request.run_id), f"{work.name} was not given its event.")
