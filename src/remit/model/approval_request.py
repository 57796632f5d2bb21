"""What a person is shown when a run waits for them."""

from datetime import datetime
from zoneinfo import ZoneInfo

from remit.model.definition import Definition, ShellWork
from remit.model.ids import short
from remit.model.run import Run, Trigger
from remit.model.task import Task

QUOTE = "│ "
"""Before each line that is not Remit's own, so that none can pass for it."""

QUOTED_CHARS = 4_000


def approval_request(run: Run, task: Task, parent: Run | None) -> str:
    definition, name = task.definition, short(run.id)
    steps = {"First": definition.precheck, "It will": definition.work, "Last": definition.verify}
    lines = [f"{task.name}, revision {run.revision}, is waiting for approval. {_why(run, parent, definition)}"]
    if parent and parent.outcome and parent.outcome.summary:
        lines += [f"{parent.task} said:", quoted(parent.outcome.summary, f"remit logs {short(parent.id)}")]
    if run.story.excerpt:
        lines += ["The event says:", quoted(run.story.excerpt, f"remit webhook {task.name} --event {name}")]
    for when, work in steps.items():
        if isinstance(work, ShellWork):
            lines += [
                f"{when} run:" if work is definition.work else f"{when} it will run:",
                quoted(work.text, f"remit show {task.name}"),
            ]
        elif work:
            lines += [f"It will ask {work.model_in_words}:", quoted(work.prompt, f"remit show {task.name}")]
    rights = task.grant.authority.permissions.in_words() if task.grant else []
    lines.append(f"Its grant allows: {', '.join(rights) or 'reading its workspace'}.")
    lines += [f"It waits until {_local(run.start_by, definition)}.", f"To allow it: remit allow {name}"]
    return "\n".join([*lines, f"To turn it down: remit reject {name}"])


def question(run: Run, task: Task) -> str:
    asked = quoted(run.story.question or "", f"remit logs {short(run.id)}")
    until = _local(run.start_by, task.definition)
    return f"{task.name} asks:\n{asked}\nIt waits until {until}.\nTo answer: remit answer {short(run.id)} 'TEXT'"


def quoted(text: str, rest_is_at: str) -> str:
    lines = [QUOTE + line for line in text[:QUOTED_CHARS].strip("\n").splitlines()]
    return "\n".join([*lines, *([f"There is more: {rest_is_at}"] if len(text) > QUOTED_CHARS else [])])


def event_of(run: Run) -> str:
    return f"{'a GitHub event' if run.trigger is Trigger.GITHUB else 'a webhook'} from {run.origin}"


def _why(run: Run, parent: Run | None, definition: Definition) -> str:
    if run.trigger is Trigger.CHAIN and parent:
        return f"It follows run {short(parent.id)} of {parent.task}, which ended as {parent.status}."
    if run.trigger.is_event:
        return f"It was fired by {event_of(run)}."
    if run.trigger is Trigger.SCHEDULE:
        return f"It fell due at {_local(run.due_at, definition)}."
    return f"{run.origin} ran it by hand{', for a missed slot' if run.trigger is Trigger.RECOVERY else ''}."


def _local(instant: datetime | None, definition: Definition) -> str:
    assert instant
    return f"{instant.astimezone(ZoneInfo(definition.timezone)):%Y-%m-%d %H:%M:%S} ({definition.timezone})"
