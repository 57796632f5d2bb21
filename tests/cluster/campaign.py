"""Two schedulers and three workers as real processes, each with its own home, under one fault after another.

What the runs did is recorded outside Remit, and then held against its receipts. In full:

    python -m tests.cluster.campaign [RUNS] [SEED]
"""

import random
import shutil
import signal
import sys
import tempfile
import time
from collections import Counter
from contextlib import ExitStack, closing
from pathlib import Path

from remit.control import lifecycle
from remit.control.approval.approve import GrantTerms, approve, make_offers
from remit.control.queries import inspect
from remit.control.session import Session
from remit.control.tasks import propose
from remit.home import Home
from remit.model.access.actor import Actor
from remit.store import Store
from tests.cluster.cuttable_proxy import CuttableProxy
from tests.support.cli import Remit, wait_for
from tests.support.postgres import Postgres

DAILY_CAP = 5
CALM_RUNS = 400
"""Between two rounds."""
BEGIN, END = 'echo "$REMIT_RUN_ID $REMIT_TASK $REMIT_DUE_AT" >> begun', "echo $REMIT_RUN_ID | tee -a ended"
_OVER = "echo $REMIT_TASK >> over"
# The kernel lets go of a lock when its holder dies, so these count only runs that are really alive.
IN_POOL = f"flock -n place-1 sleep 0.3 || flock -n place-2 sleep 0.3 || {_OVER}"
_STAND_WATCH = (
    f"exec 9> $REMIT_TASK.lock; flock -n 9 || {_OVER}; echo $REMIT_RUN_ID > $REMIT_TASK.new; "
    "mv $REMIT_TASK.new $REMIT_TASK; until [ -e stop ]; do touch $REMIT_RUN_ID.alive; sleep 0.25; done"
)


class Node:
    """One scheduler or worker of the campaign: a real process with a home of its own."""

    def __init__(self, root, name, postgres, url, lease):
        (root / name).mkdir()
        self.name, self.line = name, CuttableProxy(postgres.port)
        self.remit = Remit(root / name, url.replace(f":{postgres.port}/", f":{self.line.port}/"))
        self._command = ["serve"] if name.startswith("scheduler") else ["worker", "--label", name, "--workers", 4]
        limits = "[pools]\npair = 2" if name == "scheduler-0" else ""
        self.remit.configure(f'[scheduler]\nworkers = 0\nlease = "{lease}s"\n[api]\nenabled = false\n{limits}')
        self.start()

    def start(self):
        self.process = self.remit.start(*self._command, start_new_session=True)

    def wait_until_up(self):
        wait_for(lambda: "Ctrl-C stops" in self.process.log.read_text() or self.process.poll() is not None)
        assert self.process.poll() is None, self.process.log.read_text()

    def close(self):
        self.remit.close()
        self.line.close()


class Campaign(ExitStack):
    """A cluster under load, the faults that are injected into it, and the checks at the end."""

    def __init__(self, root, postgres, *, lease, tasks, seed):
        super().__init__()
        self._postgres, self._lease, self._random = postgres, lease, random.Random(seed)
        self.work, self.faults, url = root / "work", Counter(), postgres.new_store()
        self.work.mkdir()
        (home := Home(root / "observer")).create()
        store = self.enter_context(closing(Store(home.database, "owner", url=url)))
        self._session = Session(store, home, Actor("tester", "owner"))
        names = ("scheduler-0", "scheduler-1", "worker-0", "worker-1", "worker-2")
        nodes = [self.enter_context(closing(Node(root, name, postgres, url, lease))) for name in names]
        self.schedulers, self.workers = nodes[:2], nodes[2:]
        self._apply(tasks)
        for node in nodes:
            node.wait_until_up()
        enabled = approve(self._session, make_offers(self._session, None, GrantTerms()), enable=True)
        self._first_slots = {task.name: task.next_run_at for task in enabled}

    def _apply(self, count):
        def task(middle="true", **keys):
            usual = {"schedule": "every 1s", "grace": "10s", "pause_after": 1000, "permissions": {"unconfined": True}}
            return {"shell": f"{BEGIN}; {middle}; {END}", "workspace": str(self.work), **usual, **keys}

        tasks = {f"plain-{n}": task(overlap="queue" if n % 2 else "skip") for n in range(count)}
        tasks |= {f"pooled-{n}": task(IN_POOL, pool="pair", overlap="queue" if n else "skip") for n in range(4)}
        tasks |= {each.name: task(_STAND_WATCH, runs_on=each.name, grace="1h") for each in self.workers}
        tasks["capped"] = task(daily_cap=DAILY_CAP, overlap="allow", concurrency=3)
        manifest = self.workers[0].remit.manifest(**tasks)
        propose.apply_manifests(self._session, propose.load_manifests(self._session, [manifest]))

    def round(self):
        """Each kind of fault once. The three workers are struck together, each in another way."""
        killed, frozen, cut = self._random.sample(self.workers, 3)
        watches = [self._watch_of(each) for each in self.workers]
        time.sleep(self._random.random())
        killed.process.kill()
        frozen.process.send_signal(signal.SIGSTOP)
        cut.line.cut()
        struck_at = time.time()
        self._restart(self._random.choice(self.schedulers))
        self._restart(killed)
        for run_id in watches:
            assert wait_for(lambda id_=run_id: self._run(id_).outcome, 90).reason == "worker-lost"
            # Nobody else may touch it before its lease is out, so its own machine must have ended it.
            assert (self.work / f"{run_id}.alive").stat().st_mtime < struck_at + self._lease
        frozen.process.send_signal(signal.SIGCONT)
        cut.line.mend()
        for each in self.workers:
            self._watch_of(each)
        time.sleep(self._random.random())
        self._postgres.stop()
        self._postgres.start()
        self.faults.update(["worker killed", "worker frozen", "worker cut off", "scheduler killed", "database crashed"])

    def _restart(self, node):
        node.process.kill()
        node.process.wait()
        node.start()
        node.wait_until_up()

    def _watch_of(self, worker):
        """The run that goes on for ever there."""

        def current():
            run_id = (self.work / worker.name).exists() and (self.work / worker.name).read_text().strip()
            return run_id and (self.work / f"{run_id}.alive").exists() and not self._run(run_id).outcome and run_id

        return wait_for(current, 90)

    def _run(self, run_id):
        return inspect.get_receipt(self._session, run_id).run

    def lines(self, name):
        return (self.work / name).read_text().splitlines() if (self.work / name).exists() else []

    def finish(self):
        """Drains every process, checks the promises, and gives the count of each status."""
        begun = len(self.lines("begun"))
        wait_for(lambda: len(self.lines("begun")) > begun + 10, 90)
        for name in self._first_slots:
            lifecycle.pause(self._session, name)
        (self.work / "stop").touch()
        wait_for(lambda: not any(each.last_run.run.status.is_live for each in inspect.list_tasks(self._session)))
        wait_for(lambda: not any(each.run.status.is_live for each in inspect.list_runs(self._session, None, 1_000_000)))
        for node in (*self.workers, *self.schedulers):
            node.process.terminate()
        for node in (*self.workers, *self.schedulers):
            assert node.process.wait() == 0, node.process.log.read_text()
        runs = [each.run for each in inspect.list_runs(self._session, None, 1_000_000)]
        self._check(runs)
        return Counter(f"{run.status} {run.outcome.reason or ''}".strip() for run in runs)

    def _check(self, runs):
        begun, ended = [line.split() for line in self.lines("begun")], set(self.lines("ended"))
        assert [slot for slot, count in Counter((task, due) for _, task, due in begun).items() if count > 1] == []
        begun_ids, by_id = {run_id for run_id, _, _ in begun}, {run.id: run for run in runs}
        assert {by_id[each].status for each in begun_ids - ended} <= {"ambiguous"}
        assert {by_id[each].status for each in ended} <= {"succeeded", "ambiguous"}
        # A run whose runner was ended before it had read its job is known not to have begun.
        not_begun = [run for run in runs if run.id not in begun_ids and run.outcome.reason != "unavailable"]
        assert {run.status for run in not_begun} <= {"skipped", "missed", "ambiguous"}
        assert self.lines("over") == []
        assert 0 < sum(task == "capped" for _, task, _ in begun) <= DAILY_CAP
        for name, first in self._first_slots.items():
            own = [run for run in runs if run.task == name]
            slots = int((max(run.due_at for run in own) - first).total_seconds()) + 1
            assert (name, sum(run.missed_count or 1 for run in own)) == (name, slots)
        for run in [run for run in runs if run.status == "succeeded"][:200]:
            entries = inspect.open_transcript(self._session, run).read()
            assert [entry.text for entry in entries if entry.kind != "attempt"] == [f"{run.id}\n"]
        left = "SELECT (SELECT count(*) FROM procrastinate_jobs) + (SELECT count(*) FROM procrastinate_workers)"
        with self._session.store.backend.begin("read") as (connection, _):
            assert connection.exec_driver_sql(left).scalar() == 0


def main(runs=5_000, seed=0):
    print("If it fails, the logs stay in", root := Path(tempfile.mkdtemp(prefix="campaign-")))
    with (
        closing(Postgres(durable=True)) as postgres,
        Campaign(root, postgres, lease=6, tasks=30, seed=seed) as campaign,
    ):
        while len(campaign.lines("begun")) < runs:
            campaign.round()
            calm_until = len(campaign.lines("begun")) + CALM_RUNS
            wait_for(lambda until=calm_until: len(campaign.lines("begun")) >= until, 300)
            print(f"{len(campaign.lines('begun')):,} runs begun", flush=True)
        print(dict(campaign.finish()), dict(campaign.faults), sep="\n")
    shutil.rmtree(root)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
