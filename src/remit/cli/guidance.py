"""Prints what follows most commands: the task's state, the next step, and whatever keeps tasks from running."""

from collections.abc import Sequence

from remit.cli.render.formatting import format_state, format_time_and_distance
from remit.cli.terminal import Span, Terminal
from remit.control import documents, halt
from remit.control.disclosure import disclose_document
from remit.control.queries import inspect
from remit.control.session import Session
from remit.model.advice import Command
from remit.model.outcome import Reason
from remit.model.task import State, Task


def report_change(out: Terminal, session: Session, task: Task, verb: str) -> None:
    """Print the result of a change to a task. `verb` opens the sentence, as in "Paused"."""
    if out.as_json:
        out.print_json(disclose_document(session, "task", documents.task(inspect.make_overviews(session, [task])[0])))
    else:
        print_task_state(out, task, verb)
        suggest_next_steps(out, task)
    warn_if_nothing_starts(out, session, [task])


def report_changes(out: Terminal, session: Session, tasks: Sequence[Task], verb: str) -> None:
    """Print the result of the same change to several tasks. In JSON it is an array."""
    if out.as_json:
        overviews = inspect.make_overviews(session, tasks)
        out.print_json([disclose_document(session, "task", documents.task(overview)) for overview in overviews])
    else:
        for task in tasks:
            print_task_state(out, task, verb)
        if paused := [task.name for task in tasks if task.state is State.PAUSED]:
            out.print_suggestion("To go on", Command("resume", " ".join(paused)))
    warn_if_nothing_starts(out, session, tasks)


def print_task_state(out: Terminal, task: Task, verb: str) -> None:
    """Print what was done to a task, its state unless `verb` already says that, and its next run."""
    state: list[Span] = [] if verb.lower() == task.state else [" State: ", format_state(task), "."]
    out.print_line(f"{verb} ", (task.name, "bold"), f", revision {task.revision.number}.", *state)
    if task.next_run_at:
        out.print_line(f"Next run: {format_time_and_distance(task.next_run_at)}")


def suggest_next_steps(out: Terminal, task: Task) -> None:
    """Suggest the commands that usually come next for a task in this state."""
    name, starts_by_itself = task.name, task.definition.starts_by_itself
    if task.state is State.DRAFT:
        out.print_suggestion("Review and approve it", task.approve_command)
    elif task.state is State.READY or (task.state is State.ENABLED and not starts_by_itself):
        out.print_suggestion("Run it now", Command("run", name))
        if starts_by_itself:
            out.print_suggestion("Let it run by itself", Command("enable", name))
    elif task.state is State.PAUSED:
        out.print_suggestion("To go on", Command("resume", name))
    elif task.state_reason == Reason.SCRIPT_CHANGED:
        out.print_suggestion("Review the change to its script", Command("approve", name))
    elif task.state is State.NEEDS_ATTENTION:
        out.print_suggestion("See what stopped it", Command("inbox"))
        out.print_suggestion("When its grant is right", Command("resume", name))
    elif task.state is State.ENABLED and task.definition.takes_events:
        if (github := task.definition.github) and task.definition.is_on_github and github.poll is not False:
            out.print_suggestion("See how its events reach it", Command("why", name))
        else:
            out.print_suggestion("Its address and secret", Command("webhook", name))


def warn_if_halted(out: Terminal, session: Session) -> None:
    if current_halt := halt.get_current(session):
        out.print_paragraph(halt.describe_halt_with_advice(current_halt, session.actor), "bold red")


def warn_if_nothing_starts(out: Terminal, session: Session, tasks: Sequence[Task], *, always: bool = False) -> None:
    """Warn if Remit is halted, or if no scheduler is at work and one of the tasks needs it (or `always`)."""
    warn_if_halted(out, session)
    need_scheduler = (
        task.next_run_at or (task.state is State.ENABLED and task.definition.takes_events) for task in tasks
    )
    if (always or any(need_scheduler)) and (warning := inspect.explain_why_nothing_starts(session)):
        out.print_warning(warning)


def suggest_approving_all(out: Terminal) -> None:
    out.print_suggestion("Review and approve the drafts", Command("approve", options="--all --enable"))
