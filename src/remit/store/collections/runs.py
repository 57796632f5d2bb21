"""Queries on runs, and the conversion of runs and outcomes to and from their stored form.

A row can change only while its run is live; after that it is the run's receipt.
"""

from collections.abc import Collection, Sequence
from dataclasses import asdict
from datetime import datetime, timedelta
from operator import attrgetter
from typing import Any

from sqlalchemy import ColumnElement, Executable, FromClause, bindparam, func, insert, literal_column, select, update

from remit.model.access.scripts import ScriptChange
from remit.model.advice import steps_to_json, with_stored_steps
from remit.model.fast_dataclass import fast_construct
from remit.model.github.actions import GitHubAction
from remit.model.learning import Learned
from remit.model.outcome import (
    RUN_TRANSITIONS,
    Artifact,
    CloneResult,
    FileChange,
    FileChanges,
    NextStart,
    Outcome,
    Reason,
    Refusal,
    Status,
    Usage,
    WatchReport,
)
from remit.model.rules.run_filter import FAILURES
from remit.model.run import NO_EXTRAS, Cancellation, Run, RunEvent, RunExtras, Trigger
from remit.store.collections.base import Queries, has_prefix, unindexed
from remit.store.prepared import PreparedStatement
from remit.store.schema import runs, tasks

_FIXED_FIELDS = (
    *("id", "task_id", "owner", "revision", "trigger", "origin", "key", "parent"),
    *("due_at", "created_at"),
)
_CHANGEABLE_FIELDS = (
    *("status", "grant_id", "missed_count", "attempts", "message", "reserved_for"),
    *("start_at", "start_by", "timed_at", "started_at", "finished_at"),
)
_get_fixed_fields, _get_changeable_fields = attrgetter(*_FIXED_FIELDS), attrgetter(*_CHANGEABLE_FIELDS)
_PLAIN_FIELDS = (*_FIXED_FIELDS, *_CHANGEABLE_FIELDS)
RUN_COLUMNS = (
    *runs.c[_PLAIN_FIELDS],
    tasks.c.name,
    *runs.c["outcome", "story", "cancel_reason", "cancelled_by", "cancelled_at"],
)
WORKED_STATUSES = (Status.SUCCEEDED, Status.FAILED, Status.DENIED, Status.AMBIGUOUS)
"""The final statuses of a run that may have got as far as its work, other than cancelled."""


def has_status(table: FromClause, *statuses: Status) -> ColumnElement[bool]:
    """Match rows with one of these statuses, written into the SQL as literals.

    A partial index names a status, so SQLite would plan the query afresh each time that one was bound as a value.
    """
    return table.c.status.in_([literal_column(f"'{status}'") for status in statuses])


def is_trial(table: FromClause) -> ColumnElement[bool]:
    return table.c.trigger == literal_column(f"'{Trigger.TRIAL}'")


IS_LIVE = has_status(runs, *RUN_TRANSITIONS)
RUNS = select(*RUN_COLUMNS).join(tasks, tasks.c.id == runs.c.task_id)
_NEWEST = runs.c.seq.desc()
_LIVE_OF_TASK = PreparedStatement(RUNS.where(runs.c.task_id == bindparam("task"), IS_LIVE).order_by(runs.c.seq + 0))
_WITH_LIVE_RUNS = select(runs.c.task_id).where(runs.c.task_id.in_(bindparam("keys")), IS_LIVE)
_BY_IDS = RUNS.where(runs.c.id.in_(bindparam("keys")))
_CHILDREN = RUNS.where(runs.c.parent.in_(bindparam("keys")), runs.c.trigger == Trigger.CHAIN).order_by(runs.c.seq)
_SLOTS = select(runs.c.task_id, runs.c.slot)
_USED_SLOTS = _SLOTS.where(runs.c.task_id.in_(bindparam("keys")), runs.c.slot.in_(bindparam("slots")))
_SLOTS_AFTER = _SLOTS.where(runs.c.task_id == bindparam("task"), runs.c.slot > bindparam("now"))
_SLOTS_UNTIL = _SLOTS.where(runs.c.task_id == bindparam("task"), runs.c.slot <= bindparam("now"))
_LATEST_SLOT = PreparedStatement(_SLOTS_UNTIL.order_by(runs.c.slot.desc()).limit(1))
_SIBLING = runs.alias()
_LAST_SEQ = (
    select(func.max(_SIBLING.c.seq)).where(_SIBLING.c.task_id == tasks.c.id, ~is_trial(_SIBLING)).scalar_subquery()
)
_LAST = select(*RUN_COLUMNS).select_from(tasks.join(runs, runs.c.seq == _LAST_SEQ))
_LAST_OF_TASKS = _LAST.where(tasks.c.id.in_(bindparam("keys")))
_LAST_STATUSES = (
    select(runs.c.status)
    .where(runs.c.task_id == bindparam("task"), unindexed(runs.c.owner) == bindparam("of_owner"), ~is_trial(runs))
    .order_by(_NEWEST)
    .limit(bindparam("limit"))
)
_INSERT = PreparedStatement(insert(runs))
_UPDATE = PreparedStatement(update(runs).where(runs.c.id == bindparam("run_id"), runs.c.finished_at.is_(None)))


class RunQueries(Queries):
    def filter_unused_slots(self, fired: Sequence[Run]) -> list[Run]:
        """Return those of the runs whose slot has no run yet. A clock that was set back names slots that have one."""
        slots = list({run.due_at for run in fired})
        rows = self._rows_for_keys(_USED_SLOTS, {run.task_id for run in fired}, slots=slots)
        used = {(row.task_id, row.slot) for row in rows}
        return [run for run in fired if (run.task_id, run.due_at) not in used]

    def add(self, new: Sequence[Run]) -> None:
        _INSERT.write(self._connection, [_fixed_columns(run) | _changeable_columns(run) for run in new])

    def save(self, changed: Sequence[Run]) -> None:
        """Write the changeable fields of these runs. A run that has already finished is left unchanged."""
        _UPDATE.write(self._connection, [_changeable_columns(run) | {"run_id": run.id} for run in changed])

    def list_by_prefix(self, owner: str, prefix: str, limit: int) -> list[Run]:
        return self._list_runs(RUNS.where(unindexed(runs.c.owner) == owner, has_prefix(runs.c.id, prefix)).limit(limit))

    def find_key_holder(self, task_id: str, key: str) -> Run | None:
        """Return the run that has used up this key, if any. Only the latest run with the key can have."""
        latest = self._find_latest(task_id, runs.c.key == key)
        return latest if latest and latest.holds_its_key else None

    def find_latest_by_key_prefix(self, task_id: str, prefix: str) -> Run | None:
        """Return the task's latest run whose key is `prefix` followed by an id."""
        return self._find_latest(task_id, has_prefix(runs.c.key, prefix))

    def list_newest(self, owner: str, limit: int, task_id: str | None = None) -> list[Run]:
        query = RUNS.where(runs.c.task_id == task_id if task_id else runs.c.owner == owner)
        return self._list_runs(query.order_by(_NEWEST).limit(limit))

    def find_last_missed(self, task_id: str) -> Run | None:
        """Return the task's latest run that records a missed slot."""
        query = RUNS.where(runs.c.task_id == task_id, has_status(runs, Status.MISSED), runs.c.slot.is_not(None))
        return next(iter(self._list_runs(query.order_by(_NEWEST).limit(1))), None)

    def find_last_failed(self, task_id: str) -> Run | None:
        """Return the task's latest run that failed, was denied or is ambiguous. Trials are left out."""
        query = RUNS.where(runs.c.task_id == task_id, unindexed(runs.c.status).in_(FAILURES), ~is_trial(runs))
        return next(iter(self._list_runs(query.order_by(_NEWEST).limit(1))), None)

    def get_latest_for_tasks(self, task_ids: Collection[str]) -> dict[str, Run]:
        """Return each task's latest run that is not a trial, by task id."""
        return {row.task_id: run_from_row(row) for row in self._rows_for_keys(_LAST_OF_TASKS, task_ids)}

    def list_live_for_task(self, task_id: str) -> list[Run]:
        return list(map(run_from_row, _LIVE_OF_TASK.rows(self._connection, {"task": task_id})))

    def list_live(self, *statuses: Status) -> list[Run]:
        """Return every owner's unfinished runs, oldest first: all of them, or those with one of `statuses`."""
        return self._list_runs(
            RUNS.where(runs.c.status.in_(statuses or list(RUN_TRANSITIONS))).order_by(runs.c.seq + 0)
        )

    def list_live_for_owner(self, owner: str, limit: int) -> list[Run]:
        """Return the owner's unfinished runs, with the queued ones last."""
        live = RUNS.where(IS_LIVE, unindexed(runs.c.owner) == owner)
        return self._list_runs(live.order_by(runs.c.status == Status.QUEUED, runs.c.seq + 0).limit(limit))

    def list_recent_statuses(self, owner: str, task_id: str, limit: int) -> list[Status]:
        return [row.status for row in self._rows(_LAST_STATUSES, of_owner=owner, task=task_id, limit=limit)]

    def find_tasks_with_live_runs(self, task_ids: Collection[str]) -> set[str]:
        return {row.task_id for row in self._rows_for_keys(_WITH_LIVE_RUNS, task_ids)}

    def get_by_ids(self, ids: Collection[str]) -> dict[str, Run]:
        return {row.id: run_from_row(row) for row in self._rows_for_keys(_BY_IDS, ids)}

    def list_children(self, ids: Collection[str]) -> list[Run]:
        """Return the runs that these runs started through a chain."""
        return [run_from_row(row) for row in self._rows_for_keys(_CHILDREN, ids)]

    def list_recent_executed(self, task_id: str, limit: int) -> list[Run]:
        """Return the task's latest runs that got as far as the work and ended, newest first. Trials are left out."""
        query = RUNS.where(
            runs.c.task_id == task_id, unindexed(runs.c.status).in_(WORKED_STATUSES), runs.c.attempts > 0
        )
        return self._list_runs(query.where(~is_trial(runs)).order_by(_NEWEST).limit(limit))

    def get_latest_slot(self, task_id: str, until: datetime) -> datetime | None:
        """Return the task's latest slot that has a run, no later than `until`."""
        return next((slot for _, slot in _LATEST_SLOT.rows(self._connection, {"task": task_id, "now": until})), None)

    def get_slots_used_after(self, task_id: str, now: datetime) -> set[datetime]:
        return {row.slot for row in self._rows(_SLOTS_AFTER, task=task_id, now=now)}

    def _find_latest(self, task_id: str, has_key: ColumnElement[bool]) -> Run | None:
        keyed = select(func.max(runs.c.seq + 0)).where(runs.c.task_id == task_id, has_key)
        return next(iter(self._list_runs(RUNS.where(runs.c.seq == keyed.correlate(None).scalar_subquery()))), None)

    def _list_runs(self, statement: Executable, **parameters: Any) -> list[Run]:
        return [run_from_row(row) for row in self._rows(statement, **parameters)]


def _fixed_columns(run: Run) -> dict[str, Any]:
    slot = run.due_at if run.trigger is Trigger.SCHEDULE else None
    return dict(zip(_FIXED_FIELDS, _get_fixed_fields(run), strict=True), slot=slot)


def _changeable_columns(run: Run) -> dict[str, Any]:
    outcome, cancellation, extras = run.outcome or run.so_far, run.cancellation, run.extras
    return dict(zip(_CHANGEABLE_FIELDS, _get_changeable_fields(run), strict=True)) | {
        "reason": run.outcome and run.outcome.reason,
        "story": None
        if extras is NO_EXTRAS
        else vars(extras) | {"events": [(at.isoformat(), *rest) for at, *rest in extras.events]},
        "outcome": outcome and outcome_to_json(outcome, run.message),
        "cancel_reason": cancellation and cancellation.reason,
        "cancelled_by": cancellation and cancellation.actor,
        "cancelled_at": cancellation and cancellation.at,
    }


def outcome_to_json(outcome: Outcome, message: str | None = None) -> dict[str, Any]:
    """Return an outcome's stored form. Its keys are the names of the dataclasses' fields.

    If its texts or its run's `message` have next steps, one more key, `steps`, holds them by text.
    """
    stored: dict[str, Any] = vars(outcome) | {
        "usage": outcome.usage.to_json(),
        "refusals": [vars(refusal) for refusal in outcome.refusals],
        "artifacts": [vars(artifact) for artifact in outcome.artifacts],
        "changes": outcome.changes and asdict(outcome.changes),
        "work": outcome.work and asdict(outcome.work),
        "watching": outcome.watching and vars(outcome.watching),
        "script_changes": list(map(vars, outcome.script_changes)),
    }
    # It is left out of other runs, so that a server of an earlier release can still read those in a handover.
    stored.pop("learned", None)
    if outcome.learned:
        stored["learned"] = outcome.learned.to_json()
    if chosen := stored.pop("next_start", None):
        stored["next_start"] = [chosen.asked.total_seconds(), chosen.at and chosen.at.isoformat(), chosen.why_not]
    if actions := stored.pop("github_actions", None):
        stored["github_actions"] = [action.to_json() for action in actions]
    texts = filter(None, (message, outcome.detail, outcome.advice, *outcome.warnings))
    if steps := [(text, found) for text in texts if (found := steps_to_json(text))]:
        stored["steps"] = steps
    return stored


def outcome_from_json(data: dict[str, Any]) -> Outcome:
    typed: dict[str, Any] = {
        "reason": data["reason"] and Reason(data["reason"]),
        "usage": Usage.from_json(data["usage"]),
        "refusals": tuple(fast_construct(Refusal, refusal) for refusal in data["refusals"]),
        "artifacts": tuple(Artifact(**artifact) for artifact in data["artifacts"]),
        "warnings": tuple(data["warnings"]),
        "unreadable": tuple(data["unreadable"]),
        "changes": data["changes"] and _changes_from_json(**data["changes"]),
        "work": data.get("work") and _clone_result_from_json(**data["work"]),
        "watching": data.get("watching") and _watching_from_json(**data["watching"]),
        "script_changes": tuple(ScriptChange(**change) for change in data.get("script_changes", ())),
        "learned": data.get("learned") and Learned.from_json(data["learned"]),
        "next_start": data.get("next_start") and _next_start_from_json(*data["next_start"]),
        "github_actions": tuple(map(GitHubAction.from_json, data.get("github_actions", ()))),
    }
    fields = data | typed
    if fields.pop("steps", None):
        fields |= {name: _with_steps(data.get(name), data) for name in ("detail", "advice")}
        fields["warnings"] = tuple(_with_steps(warning, data) for warning in data["warnings"])
    return Outcome(**fields)


def _with_steps(text: str | None, outcome: dict[str, Any]) -> str | None:
    return text and with_stored_steps(text, dict(outcome["steps"]).get(text))


def _changes_from_json(files: list[dict[str, str]], count: int, diff: str, gaps: list[str]) -> FileChanges:
    return FileChanges(tuple(FileChange(**file) for file in files), count, diff, tuple(gaps))


def _clone_result_from_json(files: list[dict[str, str]], **rest: Any) -> CloneResult:
    return CloneResult(files=tuple(FileChange(**file) for file in files), **rest)


def _next_start_from_json(asked: float, at: str | None, why_not: str | None) -> NextStart:
    return NextStart(timedelta(seconds=asked), datetime.fromisoformat(at) if at else None, why_not)


def _watching_from_json(assists: list[str], **rest: Any) -> WatchReport:
    return WatchReport(assists=tuple(assists), **rest)


def _extras_from_json(events: list[list[Any]], incidents: list[list[str]], **rest: Any) -> RunExtras:
    parsed = tuple(RunEvent(datetime.fromisoformat(at), name, actor) for at, name, actor in events)
    return RunExtras(parsed, incidents=tuple((task, incident) for task, incident in incidents), **rest)


def run_from_row(row: Sequence[Any]) -> Run:
    """Build a run from a row that starts with `RUN_COLUMNS`."""
    task, outcome, extras, *cancellation = row[len(_PLAIN_FIELDS) : len(RUN_COLUMNS)]
    fields = dict(zip(_PLAIN_FIELDS, row, strict=False))
    fields["outcome" if fields["finished_at"] else "so_far"] = outcome and outcome_from_json(outcome)
    if outcome and "steps" in outcome:
        fields["message"] = _with_steps(fields["message"], outcome)
    fields["task"] = task
    fields["extras"] = _extras_from_json(**extras) if extras else NO_EXTRAS
    fields["cancellation"] = Cancellation(*cancellation) if cancellation[0] else None
    return fast_construct(Run, fields)
