"""What happened, as it was written down outside Remit, and what Remit says happened."""

import sqlite3
from collections import Counter
from contextlib import closing
from dataclasses import dataclass
from datetime import datetime, timedelta

from remit.control import deliveries
from remit.control.queries import inspect

EVERYTHING = 1_000_000


@dataclass
class Evidence:
    """All that the audit reads: the records made outside Remit, and Remit's receipts and deliveries."""

    lines: dict[str, list[str]]
    """By the name of the file that the runs wrote them to."""
    answers: dict[tuple[str, str], set[str]]
    received: list[dict]
    """The messages that the receiver accepted, in order."""
    slots: dict[str, tuple[datetime, timedelta]]
    """The first of each task, and the time to the next."""
    stopped_at: datetime
    orphans: list[str]
    complaints: list[str]
    receipts: list
    deliveries: list
    damage: list[str]

    @property
    def runs(self):
        return [each.run for each in self.receipts]

    def times(self, name):
        """How many lines of the file each run wrote."""
        return Counter(line.split()[0] for line in self.lines[name])


def gather(installation, caller, stopped_at, orphans):
    logs = (path.read_text() for path in installation.remit.root.glob("process-*.log"))
    return Evidence(
        {name: installation.lines(name) for name in ("begun", "ended", "failed", "events", "revisions", "over")},
        dict(caller.answers),
        [request.json["data"] for request in installation.receiver.accepted],
        {
            task.name: (task.next_run_at, _period(installation.tasks[task.name]))
            for task in installation.enabled
            if task.next_run_at
        },
        stopped_at,
        orphans,
        [*caller.surprises, *(log[-1000:] for log in logs if "Traceback" in log or "internal error" in log)],
        inspect.list_runs(installation.session, None, EVERYTHING),
        deliveries.list_deliveries(installation.session, EVERYTHING)[::-1],
        _damage(installation.session.home.database),
    )


def _period(keys):
    return timedelta(seconds=int(keys["schedule"].removeprefix("every ").removesuffix("s")))


def _damage(path):
    questions = ("PRAGMA integrity_check", "PRAGMA foreign_key_check", "SELECT * FROM attempts WHERE ended_at IS NULL")
    with closing(sqlite3.connect(path)) as store:
        return [str(row) for each in questions for row in store.execute(each) if row != ("ok",)]
