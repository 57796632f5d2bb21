"""What a person is told of a change that a model asks for. It is made from the store, not from the model's prose."""

from collections.abc import Sequence
from datetime import datetime
from zoneinfo import ZoneInfo

from remit.control.approval.review import diff
from remit.model.advice import Command, join_lines, next_step
from remit.model.approval_request import quoted
from remit.model.definition import Definition
from remit.model.ids import short
from remit.model.proposal import Action, ProposedChange
from remit.model.task import State, Task
from remit.schedule.due import next_slot, schedule_of

_ONLY_PROPOSED = "A yes only puts this in your inbox. The task stays as it is until you have reviewed it."


def diff_of(old: Definition, new: str | None) -> list[str]:
    return diff(old, Definition.from_text(new)) if new else []


def question(action: Action, task: Task, definition: str | None, now: datetime) -> str:
    if action is not Action.UPDATE:
        return _described(action, task, definition, now, Command("show", task.name))
    described = _described(action, task, definition, now, "the review will show all of it")
    return f"{described}\n{_ONLY_PROPOSED}"


def brief_question(action: Action, task: Task) -> str:
    """It says nothing of what the task does, or when."""
    effects = {Action.UPDATE: _ONLY_PROPOSED, Action.CANCEL: "This cannot be undone."}
    return join_lines(
        [_asked(action, task), effects.get(action, next_step("To see the task", Command("show", task.name)))]
    )


def notice(proposal: ProposedChange, task: Task, now: datetime) -> str:
    name = short(proposal.id)
    rest_is_at = Command("allow", name) if proposal.definition else Command("show", task.name)
    lines = [
        _described(proposal.action, task, proposal.definition, now, rest_is_at),
        f"It was proposed by {proposal.proposer}, and waits until {_local(proposal.expires_at, task)}.",
        next_step(f"To {'review and ' if proposal.definition else ''}allow it", Command("allow", name)),
        next_step("To turn it down", Command("reject", name)),
    ]
    return join_lines(lines)


def _asked(action: Action, task: Task) -> str:
    verb = {Action.UPDATE: "change", Action.CANCEL: "delete"}.get(action, action)
    return f"A model asks to {verb} {task.name}, revision {task.revision.number}, which is {task.state}."


def _described(action: Action, task: Task, definition: str | None, now: datetime, rest_is_at: Command | str) -> str:
    lines = [_asked(action, task), f"Its schedule: {_cadence(task.definition)}."]
    if definition:
        if (cadence := _cadence(Definition.from_text(definition))) != _cadence(task.definition):
            lines.append(f"Its new schedule: {cadence}.")
        return join_lines([*lines, "The change:", _quoted(diff_of(task.definition, definition), rest_is_at)])
    if description := task.definition.description:
        lines += ["Its description:", _quoted(description.splitlines(), rest_is_at)]
    return join_lines([*lines, _effect(action, task, now)])


def _effect(action: Action, task: Task, now: datetime) -> str:
    if action is Action.CANCEL:
        return "It will never run again. This cannot be undone, though its history is kept for 30 days."
    if action is Action.PAUSE:
        slot = task.next_run_at and f" Its next run would have been at {_local(task.next_run_at, task)}."
        return f"It will not run by itself until it is resumed.{slot or ''}"
    why = "It was paused because it kept failing. " if task.state_reason == "failures" else ""
    if task.resumes_to is not State.ENABLED:
        return f"{why}It will be {task.resumes_to} again, and will not run by itself."
    first = next_slot(task.definition, now)
    return f"{why}It will run by itself again{f', next at {_local(first, task)}' if first else ''}."


def _cadence(definition: Definition) -> str:
    schedule = schedule_of(definition)
    return f"{schedule.description} ({schedule.timezone})" if schedule else "none"


def _quoted(lines: Sequence[str], rest_is_at: Command | str) -> str:
    """Another program shows a question, so whatever could hide or move text is spelt out here."""
    spelt = ("".join(each if each.isprintable() else ascii(each)[1:-1] for each in line) for line in lines)
    return quoted(join_lines(spelt), rest_is_at)


def _local(instant: datetime, task: Task) -> str:
    zone = task.definition.timezone
    return f"{instant.astimezone(ZoneInfo(zone)):%a %Y-%m-%d %H:%M} ({zone})"
