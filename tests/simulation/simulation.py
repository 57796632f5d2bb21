"""One seed: a few tasks, random commands and faults, and then a quiet time in which everything must settle."""

import logging
import traceback
from collections import Counter
from contextlib import ExitStack
from random import Random

from pytest import MonkeyPatch

from remit.config import Config
from remit.runfiles.locks import folder_lock
from tests.simulation import channels, os_fakes
from tests.simulation.calendars import SEASONS
from tests.simulation.commits import FaultyBackend
from tests.simulation.definitions import POOL, POOL_SIZE
from tests.simulation.engines import Engines
from tests.simulation.hazards import Hazards
from tests.simulation.machine import SECOND, Machine
from tests.simulation.oracle import Oracle
from tests.simulation.oracle.verdicts import Broken, require
from tests.simulation.people import People
from tests.simulation.shared_home import shared_home
from tests.simulation.themes import ACTIONS, FEATURES, theme_of

ACTIONS_PER_SEED = 8
_STEPS_TO_SETTLE = 1500


class Failure(AssertionError):
    """A seed that broke a promise, with the trace that led there."""

    def __init__(self, seed, actions, promise, verdict, trace):
        replay = f"To replay it: python -m tests.simulation {seed} 1 --actions {actions}"
        super().__init__("\n".join([*trace, "", f"Seed {seed} ({theme_of(seed).name}): {verdict}", replay]))
        self.promise, self.verdict = promise, verdict


def simulate(seed, actions=ACTIONS_PER_SEED):
    """The simulation once it is over, with its `trace` and `counts`. Raises Failure."""
    with ExitStack() as stack:
        sim = Simulation(seed, stack)
        try:
            sim.set_up()
            sim.run_actions(actions)
            sim.run_until_settled()
        except Broken as broken:
            raise Failure(seed, actions, broken.promise, str(broken), sim.trace) from None
        except Exception as error:
            raise Failure(seed, actions, None, f"An error: {error!r}", [*sim.trace, traceback.format_exc()]) from error
    return sim


class Simulation:
    """The run of one seed. It holds the machine, the actors and the oracle."""

    def __init__(self, seed, stack):
        self.seed, self.theme = seed, theme_of(seed)
        self.trace, self.counts = [], Counter()
        self.injects_faults = self.disk_is_full = False
        self.outages, self.committed = set(), None
        self._dice, self._features = self.dice("steps"), FEATURES | self.theme.features
        self._planned, self._last = [], None
        self.clock_change = self._dice.choice(SEASONS)
        lead = self._dice.choice((0, 0, 1800, 3600, -1800)) + self._dice.randrange(3, 25)
        self.machine = Machine(self.clock_change.change - lead * SECOND, self.note)
        (here := shared_home()).clear_for(self.machine.now)
        self.home, self.store = here.home, here.store
        self.store.backend = FaultyBackend(self, here.backend)
        self._configure()
        if not self.theme.runs_kept:  # as a backup does, which spares the seed the cost of retention
            stack.enter_context(folder_lock(self.home.root / "runs"))
        self.oracle = Oracle(self, here.connection)
        self.engines, self.channels = Engines(self), channels.Channels(self)
        self.people, self.hazards = People(self), Hazards(self)
        os_fakes.install(patch := stack.enter_context(MonkeyPatch.context()), self)
        patch.setattr(logging.Logger, "handle", lambda _, record: self.oracle.logged(record))
        stack.callback(self.machine.switch_off)

    def _configure(self):
        self.places, self.long_runs_give_way = self._dice.choice(self.theme.places), self._dice.random() < 0.5
        self.write_config()
        self.config = Config.load(self.home)

    def write_config(self, typo=""):
        self.home.config.write_text(
            f"scheduler.workers = {self.places}\n"
            f"pools.{POOL} = {POOL_SIZE}\n"
            f"retention = {{runs = {self.theme.runs_kept or 1}, age = '1d'}}\n"
            "providers.local.url = 'https://model.invalid'\n"
            + "".join(f"channels.{name}.webhook = 'https://{name}.invalid'\n" for name in channels.NAMES)
            + typo
        )

    def dice(self, purpose):
        return Random(f"{self.seed} {purpose}")

    def chance_of_feature(self, name):
        return self._dice.random() < self._features[name]

    def note(self, text):
        if not self.machine.is_off:
            self.trace.append(f"{self.machine.now().isoformat(' ', 'milliseconds')[5:23]}  {text}")

    def count(self, name):
        self.counts[name] += 1

    def inject(self, fault, process=None):
        self.count(f"fault: {fault.partition(',')[0]}")
        self.note(f"! {fault}: {process.name}" if process else f"! {fault}")
        self.oracle.fault_came()
        if process:
            process.is_troubled = True

    def later(self, seconds, act):
        self._planned.append((self.machine.uptime + seconds * SECOND, act))

    def set_up(self):
        wanted = self._dice.choice((2, 3, 3, 4))
        for tried in range(20):  # some definitions are invalid, and are refused
            if tried >= wanted and self.oracle.expected_state.existing():
                break
            self.people.add()
            self._run_until("a task is added", lambda: not self.machine.threads)
        require(None, self.oracle.expected_state.existing(), "no task was accepted.")
        self.people.approve(self.oracle.expected_state.existing())
        self._run_until("the tasks are approved", lambda: not self.machine.threads)

    def run_actions(self, actions):
        self.injects_faults, weights = True, ACTIONS | self.theme.actions
        for _ in range(self.theme.servers):
            self.hazards.serve()
        for name in self.theme.opening:
            self._act(name)
            self._step()
            self._run_until("all is quiet", lambda: not self.machine.runnable())
        for _ in range(actions - len(self.theme.opening)):
            at_work = [each for each in self.hazards.servers() if not each.is_frozen]
            if not at_work and self._dice.random() < 0.7:
                self.hazards.serve()
            while not self._act(*self._dice.choices(list(weights), list(weights.values()))):
                pass
            for _ in range(self._dice.choice((0, 2, 5, 10, 15, 25))):
                self._step()

    def _act(self, name):
        return (getattr(self.people, name, None) or getattr(self.hazards, name))()

    def run_until_settled(self):
        """Nothing is paused or put off until the open runs have ended by themselves, lest that hide one."""
        self.note("the random actions are over")
        self.injects_faults = self.disk_is_full = False
        self._planned.clear()
        self.outages.clear()
        for process in self.machine.processes:
            self.hazards.thaw(process)
        left = set(self.oracle.live_runs())
        self._settle("the open runs have ended", lambda: left.isdisjoint(self.oracle.live_runs()))
        self._settle("every task is planned for its next slot", self.oracle.is_planned)
        for task in self.oracle.scheduled():
            self.people.pause(task)
        self._settle("no run is live", lambda: not self.oracle.live_runs())
        self._settle("every message is sent", self._is_all_sent)
        self.oracle.check_at_rest()

    def _is_all_sent(self):
        is_sending = any(each.name == "delivery" for each in self.machine.threads)
        if not is_sending and (next_try := self.oracle.next_try()):
            self.machine.wall = max(self.machine.wall, next_try)
        return not (self.oracle.live_runs() or self.oracle.pending_deliveries())

    def _settle(self, what, is_done):
        def is_settled():
            if all(each.is_leaving for each in self.hazards.servers()):
                self.hazards.serve()
            self.engines.hurry(but=self.oracle.expected_state.cancelled)
            return not self.machine.runnable() and is_done()

        self._run_until(what, is_settled)

    def run_for(self, seconds):
        until = self.machine.uptime + seconds * SECOND
        self._run_until("time passes", lambda: self.machine.uptime >= until)

    def _run_until(self, what, is_done):
        for _ in range(_STEPS_TO_SETTLE):
            if is_done():
                return
            self._step()
        raise Broken(None, f"it never came about that {what}.")

    def _step(self):
        """One thread runs until it commits or waits. Only if none can does time pass."""
        machine = self.machine
        self.count("steps")
        if not machine.runnable():
            soonest = min(machine.next_waking(), self.engines.next_end(), *(at for at, _ in self._planned))
            self.oracle.check_idle(span := int(max(0, min(soonest - machine.uptime, 5 * SECOND))))
            machine.pass_time(span)
        for entry in [each for each in self._planned if each[0] <= machine.uptime]:
            self._planned.remove(entry)
            entry[1]()
        self.engines.end_what_is_due()
        if threads := machine.runnable():
            if self._last not in threads or self._dice.random() < 0.4:
                self._last = self._dice.choice(threads)
            machine.resume(self._last)
        committed, self.committed = self.committed, None
        self.oracle.check_step(committed)
        machine.pass_time(self._dice.choice((0, 0, 1000)))
