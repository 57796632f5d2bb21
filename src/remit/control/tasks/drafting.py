"""Help with writing a task. Nothing here is stored."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from remit.control.approval.policy_text import policies
from remit.control.session import Session, needs
from remit.control.tasks.propose import from_keys
from remit.model.access.actor import Scope
from remit.model.definition import Definition
from remit.model.errors import BadInput
from remit.model.people import NO_WORKSPACE
from remit.model.task import Task
from remit.schedule import Preview, preview
from remit.schedule.due import schedule_of
from remit.schedule.upcoming import preview_from_text

_TIMING_KEYS = (
    *("schedule", "timezone", "after", "webhook", "github", "timeout", "grace", "overlap", "concurrency"),
    *("retries", "retry_delay", "idempotent", "approval"),
)
_PINNED = ("workspace", "timezone", "model", "overlap")
"""Left out, these would stay as they were, or follow another key."""


@dataclass(frozen=True)
class Timing:
    preview: Preview | None
    policies: dict[str, str]


@needs(Scope.WRITE)
def timing(session: Session, keys: Mapping[str, Any], earlier: Definition | None) -> Timing:
    """When a task with these keys would run, whatever is still wrong with the rest of them."""
    given = {key: keys[key] for key in _TIMING_KEYS if key in keys} | {"shell": "true", "workspace": NO_WORKSPACE}
    definition = Definition.from_text(from_keys(session, "task", given, earlier).text)
    schedule, now = schedule_of(definition), session.store.clock()
    said = {
        name: text for name, text in policies(definition, session.config, now) if name not in ("auto-pause", "limits")
    }
    return Timing(preview(schedule, now) if schedule else None, said)


@needs(Scope.WRITE)
def fewest_keys(session: Session, task: Task) -> dict[str, Any]:
    """Its definition, less each key that only repeats a default."""
    keys = task.definition.to_json()
    for outer, inner in list(_places(keys)):
        trial = {key: value for key, value in keys.items() if key != outer}
        if inner and (rest := {key: value for key, value in keys[outer].items() if key != inner}):
            trial[outer] = rest
        try:
            is_same = from_keys(session, task.name, trial, task.definition).text == task.revision.text
        except BadInput:
            is_same = False
        keys = trial if is_same else keys
    return keys


def _places(keys: Mapping[str, Any]) -> Iterator[tuple[str, str | None]]:
    for key, value in keys.items():
        if isinstance(value, dict) and key != "env":
            yield from ((key, inner) for inner in value)
        elif key not in _PINNED:
            yield key, None


@needs(Scope.READ)
def preview_schedule(
    session: Session, schedule: str, timezone: str | None = None, after: str | None = None, count: int = 5
) -> Preview:
    return preview_from_text(schedule, timezone, after, count, session.store.clock())
