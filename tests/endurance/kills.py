"""Real processes on SQLite under a mixed load, and one `kill -9` after another, each at a random moment.

What the runs did is recorded outside Remit, and then held against its receipts. In full:

    python -m tests.endurance.kills [KILLS] [SEED]

The seed decides who is struck, and how long after the last. What they were doing just then is up to the machine.
"""

import math
import random
import shutil
import sys
import tempfile
import time
from collections import Counter
from contextlib import ExitStack, closing, suppress
from itertools import count
from pathlib import Path

import psutil

from remit.control import deliveries, lifecycle
from remit.control.queries import inspect
from remit.model.outcome import Status
from tests.endurance import audit, evidence, processes
from tests.endurance.caller import Caller
from tests.endurance.editor import Editor
from tests.endurance.installation import Installation
from tests.endurance.warm import warm_starts
from tests.support.cli import wait_for

SHARES = {"runner": 15, "server": 7, "all at once": 3, "starting server": 2, "HTTP child": 4, "tick": 5}
SHARES |= {"run by hand": 5, "change": 9}
_TIMEOUT_SECONDS = 150


class Campaign(ExitStack):
    """An installation under load, the kills that it suffers, and the audit at the end."""

    def __init__(self, root, *, seed, every, agent_every):
        super().__init__()
        self._root, self._random, self._numbers = root, random.Random(seed), count()
        self._stopwatch, self._server, self.kills = processes.Stopwatch(random.Random(seed)), None, Counter()
        self._orphans = []
        self.callback(lambda: [processes.kill(each) for each in processes.left_in(root)])
        self.enter_context(warm_starts(with_agent=bool(agent_every)))
        installation = Installation(root, "[scheduler]\nworkers = 6", every=every, agent_every=agent_every)
        self.installation, self._editor = self.enter_context(installation), Editor(installation, self._random)
        self._caller = self.enter_context(closing(Caller(installation, seed)))
        self._caller.start()

    def strike(self, victim):
        """A server that was killed stays down until one is needed, so that ticks and commands find its work undone."""
        attempt = {
            "runner": self._kill_runner,
            "server": self._kill_server,
            "all at once": self._kill_all,
            "starting server": self._kill_starting_server,
            "HTTP child": lambda: any(map(processes.kill, self._children("remit.server"))),
            "tick": lambda: self._kill_midway("tick"),
            "run by hand": self._kill_run_by_hand,
            "change": lambda: self._editor.change(self._kill_midway),
        }[victim]
        wait_for(attempt, _TIMEOUT_SECONDS)
        self.kills[victim] += 1

    def _serving(self):
        self._server = self._server or self.installation.remit.serve()
        assert self._server.poll() is None, self._server.log.read_text()
        return self._server

    def _children(self, module):
        server = self._serving()
        time.sleep(self._random.uniform(0, 0.6))
        return processes.children_running(server, module)

    def _kill_runner(self):
        """One that has a command going, if there is one."""
        if not (runners := self._children("remit.runner")):
            return False
        self._random.shuffle(runners)
        runner = next(filter(processes.below, runners), runners[0])
        below = processes.below(runner)
        return processes.kill(runner) and self._sometimes_see_off(below)

    def _kill_server(self):
        if not self._children("remit.runner"):
            return False
        below = processes.below(self._server)
        self._take_server().kill()
        return self._sometimes_see_off(below)

    def _kill_all(self):
        if not (runners := self._children("remit.runner")):
            return False
        victims = [
            psutil.Process(self._server.pid),
            *runners,
            *processes.children_running(self._server, "remit.server"),
        ]
        self._take_server()
        for each in victims:  # first, so that none has a moment to clear up after another
            with suppress(psutil.NoSuchProcess):
                each.suspend()
        return any([processes.kill(each) for each in victims])  # noqa: C419

    def _kill_starting_server(self):
        """While it opens the store, or settles what the last one left. If one is up, this is a second."""
        server = self.installation.remit.start("serve", "--port", 0)
        assert processes.Stopwatch(self._random).kill_midway(server, "serve"), server.log.read_text()
        return True

    def _kill_run_by_hand(self):
        was_killed = self._kill_midway("run", "by-hand", "--key", key := f"typed-{next(self._numbers)}")
        self._caller.repeat("by-hand", key)
        return was_killed

    def _kill_midway(self, *arguments):
        process = self.installation.remit.start(*arguments)
        was_killed = self._stopwatch.kill_midway(process, arguments[0])
        is_skipped = arguments[0] == "run" and "skipped" in process.log.read_text()
        assert was_killed or is_skipped or process.returncode == 0, process.log.read_text()
        return was_killed

    def _take_server(self):
        server, self._server = self._serving(), None
        return server

    def _sometimes_see_off(self, below):
        """They must end with no help from a later worker. Always to wait would spare the next one a race with them."""
        if self._random.random() < 0.5 and not self._orphans:
            self._orphans += processes.outlasting(below)
        return True

    def finish(self):
        """Lets one last server bring all to an end."""
        session, server = self.installation.session, self._serving()
        wait_for(lambda: {"hook", "by-hand"} <= {task for task, _ in list(self._caller.answers)}, _TIMEOUT_SECONDS)
        wait_for(
            lambda: any(" on-" in line for line in self.installation.lines("begun")), _TIMEOUT_SECONDS
        )  # a chain, to audit
        self._caller.finish()
        wait_for(lambda: not self._caller.is_alive(), _TIMEOUT_SECONDS)
        stopped_at = session.store.clock()
        for task in (each.task for each in inspect.list_tasks(session) if each.task.next_run_at):
            lifecycle.pause(session, task.name)
        with suppress(AssertionError):  # the audit names whatever is stuck
            wait_for(self._is_quiet, _TIMEOUT_SECONDS)
        server.terminate()
        assert server.wait() == 0, server.log.read_text()
        orphans = self._orphans + processes.outlasting(processes.left_in(self._root))
        return evidence.gather(self.installation, self._caller, stopped_at, orphans)

    def _is_quiet(self):
        with self.installation.session.store.read() as tx:
            if tx.runs.list_live(*(status for status in Status if status.is_live)):
                return False
        return all(
            each.status != "pending"
            for each in deliveries.list_deliveries(self.installation.session, evidence.EVERYTHING)
        )


def main(kills=500, seed=0):
    victims = [*Counter(SHARES).elements()] * math.ceil(kills / sum(SHARES.values()))
    random.Random(seed).shuffle(victims)
    root = Path(tempfile.mkdtemp(prefix="remit-kills-"))
    print(f"In {root}, which stays if anything is wrong.")
    with Campaign(root, seed=seed, every=2, agent_every=7) as campaign:
        for number, victim in enumerate(victims[:kills], 1):
            campaign.strike(victim)
            if number % 25 == 0:
                print(f"{number} kills, {len(campaign.installation.lines('begun')):,} attempts begun", flush=True)
        seen = campaign.finish()
    print(dict(campaign.kills))
    print(dict(Counter(f"{run.status} {run.outcome.reason or ''}".strip() for run in seen.runs)))
    for status in ("succeeded", "ambiguous"):
        print(status, dict(Counter(run.task for run in seen.runs if run.status == status)))
    print(f"{len(seen.runs):,} runs, {len(seen.lines['begun']):,} attempts begun, {len(seen.answers):,} keys,")
    refused, again = len(campaign.installation.receiver.refused), len(seen.received) - len(seen.deliveries)
    print(f"{len(seen.deliveries):,} deliveries, of which {refused} met a 502 and {again} arrived again")
    for check, lines in (found := audit.breaches(seen)).items():
        print(f"{check}: {len(lines)}", *lines[:10], sep="\n  ")
    if found:
        sys.exit("A promise was broken.")
    shutil.rmtree(root)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
