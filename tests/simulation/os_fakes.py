"""Where Remit meets the operating system, and the simulation takes its place. All else is the real code."""

import fcntl
import os
import select
import sys
import threading
import time
from contextlib import contextmanager
from functools import cache, partial
from types import SimpleNamespace

import remit.scheduler.loop
import remit.scheduler.retention.passes  # noqa: F401 (loaded lazily, which would be too late to patch it)
from remit import delivery, worker_wakeup
from remit.config.sections import SchedulerSection
from remit.model.ids import new_id
from remit.model.worker import RUN_CEILING
from remit.runfiles.disk_space import DiskSpace, measure_disk
from remit.runfiles.locks import folder_lock
from remit.runfiles.reserve import draw_on_reserve
from remit.sandbox.choose import choose_sandbox
from remit.sandbox.policy.toolchains import find_toolchains
from remit.sandbox.processes.tree import kill_by_environment
from remit.scheduler.runners import Runner
from remit.store.identity import get_file_identity
from remit.store.transaction import import_collections

_SIMULATED = tuple(
    f"remit.{name}" for name in ("transitions", "control", "operations", "worker_wakeup", "scheduler", "store")
)
_identity_of = cache(get_file_identity)


def install(patch, sim):
    machine, real_fifo = sim.machine, worker_wakeup.WorkerFifo

    def replace(real, simulated):
        for module, name in _uses_of(real):
            patch.setattr(module, name, simulated)

    class SimulatedFifo(real_fifo):
        """A real pipe, which has no reader once its process has died."""

        def __init__(self, *arguments):
            super().__init__(*arguments)
            self._process, self._lose = machine.process, partial(os.close, self.fileno())
            self._process.held.append(self._lose)

        def close(self):
            if self._process.is_alive:
                self._process.held.remove(self._lose)
                super().close()

    @contextmanager
    def lock(folder, *, wait=True):
        with folder_lock(folder, wait=wait) as descriptor:
            held = machine.process.held
            held.append(unlock := partial(fcntl.flock, descriptor, fcntl.LOCK_UN))
            try:
                yield descriptor
            finally:
                if unlock in held:
                    held.remove(unlock)

    clocks = {"monotonic": machine.monotonic, "time": lambda: machine.now().timestamp(), "sleep": machine.wait}
    replace(time, SimpleNamespace(**clocks))
    replace(select, SimpleNamespace(poll=partial(_Poll, sim), POLLIN=select.POLLIN))
    replace(threading, SimpleNamespace(Thread=partial(_Thread, machine), Event=partial(_Event, machine)))
    replace(real_fifo, SimulatedFifo)
    replace(folder_lock, lock)
    replace(get_file_identity, lambda path: None if machine.process.lost_store_at else _identity_of(path))
    for measure in (measure_disk, draw_on_reserve):
        replace(measure, lambda folder: DiskSpace(folder, 0 if sim.disk_is_full else 2, 2, 1))
    replace(Runner, sim.engines.runner_class())
    replace(kill_by_environment, sim.engines.end_marked)
    replace(delivery.send_message, sim.channels.post)
    replace(choose_sandbox, lambda _: SimpleNamespace(check=lambda _: None))
    replace(find_toolchains, lambda *_: ())
    if sim.long_runs_give_way:  # as when `workers` is not set, but with fewer than eight places to fill
        patch.setattr(SchedulerSection, "ceiling", RUN_CEILING)
    patch.setattr(sys.modules[new_id.__module__], "os", SimpleNamespace(urandom=sim.dice("ids").randbytes))


@cache
def _uses_of(real):
    """By identity, so that what is replaced may move from one module to another."""
    import_collections()  # loaded lazily, which would be too late to patch them
    modules = [module for name, module in sys.modules.items() if name.startswith(_SIMULATED)]
    uses = [(module, name) for module in modules for name, value in vars(module).items() if value is real]
    assert uses, f"Remit no longer uses {real}. The simulation must stand in for whatever took its place."
    return uses


class _Poll:
    """Stands in for `select.poll`, over real descriptors and simulated runners."""

    def __init__(self, sim):
        self._sim, self._real, self._runners = sim, select.poll(), []

    def register(self, descriptor, events):
        if runner := self._sim.engines.runners.get(descriptor):
            self._runners.append(runner)
        else:
            self._real.register(descriptor, events)

    def poll(self, milliseconds):
        self._sim.machine.wait(milliseconds / 1000, self._ready)
        return self._ready()

    def _ready(self):
        return self._real.poll(0) + [(each.fileno(), select.POLLIN) for each in self._runners if each.is_readable]


class _Thread:
    """Stands in for `threading.Thread`, on the simulated machine."""

    def __init__(self, machine, target, name, args=(), daemon=True):
        self._machine, self._name, self._work, self._thread = machine, name, partial(target, *args), None

    def start(self):
        self._thread = self._machine.start_thread(self._machine.process, self._name, self._work)

    def is_alive(self):
        return self._thread is not None and not self._thread.dead

    def join(self):
        self._machine.wait(None, lambda: self._thread.dead)


class _Event:
    """Stands in for `threading.Event`, on the simulated machine."""

    def __init__(self, machine):
        self._machine, self._is_set = machine, False

    def set(self):
        self._is_set = True

    def clear(self):
        self._is_set = False

    def is_set(self):
        return self._is_set

    def wait(self, seconds=None):
        self._machine.wait(seconds, self.is_set)
        return self._is_set
