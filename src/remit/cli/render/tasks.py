"""Tasks: the list, one in full, and what to do next with it."""

import shlex
from collections.abc import Mapping, Sequence

from remit.cli.render import words
from remit.cli.terminal import Line, Span, Terminal
from remit.control import documents, halt, inspect
from remit.control.drift import Drift, Kind
from remit.control.inspect import Overview
from remit.control.session import Session
from remit.model.definition import Definition, ShellWork
from remit.model.ids import short
from remit.model.task import State, Task
from remit.model.wording import counted
from remit.schedule.due import schedule_of


def task_table(out: Terminal, overviews: Sequence[Overview], drifts: Mapping[str, Drift]) -> None:
    def drift(task: Task) -> list[Line]:
        return [(drifts[task.id].kind, "yellow") if task.id in drifts else "-"] if drifts else []

    out.table(
        ("name", "state", *(["drift"] if drifts else []), "next run", "last run", "schedule"),
        [
            (
                (each.task.name, "bold"),
                words.state(each.task),
                *drift(each.task),
                _next(each.task),
                _last(each),
                each.task.definition.triggers_in_words,
            )
            for each in overviews
        ],
    )


def warn_of_drift(out: Terminal, tasks: Sequence[Task], drifts: Mapping[str, Drift]) -> None:
    if not tasks:
        return
    sources = {task.source or "" for task in tasks if drifts[task.id].kind is not Kind.FILE_GONE}
    how = f"remit apply --dry-run {shlex.quote(*sources)}" if len(sources) == 1 else f"remit show {tasks[0].name}"
    have = "has drifted from its manifest" if len(tasks) == 1 else "have drifted from their manifests"
    out.warn(f"{counted(len(tasks), 'task')} {have}. To see how: {how}")


def task_details(out: Terminal, overview: Overview, drift: Drift | None = None) -> None:
    task, grant = overview.task, overview.task.grant
    definition, schedule = task.definition, schedule_of(task.definition)
    after = definition.after
    out.say((task.name, "bold"), "  ", words.state(task))
    out.fields(
        [
            ("description", definition.description),
            ("schedule", f"{schedule.description} ({schedule.timezone})" if schedule else None),
            ("after", f"{after.task}, {after.condition}" if after else None),
            ("runs", definition.events_in_words if definition.starts_by_itself else "by hand"),
            ("runs on", definition.runs_on),
            ("next run", words.moment(task.next_run_at) if task.next_run_at else None),
            ("last run", [short(overview.last_run.run.id), " ", *_last(overview)] if overview.last_run else None),
            ("waiting", (lack, "yellow") if (lack := overview.last_run and overview.last_run.stranded) else None),
            ("revision", f"{task.revision.number}, by {task.revision.author}, {words.local(task.revision.created_at)}"),
            ("grant", words.grant(grant)),
            *labelled("allows", grant.authority.permissions.in_words() if grant else []),
            ("expires", words.moment(grant.expires_at) if grant and grant.expires_at else None),
            ("manifest", task.source),
            ("drift", (drift.message, "yellow") if drift else None),
            ("id", task.id),
        ]
    )
    work(out, definition)


def work(out: Terminal, definition: Definition) -> None:
    if definition.precheck:
        _command(out, "First checks whether there is anything to do", definition.precheck)
    if not isinstance(definition.work, ShellWork):
        out.heading(f"Asks the {definition.work.agent} agent, on {definition.work.model_in_words}")
        out.quote(definition.work.prompt)
    else:
        _command(out, "Runs", definition.work)
    if definition.verify:
        _command(out, "Then verifies", definition.verify)
    variables = [f"{name}={value}" for name, value in definition.env.items()]
    out.fields([("in", definition.place), *labelled("with", variables), *labelled("keeps", definition.artifacts)])


def _command(out: Terminal, purpose: str, work: ShellWork) -> None:
    out.heading(f"{purpose}, with {'/bin/sh -ec' if isinstance(work.command, str) else 'no shell'}")
    out.quote(work.text)


def print_diff(out: Terminal, lines: Sequence[str]) -> None:
    for line in lines:
        out.quote(line, {"+": "green", "-": "red", "@": "dim"}.get(line[:1], ""))


def labelled(label: str, values: Sequence[str]) -> list[tuple[str, Line | None]]:
    return [("" if number else label, value) for number, value in enumerate(values)]


def report_change(out: Terminal, session: Session, task: Task, verb: str) -> None:
    if out.as_json:
        out.document(documents.task(inspect.overviews(session, [task])[0]))
    else:
        state_line(out, task, verb)
        next_step(out, task)
    warn_if_unserved(out, session, [task])


def state_line(out: Terminal, task: Task, verb: str) -> None:
    now: list[Span] = [] if verb.lower() == task.state else [" State: ", words.state(task), "."]
    out.say(f"{verb} ", (task.name, "bold"), f", revision {task.revision.number}.", *now)
    if task.next_run_at:
        out.say(f"Next run: {words.moment(task.next_run_at)}")


def next_step(out: Terminal, task: Task) -> None:
    name, scheduled = task.name, task.definition.starts_by_itself
    if task.state is State.DRAFT:
        out.suggest("Review and approve it", f"remit approve {name}{' --enable' if scheduled else ''}")
    elif task.state is State.READY or (task.state is State.ENABLED and not scheduled):
        out.suggest("Run it now", f"remit run {name}")
        if scheduled:
            out.suggest("Let it run by itself", f"remit enable {name}")
    elif task.state is State.PAUSED:
        out.suggest("To go on", f"remit resume {name}")
    elif task.state is State.NEEDS_ATTENTION:
        out.suggest("See what stopped it", "remit inbox")
        out.suggest("When its grant is right", f"remit resume {name}")
    elif task.state is State.ENABLED and task.definition.takes_events:
        out.suggest("Its address and secret", f"remit webhook {name}")


def warn_if_halted(out: Terminal, session: Session) -> None:
    if found := halt.current(session):
        out.tell(halt.in_words(found), "bold red")


def warn_if_unserved(out: Terminal, session: Session, tasks: Sequence[Task], *, always: bool = False) -> None:
    warn_if_halted(out, session)
    waiting = (task.next_run_at or (task.state is State.ENABLED and task.definition.takes_events) for task in tasks)
    if (always or any(waiting)) and not inspect.scheduler_is_alive(session):
        out.warn("No scheduler is running, so nothing runs on schedule. Start one: remit serve")


def _next(task: Task) -> Line:
    if task.next_run_at is None:
        return "-"
    when = words.relative(task.next_run_at)
    if when.endswith("ago"):
        return f"overdue by {when.removesuffix(' ago')}", "yellow"
    return f"{task.next_run_at.astimezone():%a %H:%M:%S}".removesuffix(":00") + f" ({when})"


def _last(overview: Overview) -> list[Span]:
    if overview.last_run is None:
        return ["-"]
    run = overview.last_run.run
    return [words.coloured(run.status), f" {words.relative(run.started_at or run.due_at)}"]
