"""Previews and tidies a task while it is being written. Nothing here is stored."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

from remit.control.approval.policy_text import describe_policies
from remit.control.session import Session, needs
from remit.control.tasks.propose import build_proposal
from remit.model.access.actor import Scope
from remit.model.definition import Definition
from remit.model.errors import BadInput
from remit.model.people import NO_WORKSPACE
from remit.model.task import Task
from remit.schedule import Preview, preview
from remit.schedule.due import schedule_of

_TIMING_KEYS = (
    *("schedule", "timezone", "jitter", "next_run", "after", "webhook", "github", "timeout", "grace", "overlap"),
    *("concurrency", "retries", "retry_delay", "idempotent", "approval"),
)
_ALWAYS_WRITTEN = ("workspace", "timezone", "model", "overlap")
"""The keys that are always written out. Left out, they would stay as they were, or follow another key."""


@dataclass(frozen=True)
class TimingPreview:
    """When a task would run: its next times, and its policies in words, by label."""

    preview: Preview | None
    policies: dict[str, str]


@needs(Scope.WRITE)
def preview_timing(
    session: Session, keys: Mapping[str, Any], earlier: Definition | None, name: str = ""
) -> TimingPreview:
    """Preview when a task with these keys would run, whatever is still wrong with its other keys."""
    timing_keys = (
        {key: keys[key] for key in _TIMING_KEYS if key in keys} | {"shell": "true"} | _stand_in_for_place(keys)
    )
    definition = Definition.from_text(build_proposal(session, "task", timing_keys, earlier, is_edit=True).text)
    if name and not (earlier and earlier.jitter_seed):
        definition = replace(definition, jitter_seed=name)
    schedule, now = schedule_of(definition), session.store.clock()
    policy_lines = {
        label: text
        for label, text in describe_policies(definition, session.config, now)
        if label not in ("auto-pause", "limits")
    }
    return TimingPreview(preview(schedule, now) if schedule else None, policy_lines)


def _stand_in_for_place(keys: Mapping[str, Any]) -> dict[str, Any]:
    """Return keys for where a task works, which allow the same GitHub events as its own and touch no folder."""
    repository = keys.get("repository")
    source = repository.get("source") if isinstance(repository, Mapping) else repository
    if not (keys.get("github") and str(source).lower().startswith("github:")):
        return {"workspace": NO_WORKSPACE}
    permissions = keys.get("permissions")
    opens_pull_requests = isinstance(permissions, Mapping) and permissions.get("pull_request")
    return {"repository": source, "permissions": {"pull_request": opens_pull_requests or False}}


@needs(Scope.READ)
def preview_schedule(
    session: Session,
    schedule: str,
    timezone: str | None = None,
    after: str | None = None,
    count: int = 5,
    jitter: str | None = None,
    name: str | None = None,
) -> Preview:
    """Parse a schedule, and return its description and its next times."""
    from remit.schedule.upcoming import preview_from_text

    return preview_from_text(schedule, timezone, after, count, session.store.clock(), jitter, name)


@needs(Scope.WRITE)
def strip_default_keys(session: Session, task: Task) -> dict[str, Any]:
    """Return the task's manifest keys, without any that only repeats a default."""
    keys = task.definition.to_brief_json()
    for outer, inner in list(_list_optional_keys(keys)):
        trial = {key: value for key, value in keys.items() if key != outer}
        if inner and (rest := {key: value for key, value in keys[outer].items() if key != inner}):
            trial[outer] = rest
        try:
            is_same = build_proposal(session, task.name, trial, task.definition).text == task.revision.text
        except BadInput:
            is_same = False
        keys = trial if is_same else keys
    return keys


def _list_optional_keys(keys: Mapping[str, Any]) -> Iterator[tuple[str, str | None]]:
    """Yield each key that might be left out, as its outer key and, if it is nested, its inner key."""
    for key, value in keys.items():
        if isinstance(value, dict) and key not in ("env", "parameters"):
            yield from ((key, inner) for inner in value)
        elif key not in _ALWAYS_WRITTEN:
            yield key, None
