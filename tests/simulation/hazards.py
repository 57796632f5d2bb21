"""Schedulers that come and go, and what befalls them, their clock and their disk."""

from bisect import bisect_right
from contextlib import contextmanager
from copy import copy
from functools import partial

from remit.model.worker import LEASE_SECONDS, Role
from remit.scheduler.loop import Loop
from tests.simulation.calendars import HOUR, MARGIN, PATTERNS, slots_of
from tests.simulation.machine import SECOND

_MOST_SERVERS = 3


class Hazards:
    """A method returns False if it finds nothing to act on."""

    def __init__(self, sim):
        self._sim, self._machine, self._dice = sim, sim.machine, sim.dice("hazards")
        self._set_back_by = 0

    @contextmanager
    def working_as(self, role):
        process, store = self._machine.process, copy(self._sim.store)
        store.close = lambda: None  # all processes share its connections
        with Loop(store, self._sim.home, self._sim.config, role, is_outdated=lambda: process.is_outdated) as loop:
            process.loop = loop
            yield loop

    def servers(self):
        return [each for each in self._machine.processes if each.is_alive and each.name.startswith("serve")]

    def servers_at_work(self):
        return [each for each in self.servers() if each.loop and not (each.is_frozen or each.is_leaving)]

    def serve(self):
        return len(self.servers()) < _MOST_SERVERS and self._launch(Role.SERVE)

    def tick(self):
        return self._launch(Role.TICK)

    def stop(self):
        if not (process := self._worker()):
            return False
        if self._dice.random() < 0.5:
            self._sim.inject("SIGTERM", process)
            process.loop.drain()
        else:
            self._sim.inject("Ctrl-C", process)
            process.loop.abort(process.person)
        process.is_leaving = True
        return True

    def restart(self):
        return self._hand_over("restart")

    def upgrade(self):
        return self._hand_over(self._dice.choice(("upgrade", "upgrade with a migration")))

    def _hand_over(self, kind):
        """In the order of `remit.server.handover`. It is no trouble to the old server, whose runs must end honestly."""
        if not (old := self._worker(among=self.servers_at_work())):
            return False
        self._sim.inject(f"{kind}, of {old.name}")
        old.is_leaving, old.is_outdated = True, kind != "restart"

        def ask_for_store():
            if "migration" in kind and old.is_alive:
                old.loop.leave_store()
                self._machine.wait(30, lambda: old.loop.has_left_store.is_set() or not old.is_alive)

        def stand_down():
            if old.is_alive:
                old.loop.leave_store() if old.is_outdated else old.loop.drain()

        return self._launch(Role.SERVE, ask_for_store, stand_down)

    def replace_store(self):
        """By a copy of itself, so that the oracle's account of it goes on."""
        if not (opened := [each for each in self._machine.processes if each.is_alive]):
            return False
        self._sim.inject("store replaced")
        for process in opened:
            process.is_troubled = process.is_leaving = True
            process.lost_store_at = process.lost_store_at or self._machine.uptime
        return self._launch(Role.SERVE)

    def crash(self):
        if not (process := self._worker()):
            return False
        self._sim.inject("kill -9", process)
        self._machine.end(process)
        return True

    def freeze(self):
        if any(each.is_frozen and each.is_alive for each in self._machine.processes) or not (process := self._worker()):
            return False
        self._sim.inject("freeze", process)
        self.hold(process)
        return True

    def hold(self, process):
        """Mostly until just after it has lost its lease, so that it wakes amid what follows from that."""
        process.is_frozen, seconds = True, 3
        if process.loop and self._dice.random() < 0.8:
            seconds = LEASE_SECONDS + self._dice.choice((1, 4, 6, 6, 8))
            self._sim.later(0.1, partial(self._leap, int(LEASE_SECONDS)))
        self._sim.later(seconds, partial(self.thaw, process))

    def thaw(self, process):
        if process.is_frozen:
            process.is_frozen = False
            self._sim.note(f"{process.name} thaws")

    def stall(self):
        """The whole machine, so that every process is late."""
        self._sim.inject(f"stall, for {(seconds := self._dice.choice((6, 15, 45, 130)))} s")
        self._leap(seconds)
        return True

    def _leap(self, seconds):
        for thread in self._machine.runnable():
            thread.process.is_troubled = True
        self._machine.pass_time(seconds * SECOND)

    def fill_disk(self):
        self._sim.inject("full disk")
        self._sim.disk_is_full = True
        self._sim.later(self._dice.choice((4, 12)), partial(setattr, self._sim, "disk_is_full", False))
        return True

    def lose_provider(self):
        return self._outage("provider")

    def lose_channels(self):
        return self._outage("channels")

    def _outage(self, what):
        if what in (outages := self._sim.outages):
            return False
        self._sim.inject(f"no way to the {what}, for {(seconds := self._dice.choice((8, 30, 90)))} s")
        outages.add(what)
        self._sim.later(seconds, partial(outages.discard, what))
        return True

    def mistype_config(self):
        """Nothing may come of it, as the config from before still holds."""
        self._sim.inject("typo in the config")
        self._sim.write_config(typo=self._dice.choice(("[providers", "scheduler.wokers = 2")))
        self._sim.later(self._dice.choice((4, 30)), self._sim.write_config)
        return True

    def wait(self):
        """Nobody does anything for a while."""
        self._sim.run_for(self._dice.choice(self._sim.theme.waits))
        return True

    def jump_ahead(self):
        sim, now = self._sim, self._machine.wall
        spans = [self._dice.choice((7 * SECOND, 90 * SECOND, HOUR // 2, 2 * HOUR, 7 * HOUR, 25 * HOUR))]
        spans += [self._set_back_by] * 2 * bool(self._set_back_by)  # which puts it right
        for task in sim.oracle.expected_state.existing():
            if (schedule := task.keys.get("schedule")) in PATTERNS:
                slots = slots_of(schedule, sim.clock_change)
                spans.append(slots[bisect_right(slots, now + 2 * SECOND)] - 2 * SECOND - now)
        self._set_back_by = 0
        return self._set_clock("clock jumps ahead", self._dice.choice(spans))

    def jump_back(self):
        spans, now = [self._dice.choice((2, 8, 17, 40, 3600, 90_000)) * SECOND], self._machine.wall
        ran = [
            run.due_at for run in self._sim.oracle.records.runs.values() if run.trigger == "schedule" and run.attempts
        ]
        spans += [now - slot + 6 * SECOND for slot in ran[:1] + ran[-1:] if slot < now]  # to meet it again
        self._set_back_by += (span := self._dice.choice(spans))
        return self._set_clock("clock jumps back", -span)

    def _set_clock(self, fault, span):
        if abs(self._machine.wall + span - self._sim.clock_change.change) > MARGIN:
            return False
        self._sim.inject(f"{fault}, by {abs(span) / SECOND:.0f} s")
        if span < 0:
            self._sim.oracle.clock_goes_back()
        self._machine.wall += span
        return True

    def _launch(self, role, before=lambda: None, once_serving=lambda: None):
        def program():
            before()
            with self.working_as(role) as loop:
                once_serving()
                loop.run(lambda _: None)

        self._sim.note(f"{self._machine.launch(role.value, 'operator', program).name} is started")
        return True

    def _worker(self, among=None):
        """Mostly one with work in hand."""
        among = self._machine.processes if among is None else among
        workers = [each for each in among if each.is_alive and each.loop and not each.is_frozen]
        weights = [20 if each.loop.running else 1 for each in workers]
        return self._dice.choices(workers, weights)[0] if workers else None
