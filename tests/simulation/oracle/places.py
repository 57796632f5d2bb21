"""Promise 3, when runs crowd the places: a ready run gets a free one, and one that gets none says so."""

import json
from collections import Counter

from tests.simulation.machine import SECOND
from tests.simulation.oracle.verdicts import require

_LONG_RUN = 10 * SECOND
_TO_START = 6 * SECOND
"""Longer than a server sleeps."""
_TO_ALERT = 60 * SECOND + 2 * _TO_START


class Places:
    """Checks that no ready run waits while there is room for it."""

    def __init__(self, oracle, sim):
        self._sim, self._records, self._expected_state = sim, oracle.records, oracle.expected_state
        self._waited, self._passed_over = Counter(), Counter()
        """By run: for how long it has been ready, and for how long a place has been free, since the last fault."""

    def forget_waits(self):
        self._waited.clear()
        self._passed_over.clear()

    def check_idle(self, span):
        sim = self._sim
        servers = sim.hazards.servers_at_work()
        ready = self._ready() if servers and not sim.disk_is_full else []
        has_room = ready and any(self._free_places(each) > 0 for each in servers)
        self._waited = Counter({run.id: self._waited[run.id] + span for run in ready})
        self._passed_over = Counter({run.id: self._passed_over[run.id] + span for run in ready if has_room})
        for run in ready:
            name = run.id[:6]
            require(3, self._passed_over[run.id] <= _TO_START, f"{name} waits, though a place is free.")
            if self._waited[run.id] - span > _TO_ALERT:
                sim.count("idle moments with a run a minute late")
                incident = json.loads(self._records.tasks[run.task_id].incident or "{}")
                require(3, incident.get("alerted"), f"{name} is over a minute late, and nobody has been told.")

    def check_commit(self, _now, thread):
        runs, sim = self._records.runs, self._sim
        in_hand = sum(work.runner.process is thread.process for work in sim.engines.going)
        if self._records.attempts.added and in_hand >= sim.places:
            sim.count("places given up by long or waiting runs")
        for run in self._records.ended_runs():
            if run.reason == "overlap" and run.trigger == "schedule":
                others = [each for each in runs.values() if each.task_id == run.task_id and each is not run]
                ahead = [each for each in others if not (runs.before(each.pk) or each).finished_at]
                ahead += [before for each in ahead if (before := runs.before(each.pk))]
                # A child can be fired, stand before this slot, and be turned away, all in one commit.
                ahead += [each for each in others if each in runs.added and each.trigger == "chain"]
                has_cause = any(each.attempts or each.status == "waiting" or not each.slot for each in ahead)
                require(3, has_cause, f"{run.id[:6]} is called an overlap, behind a slot that never started.")

    def _ready(self):
        """The queued runs that no guard could be holding."""
        live = [run for run in self._records.runs.values() if not run.finished_at]
        of_task, now = Counter(run.task_id for run in live), self._sim.machine.wall
        return [
            run
            for run in live
            if run.status == "queued" and not run.reserved_for and max(run.start_at or 0, run.created_at) <= now
            if of_task[run.task_id] == 1 and "pool" not in self._expected_state.tasks[run.task_id].keys
        ]

    def _free_places(self, server):
        sim = self._sim
        working = [work for work in sim.engines.going if work.runner.process is server and not work.is_asking]
        if sim.long_runs_give_way:
            working = [work for work in working if sim.machine.uptime - work.began_at < _LONG_RUN]
        return sim.places - len(working)
