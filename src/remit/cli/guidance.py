"""What a command says once it is done: how the task stands, what to do next, and what keeps it from running."""

from collections.abc import Sequence

from remit.cli.render import words
from remit.cli.terminal import Span, Terminal
from remit.control import documents, halt
from remit.control.disclosure import disclosed
from remit.control.queries import inspect
from remit.control.session import Session
from remit.model.advice import Command
from remit.model.task import State, Task


def report_change(out: Terminal, session: Session, task: Task, verb: str) -> None:
    if out.as_json:
        out.document(disclosed(session, "task", documents.task(inspect.overviews(session, [task])[0])))
    else:
        state_line(out, task, verb)
        suggest_next(out, task)
    warn_if_unserved(out, session, [task])


def state_line(out: Terminal, task: Task, verb: str) -> None:
    now: list[Span] = [] if verb.lower() == task.state else [" State: ", words.state(task), "."]
    out.say(f"{verb} ", (task.name, "bold"), f", revision {task.revision.number}.", *now)
    if task.next_run_at:
        out.say(f"Next run: {words.moment(task.next_run_at)}")


def suggest_next(out: Terminal, task: Task) -> None:
    name, scheduled = task.name, task.definition.starts_by_itself
    if task.state is State.DRAFT:
        out.suggest("Review and approve it", task.approve_command)
    elif task.state is State.READY or (task.state is State.ENABLED and not scheduled):
        out.suggest("Run it now", Command("run", name))
        if scheduled:
            out.suggest("Let it run by itself", Command("enable", name))
    elif task.state is State.PAUSED:
        out.suggest("To go on", Command("resume", name))
    elif task.state is State.NEEDS_ATTENTION:
        out.suggest("See what stopped it", Command("inbox"))
        out.suggest("When its grant is right", Command("resume", name))
    elif task.state is State.ENABLED and task.definition.takes_events:
        out.suggest("Its address and secret", Command("webhook", name))


def warn_if_halted(out: Terminal, session: Session) -> None:
    if found := halt.current(session):
        out.tell(halt.in_words(found), "bold red")


def warn_if_unserved(out: Terminal, session: Session, tasks: Sequence[Task], *, always: bool = False) -> None:
    warn_if_halted(out, session)
    waiting = (task.next_run_at or (task.state is State.ENABLED and task.definition.takes_events) for task in tasks)
    if (always or any(waiting)) and (why := inspect.why_nothing_starts(session)):
        out.warn(why)


def suggest_approving_all(out: Terminal) -> None:
    out.suggest("Review and approve the drafts", Command("approve", options="--all --enable"))
