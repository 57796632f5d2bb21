"""A machine with two clocks, whose processes run only when they are told to, one thread at a time."""

import math
from datetime import UTC, datetime, timedelta

from greenlet import GreenletExit, getcurrent, greenlet

from remit.model.errors import RemitError

SECOND = 1_000_000
"""Times and spans are whole microseconds, as in the store."""
EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def instant(time):
    return EPOCH + timedelta(microseconds=time)


def micros(moment):
    return (moment - EPOCH) // timedelta(microseconds=1)


class Process:
    """A simulated process, such as a server or one command."""

    def __init__(self, name, person):
        self.name, self.person = name, person
        self.is_alive, self.is_frozen, self.is_leaving = True, False, False
        self.is_troubled = False
        """It has met a fault, which may cost it its runs."""
        self.is_outdated = False
        """Remit's files have changed since it was started."""
        self.lost_store_at = None
        """The uptime at which the store that it had opened was replaced."""
        self.loop = None
        self.on_commit = None
        """What its next commit means to the person who asked for it."""
        self.held = []
        """A function to let go of each thing that the kernel would take back at its death."""


class Thread(greenlet):
    """A simulated thread: a greenlet that runs only when the machine resumes it."""

    def __init__(self, process, name, work):
        super().__init__(work)
        self.process, self.name = process, name
        self.is_ready, self.wakes_at = None, 0


class Machine:
    """The simulated clocks, and the scheduler of the simulated threads."""

    def __init__(self, wall, note):
        self.wall, self.uptime = wall, 1000 * SECOND
        self.processes, self.threads = [], []
        self.is_off = False
        self._note = note
        self._stopped = []
        self._hub = getcurrent()

    def now(self):
        return instant(self.wall)

    def monotonic(self):
        return self.uptime / SECOND

    def pass_time(self, span):
        self.wall += span
        self.uptime += span

    @property
    def process(self):
        return getcurrent().process

    def launch(self, kind, person, program):
        process = Process(f"{kind}-{len(self.processes) + 1}", person)
        self.processes.append(process)

        def main():
            try:
                program()
            except RemitError as error:
                self._note(f"{process.name} is refused: {error.code}")
            self.end(process)

        self.start_thread(process, "main", main)
        return process

    def start_thread(self, process, name, work):
        self.threads.append(thread := Thread(process, name, work))
        thread.parent = self._hub
        return thread

    def end(self, process):
        """As by kill -9: its threads stay where they are, so no `finally` of theirs tidies up."""
        process.is_alive = False
        self._stopped += [each for each in self.threads if each.process is process]
        self.threads = [each for each in self.threads if each.process is not process]
        while process.held:
            process.held.pop()()

    def wait(self, seconds=0, until=None):
        """Give up the processor until the time has passed, or `until()` is true."""
        if not self.is_off:
            thread = getcurrent()
            thread.is_ready = until
            thread.wakes_at = math.inf if seconds is None else self.uptime + math.ceil(seconds * 1000) * 1000
            self._hub.switch()
        if self.is_off:
            raise GreenletExit

    def runnable(self):
        awake = (each for each in self.threads if not each.process.is_frozen)
        return [each for each in awake if each.wakes_at <= self.uptime or (each.is_ready and each.is_ready())]

    def next_waking(self):
        return min((each.wakes_at for each in self.threads if not each.process.is_frozen), default=math.inf)

    def resume(self, thread):
        thread.switch()
        if thread.dead and thread in self.threads:
            self.threads.remove(thread)

    def switch_off(self):
        """Unwind every thread, now that nothing which it does can count."""
        self.is_off = True
        for process in self.processes:
            self.end(process)
        for thread in self._stopped:
            if thread:
                thread.switch()
