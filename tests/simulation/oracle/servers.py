"""Promise 3, as servers come and go: one at work fires what is due, and one whose store was replaced ends."""

from collections import Counter

from tests.simulation.machine import SECOND
from tests.simulation.oracle.verdicts import require

_TO_NOTICE = 6 * SECOND
"""Longer than a server sleeps."""


class Servers:
    """Checks that live servers fire what is due, and that none writes to a replaced store."""

    def __init__(self, oracle, sim):
        self._sim, self._records = sim, oracle.records
        self._overdue, self._lingered = Counter(), Counter()
        """By task and by process, since the last fault."""

    def forget_waits(self):
        self._overdue.clear()
        self._lingered.clear()

    def check_commit(self, _now, thread):
        require(3, not thread.process.lost_store_at, f"{thread.process.name} wrote to a store that was replaced.")

    def check_idle(self, span):
        machine, tasks = self._sim.machine, self._records.tasks.values()
        due = [each for each in tasks if each.next_run_at and each.next_run_at <= machine.wall]
        due = due if self._sim.hazards.servers_at_work() else []
        self._overdue = Counter({task.name: self._overdue[task.name] + span for task in due})
        for name, overdue in self._overdue.items():
            require(3, overdue <= _TO_NOTICE, f"a slot of {name} is not fired, though a server is at work.")
        stale = [each for each in machine.processes if each.is_alive and each.lost_store_at and not each.is_frozen]
        # One that has left the store to a newer Remit starts nothing, and may finish its runs.
        stale = [each for each in stale if not (each.loop and each.loop.has_left_store.is_set())]
        self._lingered = Counter({each.name: self._lingered[each.name] + span for each in stale})
        for name, lingered in self._lingered.items():
            require(3, lingered <= _TO_NOTICE, f"{name} goes on, though its store was replaced.")
