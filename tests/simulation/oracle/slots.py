"""Promise 3. The slots come from the simulation's own calendars."""

from bisect import bisect_left, bisect_right

from tests.simulation.calendars import HOUR, PATTERNS, WAITS, ChosenSlots, slots_of
from tests.simulation.machine import SECOND, instant, micros
from tests.simulation.oracle.verdicts import require

LEAD = 10_000
"""In microseconds."""


class Slots:
    """Checks the slots that Remit fires against those that the calendars expect."""

    def __init__(self, oracle, clock_change, count):
        self._records, self._expected_state, self._clock_change, self._count = (
            oracle.records,
            oracle.expected_state,
            clock_change,
            count,
        )
        self._work, self._owed_after = oracle.work, {}
        """For each enabled task, the time up to which all is accounted for."""
        self._lived_until = 0
        """The clock has been set back from here. A slot before it is not owed again, but must still not run twice."""
        self._recorded, self._ran = set(), {}

    def clock_goes_back(self, now):
        self._lived_until = max(self._lived_until, now)

    def check_commit(self, now, _thread):
        fired = [run for run in self._records.runs.added if run.trigger == "schedule"]
        for task_id, (slots, after) in list(self._owed_after.items()):
            row, own = self._records.tasks[task_id], [run for run in fired if run.task_id == task_id]
            until = min(now, row.next_run_at - 1) if row.next_run_at else now
            self._check_accounts(row.name, slots, own, max(after, self._lived_until), until)
            self._owed_after[task_id] = self._follow_choices(row, slots, now), max(after, until)
            fired = [run for run in fired if run.task_id != task_id]
            if row.state != "enabled":
                del self._owed_after[task_id]
        require(3, not fired, "a slot was fired for a task that is not enabled.")
        for _, row in self._records.tasks.written:
            if row.state == "enabled" and row.id not in self._owed_after:
                slots = slots_of(self._expected_state.tasks[row.id].keys.get("schedule"), self._clock_change)
                ahead = slots[bisect_right(slots, now) : bisect_right(slots, now + LEAD)]
                self._owed_after[row.id] = slots, max([now, *(at for at in ahead if (row.id, at) in self._recorded)])
        for run in self._records.ended_runs():
            is_explained = run.status == "succeeded" or (run.reason and run.message)
            require(3, is_explained, f"{run.id[:6]} is {run.status}, and does not say why.")

    def _follow_choices(self, task, slots, now):
        """Return the slots that are owed from here on, which a run that ended in this commit may have chosen."""
        is_chosen = isinstance(slots, ChosenSlots)
        scheduled = slots.scheduled if is_chosen else slots
        if task.state != "enabled":
            return scheduled
        if chosen := [at for run in self._records.ended_runs() if (at := self._find_choice(run, task))]:
            self._count("starts chosen by a run")
            require(3, task.next_run_at in chosen, f"{task.name} does not wait for the start that its run chose.")
            return ChosenSlots(task.next_run_at, scheduled)
        if is_chosen and task.next_run_at != slots.chosen:
            require(3, slots.chosen <= now or self._lived_until, f"{task.name} has dropped a chosen start.")
            return scheduled
        return slots

    def _find_choice(self, run, task):
        work = self._work.get(f"{run.id}#{run.attempts}")
        if not (
            work
            and work.outcome
            and work.outcome.next_start
            and (run.task_id, run.revision) == (task.id, task.revision)
        ):
            return None
        attempt = self._records.attempts[f"{run.id}#{run.attempts}"]
        is_own_end = run.reason == work.outcome.reason and run.reason in (None, "exit-code", "nothing-to-do")
        if not (
            is_own_end and (before := self._records.runs.before(run.id)) and before.status in ("running", "waiting")
        ):
            return None
        asked = int(work.outcome.next_start.asked.total_seconds())
        return attempt.ended_at + max(WAITS[0], min(asked, WAITS[1])) * SECOND

    def _check_accounts(self, name, slots, runs, after, until):
        """The runs of one commit must stand for each slot that the task has moved past, and for no other."""
        first = reached = bisect_right(slots, after)
        for run in sorted(runs, key=lambda run: run.due_at):
            place, when = bisect_left(slots, run.due_at), f"{instant(run.due_at):%d %H:%M:%S}"
            is_due = run.due_at <= until and place < len(slots) and slots[place] == run.due_at
            require(3, is_due, f"{name} was fired for {when}, which is not a slot that is due.")
            self._recorded.add((run.task_id, run.due_at))
            if abs(run.due_at - self._clock_change.change) <= HOUR and self._is_by_the_clock(run):
                self._count("slots within an hour of a clock change")
            begins = place + 1 - max(1, run.missed_count)
            if self._lived_until:
                if place < first:
                    self._count("slots fired in time lived twice")
                    continue
                begins = max(begins, first)
            require(3, begins >= reached, f"{name}'s run for {when} counts slots that were not owed.")
            require(3, begins == reached, f"{begins - reached} slots of {name} before {when} are unaccounted for.")
            reached = place + 1
        left = bisect_right(slots, until) - reached
        require(3, left <= 0, f"{name} has moved past {left} slots that are unaccounted for.")

    def _is_by_the_clock(self, run):
        return self._expected_state.tasks[run.task_id].keys_for(run).get("schedule") in PATTERNS

    def check_start(self, work, now):
        request = work.request
        is_early = request.trigger == "schedule" and micros(request.due_at) > max(now, self._lived_until + LEAD)
        require(3, not is_early, f"{work.name} started before its slot.")
        if request.trigger in ("schedule", "recovery"):
            slot = request.task_id, micros(request.due_at), request.trigger
            first = self._ran.setdefault(slot, request.run_id)
            require(3, first == request.run_id, f"{work.name} is for the slot that {first[:6]} has run.")

    def is_planned(self, now):
        """Each enabled task waits for its first slot from now that has had no run."""
        for task_id, (slots, _) in self._owed_after.items():
            planned = self._records.tasks[task_id].next_run_at
            if planned and planned < now:
                return False
            passed_over = slots[bisect_right(slots, now) : bisect_left(slots, planned) if planned else None]
            if any((task_id, slot) not in self._recorded for slot in passed_over):
                return False
        return True
