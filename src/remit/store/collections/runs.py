"""Runs. A row can change only while its run is live; after that it is the receipt."""

from collections.abc import Collection, Sequence
from dataclasses import asdict
from datetime import datetime
from operator import attrgetter
from typing import Any

from sqlalchemy import ColumnElement, Executable, FromClause, bindparam, func, insert, literal_column, select, update

from remit.model.fast_dataclass import assembled
from remit.model.outcome import (
    RUN_MOVES,
    Artifact,
    Changes,
    CloneResult,
    FileChange,
    Outcome,
    Reason,
    Refusal,
    Status,
    Usage,
    Watching,
)
from remit.model.run import NO_STORY, Cancellation, Event, Run, RunExtras, Trigger
from remit.store.collections.base import Repository, has_prefix, unindexed
from remit.store.prepared import Prepared
from remit.store.schema import runs, tasks

_FIXED = (
    *("id", "task_id", "owner", "revision", "trigger", "origin", "key", "parent"),
    *("due_at", "created_at"),
)
_CHANGEABLE = (
    *("status", "grant_id", "missed_count", "attempts", "message", "reserved_for"),
    *("start_at", "start_by", "timed_at", "started_at", "finished_at"),
)
_fixed_of, _changeable_of = attrgetter(*_FIXED), attrgetter(*_CHANGEABLE)
_OWN = (*_FIXED, *_CHANGEABLE)
RUN_COLUMNS = (
    *runs.c[_OWN],
    tasks.c.name,
    *runs.c["outcome", "story", "cancel_reason", "cancelled_by", "cancelled_at"],
)
WORKED = (Status.SUCCEEDED, Status.FAILED, Status.DENIED, Status.AMBIGUOUS)


def has_status(table: FromClause, *statuses: Status) -> ColumnElement[bool]:
    """Written out, as a partial index names a status: SQLite plans afresh each time that one is given as a value."""
    return table.c.status.in_([literal_column(f"'{status}'") for status in statuses])


IS_LIVE = has_status(runs, *RUN_MOVES)
RUNS = select(*RUN_COLUMNS).join(tasks, tasks.c.id == runs.c.task_id)
_NEWEST = runs.c.seq.desc()
_LIVE_OF = RUNS.where(runs.c.task_id == bindparam("task"), IS_LIVE).order_by(runs.c.seq + 0)
_WITH_LIVE_RUNS = select(runs.c.task_id).where(runs.c.task_id.in_(bindparam("keys")), IS_LIVE)
_BY_IDS = RUNS.where(runs.c.id.in_(bindparam("keys")))
_CHILDREN = RUNS.where(runs.c.parent.in_(bindparam("keys")), runs.c.trigger == Trigger.CHAIN).order_by(runs.c.seq)
_SLOTS = select(runs.c.task_id, runs.c.slot)
_USED = _SLOTS.where(runs.c.task_id.in_(bindparam("keys")), runs.c.slot.in_(bindparam("slots")))
_USED_AFTER = _SLOTS.where(runs.c.task_id == bindparam("task"), runs.c.slot > bindparam("now"))
_USED_UNTIL = _SLOTS.where(runs.c.task_id == bindparam("task"), runs.c.slot <= bindparam("now"))
_LATEST_SLOT = _USED_UNTIL.order_by(runs.c.slot.desc()).limit(1)
_SIBLING = runs.alias()
_LAST_SEQ = select(func.max(_SIBLING.c.seq)).where(_SIBLING.c.task_id == tasks.c.id).scalar_subquery()
_LAST = select(*RUN_COLUMNS).select_from(tasks.join(runs, runs.c.seq == _LAST_SEQ))
_LAST_OF = _LAST.where(tasks.c.id.in_(bindparam("keys")))
_LAST_STATUSES = (
    select(runs.c.status)
    .where(runs.c.task_id == bindparam("task"), unindexed(runs.c.owner) == bindparam("of_owner"))
    .order_by(_NEWEST)
    .limit(bindparam("limit"))
)
_INSERT = Prepared(insert(runs))
_UPDATE = Prepared(update(runs).where(runs.c.id == bindparam("run_id"), runs.c.finished_at.is_(None)))


class Runs(Repository):
    def for_unused_slots(self, fired: Sequence[Run]) -> list[Run]:
        """A clock that was set back names slots that have had their run."""
        slots = list({run.due_at for run in fired})
        rows = self._rows_for(_USED, {run.task_id for run in fired}, slots=slots)
        used = {(row.task_id, row.slot) for row in rows}
        return [run for run in fired if (run.task_id, run.due_at) not in used]

    def add(self, new: Sequence[Run]) -> None:
        _INSERT.write(self._connection, [_fixed(run) | _changeable(run) for run in new])

    def save(self, changed: Sequence[Run]) -> None:
        _UPDATE.write(self._connection, [_changeable(run) | {"run_id": run.id} for run in changed])

    def by_prefix(self, owner: str, prefix: str, limit: int) -> list[Run]:
        return self._runs(RUNS.where(unindexed(runs.c.owner) == owner, has_prefix(runs.c.id, prefix)).limit(limit))

    def holding_key(self, task_id: str, key: str) -> Run | None:
        """The run that has used the key up. Only the latest with that key can have."""
        latest = self._latest(task_id, runs.c.key == key)
        return latest if latest and latest.holds_its_key else None

    def last_keyed(self, task_id: str, prefix: str) -> Run | None:
        """The latest whose key is this and then an id."""
        return self._latest(task_id, has_prefix(runs.c.key, prefix))

    def newest(self, owner: str, limit: int, task_id: str | None = None) -> list[Run]:
        wanted = RUNS.where(runs.c.task_id == task_id if task_id else runs.c.owner == owner)
        return self._runs(wanted.order_by(_NEWEST).limit(limit))

    def last_missed_slot(self, task_id: str) -> Run | None:
        wanted = RUNS.where(runs.c.task_id == task_id, has_status(runs, Status.MISSED), runs.c.slot.is_not(None))
        return next(iter(self._runs(wanted.order_by(_NEWEST).limit(1))), None)

    def last_of(self, task_ids: Collection[str]) -> dict[str, Run]:
        return {row.task_id: run_from(row) for row in self._rows_for(_LAST_OF, task_ids)}

    def live_of(self, task_id: str) -> list[Run]:
        return self._runs(_LIVE_OF, task=task_id)

    def live(self, *statuses: Status) -> list[Run]:
        """Whoever's they are."""
        return self._runs(RUNS.where(runs.c.status.in_(statuses or list(RUN_MOVES))).order_by(runs.c.seq + 0))

    def live_for(self, owner: str, limit: int) -> list[Run]:
        """Those that have begun come first."""
        live = RUNS.where(IS_LIVE, unindexed(runs.c.owner) == owner)
        return self._runs(live.order_by(runs.c.status == Status.QUEUED, runs.c.seq + 0).limit(limit))

    def last_statuses(self, owner: str, task_id: str, limit: int) -> list[Status]:
        return [row.status for row in self._rows(_LAST_STATUSES, of_owner=owner, task=task_id, limit=limit)]

    def tasks_with_live_runs(self, task_ids: Collection[str]) -> set[str]:
        return {row.task_id for row in self._rows_for(_WITH_LIVE_RUNS, task_ids)}

    def by_ids(self, ids: Collection[str]) -> dict[str, Run]:
        return {row.id: run_from(row) for row in self._rows_for(_BY_IDS, ids)}

    def children_of(self, ids: Collection[str]) -> list[Run]:
        return [run_from(row) for row in self._rows_for(_CHILDREN, ids)]

    def last_worked(self, task_id: str, limit: int) -> list[Run]:
        """Its latest runs that got as far as the work, and ended."""
        wanted = RUNS.where(runs.c.task_id == task_id, unindexed(runs.c.status).in_(WORKED), runs.c.attempts > 0)
        return self._runs(wanted.order_by(_NEWEST).limit(limit))

    def latest_slot(self, task_id: str, until: datetime) -> datetime | None:
        return next((row.slot for row in self._rows(_LATEST_SLOT, task=task_id, now=until)), None)

    def slots_used_after(self, task_id: str, now: datetime) -> set[datetime]:
        return {row.slot for row in self._rows(_USED_AFTER, task=task_id, now=now)}

    def _latest(self, task_id: str, has_key: ColumnElement[bool]) -> Run | None:
        keyed = select(func.max(runs.c.seq + 0)).where(runs.c.task_id == task_id, has_key)
        return next(iter(self._runs(RUNS.where(runs.c.seq == keyed.correlate(None).scalar_subquery()))), None)

    def _runs(self, statement: Executable, **parameters: Any) -> list[Run]:
        return [run_from(row) for row in self._rows(statement, **parameters)]


def _fixed(run: Run) -> dict[str, Any]:
    slot = run.due_at if run.trigger is Trigger.SCHEDULE else None
    return dict(zip(_FIXED, _fixed_of(run), strict=True), slot=slot)


def _changeable(run: Run) -> dict[str, Any]:
    outcome, cancellation, story = run.outcome or run.so_far, run.cancellation, run.story
    return dict(zip(_CHANGEABLE, _changeable_of(run), strict=True)) | {
        "reason": run.outcome and run.outcome.reason,
        "story": None
        if story is NO_STORY
        else vars(story) | {"events": [(at.isoformat(), *rest) for at, *rest in story.events]},
        "outcome": outcome and outcome_json(outcome),
        "cancel_reason": cancellation and cancellation.reason,
        "cancelled_by": cancellation and cancellation.actor,
        "cancelled_at": cancellation and cancellation.at,
    }


def outcome_json(outcome: Outcome) -> dict[str, Any]:
    return vars(outcome) | {
        "usage": vars(outcome.usage),
        "refusals": [vars(refusal) for refusal in outcome.refusals],
        "artifacts": [vars(artifact) for artifact in outcome.artifacts],
        "changes": outcome.changes and asdict(outcome.changes),
        "work": outcome.work and asdict(outcome.work),
        "watching": outcome.watching and vars(outcome.watching),
    }


def outcome_from(data: dict[str, Any]) -> Outcome:
    typed: dict[str, Any] = {
        "reason": data["reason"] and Reason(data["reason"]),
        "usage": Usage(**data["usage"]),
        "refusals": tuple(assembled(Refusal, refusal) for refusal in data["refusals"]),
        "artifacts": tuple(Artifact(**artifact) for artifact in data["artifacts"]),
        "warnings": tuple(data["warnings"]),
        "unreadable": tuple(data["unreadable"]),
        "changes": data["changes"] and _changes(**data["changes"]),
        "work": data.get("work") and _work(**data["work"]),
        "watching": data.get("watching") and _watching(**data["watching"]),
    }
    return Outcome(**(data | typed))


def _changes(files: list[dict[str, str]], count: int, diff: str, gaps: list[str]) -> Changes:
    return Changes(tuple(FileChange(**each) for each in files), count, diff, tuple(gaps))


def _work(files: list[dict[str, str]], **rest: Any) -> CloneResult:
    return CloneResult(files=tuple(FileChange(**each) for each in files), **rest)


def _watching(assists: list[str], **rest: Any) -> Watching:
    return Watching(assists=tuple(assists), **rest)


def _story(events: list[list[Any]], incidents: list[list[str]], **rest: Any) -> RunExtras:
    read = tuple(Event(datetime.fromisoformat(at), name, actor) for at, name, actor in events)
    return RunExtras(read, incidents=tuple((task, incident) for task, incident in incidents), **rest)


def run_from(row: Sequence[Any]) -> Run:
    task, outcome, story, *cancellation = row[len(_OWN) : len(RUN_COLUMNS)]
    own = dict(zip(_OWN, row, strict=False))
    own["outcome" if own["finished_at"] else "so_far"] = outcome and outcome_from(outcome)
    own["task"] = task
    own["story"] = _story(**story) if story else NO_STORY
    own["cancellation"] = Cancellation(*cancellation) if cancellation[0] else None
    return assembled(Run, own)
