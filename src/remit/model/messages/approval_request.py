"""Writes the messages that ask a person to allow a run, or to answer an agent's question."""

from datetime import datetime
from zoneinfo import ZoneInfo

from remit.model.advice import Command, join_lines, linked_step, next_step, terminal_only, written_time
from remit.model.definition import Definition, ShellWork
from remit.model.ids import shorten_id
from remit.model.parameters import format_values
from remit.model.run import Run, Trigger
from remit.model.task import Task
from remit.model.text.safe_text import strip_terminal_codes

QUOTE = "│ "
"""The prefix of each line that Remit did not write, so that no such line can pass for Remit's."""

QUOTED_CHARS = 4_000


def write_approval_request(run: Run, task: Task, parent: Run | None) -> str:
    """Write the message that asks for a run's approval: what fired it, what it will do and what it may do."""
    definition, short_id = task.definition, shorten_id(run.id)
    steps = {
        "To set up,": definition.setup,
        "First": None if run.extras.reply else definition.precheck,
        "It will": definition.work,
        "Last": definition.verify,
    }
    headline = f"{task.name}, revision {run.revision}, is waiting for approval. "
    lines = [headline + _describe_trigger(run, parent, definition)]
    if parent and parent.outcome and parent.outcome.summary:
        said = strip_terminal_codes(parent.outcome.summary)
        lines += [f"{parent.task} said:", quote_text(said, Command("logs", shorten_id(parent.id)))]
    if run.extras.reply:
        lines += ["The reply says:", quote_text(run.extras.reply, Command("receipt", short_id))]
    if run.extras.excerpt:
        lines += [
            "The event says:",
            quote_text(
                run.extras.excerpt, Command("webhook", task.name, options=f"--event {short_id}", needs_terminal=True)
            ),
        ]
    for when, work in steps.items():
        if isinstance(work, ShellWork):
            lines += [
                f"{when} run:" if work is definition.work else f"{when} it will run:",
                quote_text(work.text, Command("show", task.name)),
            ]
        elif work:
            lines += [f"It will ask {work.model_in_words}:", quote_text(work.prompt, Command("show", task.name))]
    if values := format_values(run.extras.parameters):
        lines += ["Its parameters are:", quote_text("\n".join(values), Command("receipt", short_id))]
    rights = task.grant.authority.permissions.in_words() if task.grant else []
    lines.append(f"Its grant allows: {', '.join(rights) or 'reading its workspace'}.")
    lines += [
        "It waits until " + _format_local_time(run.start_by, definition) + ".",
        next_step("To allow it", Command("allow", short_id)),
    ]
    return join_lines([*lines, next_step("To turn it down", Command("reject", short_id))])


def write_question(run: Run, task: Task) -> str:
    """Write the message that passes an agent's question on to its owner."""
    quotation = quote_text(run.extras.question or "", Command("logs", shorten_id(run.id)))
    until = _format_local_time(run.start_by, task.definition)
    how_to_answer = next_step("To answer", Command("answer", shorten_id(run.id), options="'TEXT'"))
    return join_lines([f"{task.name} asks:", quotation, "It waits until " + until + ".", how_to_answer])


def quote_text(text: str, rest_is_at: Command | str) -> str:
    """Mark each line of untrusted text as a quotation. A long text is cut, and points to `rest_is_at` for the rest."""
    lines = [QUOTE + line for line in text[:QUOTED_CHARS].strip("\n").splitlines()]
    return join_lines([*lines, *([_point_to_rest(rest_is_at)] if len(text) > QUOTED_CHARS else [])])


def _point_to_rest(place: Command | str) -> str:
    if isinstance(place, str):
        return "There is more: " + place
    if place.verb == "allow":
        return terminal_only(f"There is more: {place}", on_page="There is more on the proposal's page.")
    return linked_step("There is more", place)


def describe_event(run: Run) -> str:
    """Name the event that fired a run, and its sender."""
    return f"{'a GitHub event' if run.trigger is Trigger.GITHUB else 'a webhook'} from {run.origin}"


def _describe_trigger(run: Run, parent: Run | None, definition: Definition) -> str:
    if run.trigger is Trigger.CHAIN and parent:
        return f"It follows run {shorten_id(parent.id)} of {parent.task}, which ended as {parent.status}."
    if run.trigger is Trigger.REPLY and parent:
        return f"{run.origin} replied to run {shorten_id(parent.id)}."
    if run.trigger.is_event:
        return f"It was fired by {describe_event(run)}."
    if run.trigger is Trigger.SCHEDULE:
        return "It fell due at " + _format_local_time(run.due_at, definition) + "."
    return f"{run.origin} ran it by hand{', for a missed slot' if run.trigger is Trigger.RECOVERY else ''}."


def _format_local_time(instant: datetime | None, definition: Definition) -> str:
    assert instant
    zone = definition.timezone
    return written_time(instant, f"{instant.astimezone(ZoneInfo(zone)):%Y-%m-%d %H:%M:%S} ({zone})")
