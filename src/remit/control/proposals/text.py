"""Writes the questions and notices that tell a person of a change that a model asks for.

They are made from what is in the store, and not from the model's prose.
"""

from collections.abc import Sequence
from datetime import datetime
from zoneinfo import ZoneInfo

from remit.control.approval.review import diff_definitions
from remit.model.advice import Command, join_lines, next_step, written_time
from remit.model.definition import Definition
from remit.model.ids import shorten_id
from remit.model.messages.approval_request import quote_text
from remit.model.proposal import Action, ProposedChange
from remit.model.task import State, Task
from remit.schedule.due import next_slot, schedule_of

_ONLY_PROPOSED = "A yes only puts this in your inbox. The task stays as it is until you have reviewed it."


def diff_proposed(old: Definition, new: str | None) -> list[str]:
    """Return the diff from a definition to a proposed one's stored text. Empty if none is proposed."""
    return diff_definitions(old, Definition.from_text(new)) if new else []


def format_question(action: Action, task: Task, definition: str | None, now: datetime) -> str:
    """Write the question that asks a person to confirm a change. `definition` is the new one, for an update."""
    if action is not Action.UPDATE:
        return _describe_change(action, task, definition, now, Command("show", task.name))
    description = _describe_change(action, task, definition, now, "the review will show all of it")
    return join_lines([description, _ONLY_PROPOSED])


def format_brief_question(action: Action, task: Task) -> str:
    """Write the question for a token that may not read tasks. It says nothing of what the task does, or when."""
    effects = {Action.UPDATE: _ONLY_PROPOSED, Action.CANCEL: "This cannot be undone."}
    see_task = next_step("To see the task", Command("show", task.name))
    return join_lines([_format_headline(action, task), effects.get(action, see_task)])


def format_notice(proposal: ProposedChange, task: Task, now: datetime) -> str:
    """Write the inbox notice for a proposal, with the steps that allow and reject it."""
    short_id = shorten_id(proposal.id)
    rest_is_at = Command("allow", short_id) if proposal.definition else Command("show", task.name)
    lines = [
        _describe_change(proposal.action, task, proposal.definition, now, rest_is_at),
        f"It was proposed by {proposal.proposer}, and waits until "
        + _format_local_time(proposal.expires_at, task)
        + ".",
        next_step(f"To {'review and ' if proposal.definition else ''}allow it", Command("allow", short_id)),
        next_step("To turn it down", Command("reject", short_id)),
    ]
    return join_lines(lines)


def _format_headline(action: Action, task: Task) -> str:
    verb = {Action.UPDATE: "change", Action.CANCEL: "delete"}.get(action, action)
    return f"A model asks to {verb} {task.name}, revision {task.revision.number}, which is {task.state}."


def _describe_change(
    action: Action, task: Task, definition: str | None, now: datetime, rest_is_at: Command | str
) -> str:
    """Describe a change and its effect. `rest_is_at` says where to read the rest of a quotation that is cut short."""
    lines = [_format_headline(action, task), f"Its schedule: {_describe_schedule(task.definition)}."]
    if definition:
        if (new_schedule := _describe_schedule(Definition.from_text(definition))) != _describe_schedule(
            task.definition
        ):
            lines.append(f"Its new schedule: {new_schedule}.")
        return join_lines(
            [*lines, "The change:", _quote_escaped(diff_proposed(task.definition, definition), rest_is_at)]
        )
    if description := task.definition.description:
        lines += ["Its description:", _quote_escaped(description.splitlines(), rest_is_at)]
    return join_lines([*lines, _describe_effect(action, task, now)])


def _describe_effect(action: Action, task: Task, now: datetime) -> str:
    if action is Action.CANCEL:
        return "It will never run again. This cannot be undone, though its history is kept for 30 days."
    if action is Action.PAUSE:
        effect = "It will not run by itself until it is resumed."
        if task.next_run_at:
            effect += " Its next run would have been at " + _format_local_time(task.next_run_at, task) + "."
        return effect
    reason = "It was paused because it kept failing. " if task.state_reason == "failures" else ""
    if task.resumes_to is not State.ENABLED:
        return f"{reason}It will be {task.resumes_to} again, and will not run by itself."
    next_run_at = next_slot(task.definition, now)
    when = ", next at " + _format_local_time(next_run_at, task) if next_run_at else ""
    return f"{reason}It will run by itself again" + when + "."


def _describe_schedule(definition: Definition) -> str:
    schedule = schedule_of(definition)
    return f"{schedule.description} ({schedule.timezone})" if schedule else "none"


def _quote_escaped(lines: Sequence[str], rest_is_at: Command | str) -> str:
    """Quote lines with their unprintable characters escaped.

    Another program shows the question, so nothing in it may hide or move text.
    """
    escaped = ("".join(char if char.isprintable() else ascii(char)[1:-1] for char in line) for line in lines)
    return quote_text("\n".join(escaped), rest_is_at)


def _format_local_time(instant: datetime, task: Task) -> str:
    zone = task.definition.timezone
    return written_time(instant, f"{instant.astimezone(ZoneInfo(zone)):%a %Y-%m-%d %H:%M} ({zone})")
