"""The real SQLite, with a fault at any commit. Other processes get their turn before and after each."""

from contextlib import contextmanager, suppress

from greenlet import getcurrent

from remit.store import StoreUnavailable

FAILS, SEEMS_TO_FAIL = "commit fails", "commit seems to fail"
CRASH_BEFORE, CRASH_AFTER, FREEZE_AFTER = "crash before a commit", "crash after a commit", "freeze after a commit"
FAULTS = (FAILS, SEEMS_TO_FAIL, CRASH_BEFORE, CRASH_AFTER, FREEZE_AFTER)


class _RolledBack(Exception):
    """Raised inside a transaction to roll it back."""


class FaultyBackend:
    """Wraps the store's backend, to inject faults and switch processes around each commit."""

    def __init__(self, sim, real):
        self._sim, self._real, self._dice = sim, real, sim.dice("commits")

    def __getattr__(self, name):
        return getattr(self._real, name)

    @contextmanager
    def begin(self, mode):
        sim, machine = self._sim, self._sim.machine
        if mode == "read":
            with self._real.begin(mode) as begun:
                yield begun
            return
        machine.wait()
        with suppress(_RolledBack), self._real.begin(mode) as begun:
            driver = begun[0].connection.dbapi_connection
            before = driver.total_changes
            yield begun
            fault = self._fault(rows := driver.total_changes - before)
            if fault in (FAILS, CRASH_BEFORE):
                raise _RolledBack
        if fault not in (FAILS, CRASH_BEFORE):
            sim.committed = getcurrent(), rows
        if fault:
            sim.inject(fault, process := machine.process)
            if fault in (CRASH_BEFORE, CRASH_AFTER):
                machine.end(process)
            elif fault == FREEZE_AFTER:
                sim.hazards.hold(process)
        machine.wait()
        if fault in (FAILS, SEEMS_TO_FAIL):
            raise StoreUnavailable("The store cannot be used just now: disk I/O error.")

    def _fault(self, rows):
        """A commit that holds no more than a heartbeat has less to teach."""
        chance = self._sim.theme.faults * (1 if rows > 1 else 0.2)
        return self._dice.choice(FAULTS) if self._sim.injects_faults and self._dice.random() < chance else None
