"""Promise 6: each commit against the one before."""

from tests.simulation.calendars import DAY
from tests.simulation.oracle.verdicts import require

_SCHEDULER = "scheduler"


class History:
    """Checks that a commit changes the stored history only as it may."""

    def __init__(self, oracle, runs_kept):
        self._records, self._runs_kept = oracle.records, runs_kept

    def check_commit(self, now, thread):
        self._check_names(thread.process.person)
        self._check_nothing_is_rewritten()
        self._check_removals(now, thread)

    def _check_names(self, person):
        records, lines = self._records, self._records.changes.added
        for line in lines:
            require(6, line.actor in (person, _SCHEDULER), f"{line.actor} is named for what {person} did.")
        by_person = {line.task_id for line in lines if line.actor == person}
        for before, task in records.tasks.written:
            if not before or (before.revision, before.grant_id) != (task.revision, task.grant_id):
                require(6, task.id in by_person, f"{task.name} was written or granted, and {person} is not named.")
            elif before.state != task.state:
                named = by_person if task.state in ("enabled", "deleted") else {line.task_id for line in lines}
                require(6, task.id in named, f"{task.name} became {task.state}, and nobody is named.")
        authors = {row.author for row in records.revisions.added} | {row.grantor for row in records.grants.added}
        require(6, authors <= {person}, f"a revision or a grant of {person}'s bears another name.")
        if records.halts.added or records.halts.removed:
            require(6, None in by_person, f"{person} began or lifted a halt, and is not named.")
        for before, run in records.runs.written:
            is_cancelled = run.cancelled_by and not (before and before.cancelled_by)
            if is_cancelled or (not before and run.trigger in ("manual", "recovery")):
                is_named = any(line.actor == person and run.id in line.detail for line in lines)
                require(6, is_named, f"{person} fired or cancelled {run.id[:6]}, and is not named.")

    def _check_nothing_is_rewritten(self):
        records = self._records
        require(6, not records.revisions.changed, "a revision was rewritten.")
        for before, grant in records.grants.changed:
            require(6, before == grant._replace(revoked_at=None), "a grant was rewritten.")
        for before, _ in records.changes.changed:  # that one line says how much retention has removed
            require(6, before.action == "history-cut", "a line of the audit trail was rewritten.")
        for before, _ in records.runs.changed:
            require(6, not before.finished_at, f"the receipt of {before.id[:6]} was rewritten.")
        for before, _ in records.attempts.changed:
            require(6, not before.ended_at, f"an attempt of {before.run_id[:6]} was rewritten.")

    def _check_removals(self, now, thread):
        records = self._records
        for table in (records.tasks, records.revisions, records.grants, records.changes):
            require(6, not table.removed, f"{table.name} were removed long before their time.")
        for attempt in records.attempts.removed:
            require(6, attempt.run_id not in records.runs, f"an attempt of {attempt.run_id[:6]} was removed.")
        for run in records.runs.removed:
            is_retention = thread.name == "retention" or thread.process.name.startswith("tick")
            newer = sum(each.task_id == run.task_id and each.seq > run.seq for each in records.runs.values())
            is_due = run.finished_at and (newer >= self._runs_kept or run.finished_at < now - DAY)
            require(6, is_retention and is_due, f"{run.id[:6]} was removed before its time.")
