"""The real store, use cases, scheduler and processes, in this process and on a clock that the test sets."""

import json
import os
import shlex
import subprocess
import sys
import threading
import time
from collections import Counter
from contextlib import contextmanager
from copy import copy
from datetime import UTC, datetime, timedelta

import sqlalchemy

from remit.control import documents, inbox
from remit.control.approval.approve import GrantTerms, approve, make_offers
from remit.control.queries import inspect
from remit.control.runs import run_actions
from remit.control.session import Session
from remit.control.tasks import propose
from remit.home import Home
from remit.model.access.actor import Actor
from remit.model.worker import Role, Worker
from remit.runfiles.transcript import drop_replaced_output
from remit.scheduler.admit import admit
from remit.scheduler.dispatch.local import LocalDispatcher
from remit.scheduler.fair_share import FairShare
from remit.scheduler.loop import Loop
from remit.scheduler.sweep_result import SweepTotals
from remit.store import Store
from remit.transitions.slots import fire_due_slots
from remit.worker_wakeup import wake_workers
from tests.support.stores import place_new_store


def apply_file(session, path):
    return propose.apply_manifests(session, propose.load_manifests(session, [path])).results


def without_signal_warning(receipt):
    """Leave out the warning that a signal met a watched call, which any job that starts programs gets now and then."""
    return receipt | {"warnings": [each for each in receipt["warnings"] if not each.startswith("A signal arrived")]}


class World:
    """A home, a store and a scheduler in this process, with short ways to define and run tasks."""

    def __init__(self, root, url=None):
        self.url, self.nodes = url, [self]
        self.now = datetime(2030, 1, 7, 8, 0, 30, tzinfo=UTC)
        self._started_at = None
        self.root, self.work, self.home = root, root / "work", Home(root / "remit-home")
        self.work.mkdir()
        self.home.create()
        if not url:
            place_new_store(self.home.database)
        self.store = Store(self.home.database, "owner", url=url, clock=self._clock)
        self.session = Session(self.store, self.home, Actor("tester", "owner"))

    def another_node(self):
        """A home of its own, on the same database, workspace and clock. Only the first world sets that clock."""
        self.nodes.append(node := copy(self))
        node.home = Home(self.root / f"remit-home-{len(self.nodes)}")
        node.home.create()
        node.store = Store(node.home.database, "owner", url=self.url, clock=self._clock)
        node.session = Session(node.store, node.home, self.session.actor)
        return node

    def execute(self, statement):
        with self.store.backend.begin("write") as (connection, _):
            result = connection.execute(sqlalchemy.text(statement))
            return result.all() if result.returns_rows else None

    def _wake(self):
        for node in self.nodes:
            wake_workers(node.home)

    def _clock(self):
        return self.now + timedelta(seconds=time.monotonic() - self._started_at if self._started_at else 0)

    def start_clock(self):
        """From here on, time passes by itself too."""
        self._started_at = time.monotonic()

    def set_clock(self, instant):
        self.now = datetime.fromisoformat(instant).replace(tzinfo=UTC)
        self._wake()

    def advance(self, **amount):
        self.now += timedelta(**amount)
        self._wake()

    def apply_text(self, text, name="remit.yaml"):
        path = self.work / name
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return apply_file(self.session, path)

    def apply(self, **tasks):
        return self.apply_text(json.dumps({"defaults": {"timezone": "UTC"}, "tasks": tasks}))

    def approve(self, name="job", *, enable=False, **terms):
        return approve(self.session, make_offers(self.session, [name], GrantTerms(**terms)), enable=enable)[0]

    def approved(self, name="job", *, enable=False, confined=False, **keys):
        permissions = {} if confined else {"permissions": {"unconfined": True}}
        self.apply(**{name: ({} if "prompt" in keys else {"shell": "true"}) | permissions | keys})
        return self.approve(name, enable=enable)

    def ran(self, **keys):
        """The receipt of one confined run of a new task."""
        self.approved(confined=True, **keys)
        return self.run()

    def repair(self, receipt):
        """Type the command that a receipt gives."""
        command = [sys.executable, "-m", *shlex.split(receipt["repair"]), "--yes"]
        subprocess.run(command, env=os.environ | {"REMIT_HOME": str(self.home.root)}, check=True, capture_output=True)

    def enable_all(self, **tasks):
        """Apply, approve and enable unconfined tasks. One with no work runs `true`."""
        work = {name: ({} if "prompt" in keys else {"shell": "true"}) | keys for name, keys in tasks.items()}
        self.apply(**{name: {"permissions": {"unconfined": True}} | keys for name, keys in work.items()})
        approve(self.session, make_offers(self.session, None, GrantTerms()), enable=True)

    def configure(self, toml):
        with self.home.config.open("a") as file:
            print(toml, file=file)
        vars(self.session).pop("config", None)

    def minute(self):
        """The next minute's sweep."""
        self.advance(minutes=1)
        return self.tick()

    def fire(self, name="job"):
        """Queue a run by hand, for any worker."""
        return run_actions.start(self.session, name)[0]

    def enabled(self, name="job", schedule="every 1m", **keys):
        return self.approved(name, enable=True, schedule=schedule, **keys)

    def loop(self, role):
        return Loop(self.store, self.home, self.session.config, role)

    def tick(self):
        tally = SweepTotals()
        with self.loop(Role.TICK) as loop:
            loop.run(tally.add)
        return tally

    def fire_due(self):
        """Queue what is due, as a scheduler with no free worker would."""
        with self.store.write() as tx:
            return fire_due_slots(tx, tx.now)[0]

    def claim(self, free=1, worker="worker"):
        """Take runs through the gate, as a worker that then starts nothing."""
        me = Worker(worker, Role.TICK, 0.0)
        with self.store.write() as tx:
            return self.admit(tx, me, free)

    def admit(self, tx, worker, free):
        equipment = LocalDispatcher(self.store, worker), FairShare(worker), worker, lambda: self.session.config
        return admit(tx, *equipment, free=free, runs_by_owner=Counter()).claims

    def run(self, name="job", **options):
        with self.loop(Role.RUN) as loop:
            fired, _ = run_actions.start(self.session, name, reserved_for=loop.id, **options)
            loop.run(lambda _: None)
        while fired.status == "queued" and not fired.reserved_for and not inspect.is_over(self.session, fired.id):
            time.sleep(0.05)
        return self.receipt(fired.id)

    @contextmanager
    def serving(self, role=Role.SERVE):
        with self.loop(role) as loop:
            thread = threading.Thread(target=loop.run, args=(lambda _: None,))
            thread.start()
            try:
                yield loop
            finally:
                loop.abort("tester")
                thread.join()

    def task(self, name="job"):
        return documents.task(inspect.get_task(self.session, name))

    def state(self, name="job"):
        task = self.task(name)
        return task["state"], task["state_reason"]

    def receipt(self, run_id):
        return without_signal_warning(documents.receipt(inspect.get_receipt(self.session, run_id)))

    def runs(self, name="job"):
        """Oldest first."""
        found = reversed(inspect.list_runs(self.session, name, 100_000))
        return [without_signal_warning(documents.receipt(each)) for each in found]

    def outcomes(self, name="job"):
        return [run["reason"] or run["status"] for run in self.runs(name)]

    def output(self, run):
        reader = inspect.open_transcript(self.session, inspect.get_receipt(self.session, run["id"]).run)
        return "".join(entry.text for entry in drop_replaced_output(reader.read()))

    def messages(self):
        return [notice.message for notice in reversed(inbox.list_notices(self.session, 1000))]

    def notices(self):
        return [notice.kind for notice in reversed(inbox.list_notices(self.session, 1000))]
