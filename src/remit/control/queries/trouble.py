"""Finds the tasks that need their owner, and says why each does."""

from dataclasses import dataclass
from datetime import datetime

from remit.model.messages.last_lines import summarise_in_a_line
from remit.model.outcome_advice import describe_outcome
from remit.model.rules.gate import UNATTENDED_AFTER
from remit.model.rules.trouble import Trouble, find_trouble, has_passed_deadline
from remit.model.task import Task
from remit.store import Transaction

_RANKS = {trouble: rank for rank, trouble in enumerate(Trouble)}


@dataclass(frozen=True)
class TroubledTask:
    task: Task
    trouble: Trouble


def list_troubled_tasks(tx: Transaction, owner: str) -> list[TroubledTask]:
    """List all of an owner's tasks that have some trouble, the most serious first and then by name."""
    found = (
        TroubledTask(task.as_of(tx.now), trouble)
        for task in tx.tasks.list_maybe_in_trouble(owner, tx.now, tx.now - UNATTENDED_AFTER)
        if (trouble := find_trouble(task, tx.now))
    )
    return sorted(found, key=lambda each: (_RANKS[each.trouble], each.task.name))


def explain_trouble(tx: Transaction, troubled: TroubledTask) -> str:
    """Give the cause of a task's trouble in one short line."""
    task = troubled.task
    match troubled.trouble:
        case Trouble.STOPPED:
            return _STOPS.get(task.state_reason or "", f"It has stopped ({task.state_reason}).")
        case Trouble.CAPPED:
            return "It has been skipped for a daily cap or budget."
        case Trouble.OVERDUE:
            return _explain_overdue(task, tx.now)
    failed = tx.runs.find_last_failed(task.id)
    return (summarise_in_a_line(failed) or describe_outcome(failed.outcome)) if failed and failed.outcome else ""


_STOPS = {
    "permission": "It tried something that its grant does not allow.",
    "grant-expired": "Its grant has expired.",
    "script-changed": "A script that it runs has changed.",
    "tool-unavailable": "An MCP server is gone, or has changed.",
    "parent-deleted": "The task that it runs after has been deleted.",
    "schedule": "Its next slot cannot be worked out.",
    "owner-was-disabled": "It stopped when its owner was disabled.",
}


def _explain_overdue(task: Task, now: datetime) -> str:
    if has_passed_deadline(task, now):
        return "Its time has passed, and no scheduler has seen to it."
    if task.incident and task.incident.failures:
        return "It missed a slot, and has not succeeded since."
    return "It has not succeeded in time."
