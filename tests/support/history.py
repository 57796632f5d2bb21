"""History made without processes: the real gate and settling, with the outcome that the test gives."""

import os
import time
from pathlib import Path

from remit.control.runs import run_actions
from remit.model.outcome import Outcome
from remit.runfiles.transcript import TranscriptWriter
from remit.scheduler.retention.passes import run_retention_pass
from remit.scheduler.settle import settle

CHANNEL = '[channels.ops]\nwebhook = "{}"'


def start(world):
    return world.claim(100)


def work(world, reason=None, printed=b"hello"):
    """Run whatever is queued. Gives the ids."""
    claims = start(world)
    for claim in claims if printed else ():
        transcript = TranscriptWriter(world.home.transcript(claim.run.id))
        transcript.add_output(printed)
        transcript.close()
    with world.store.write() as tx:
        settle(tx, {claim.attempt: Outcome(reason) for claim in claims})
    return [claim.run.id for claim in claims]


def by_hand(world, name="job", reason=None, printed=b"hello", **options):
    run, _ = run_actions.start(world.session, name, **options)
    work(world, reason, printed)
    return run.id


def slots(world, count, reason=None):
    for _ in range(count):
        world.advance(minutes=1)
        world.fire_due()
        work(world, reason)


def run_retention(world, go_on=lambda _: True):
    return run_retention_pass(world.store, world.home, world.session.config.retention, go_on)


def days_pass(world, days):
    """With a scheduler there to see them."""
    run_retention(world)
    for step in [2] * (days // 2) + [1] * (days % 2):
        world.advance(days=step)
        run_retention(world, lambda _: False)
    world.advance(hours=1)
    run_retention(world)


def ids(world, name="job"):
    return [run["id"] for run in world.runs(name)]


def folders(world):
    return {path.name for path in world.home.root.glob("runs/*/*")}


def query(world, sql):
    return world.execute(sql)


def rows(world, table):
    return query(world, f"SELECT count(*) FROM {table}")[0][0]


def aged(path):
    os.utime(path, (0, time.time() - 2 * 86400))
    return Path(path)
