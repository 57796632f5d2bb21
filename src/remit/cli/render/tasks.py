"""One task in full."""

from remit.cli.render import words
from remit.cli.terminal import Terminal, labelled
from remit.control.queries.inspect import Overview
from remit.control.tasks.drift import Drift
from remit.model.definition import Definition
from remit.model.ids import short
from remit.model.wording import steps_of
from remit.schedule.due import schedule_of


def task_details(out: Terminal, overview: Overview, drift: Drift | None = None) -> None:
    task, grant = overview.task, overview.task.grant
    definition, schedule = task.definition, schedule_of(task.definition)
    after, last = definition.after, overview.last_run
    out.say((task.name, "bold"), "  ", words.state(task))
    out.fields(
        [
            ("description", definition.description),
            ("schedule", f"{schedule.description} ({schedule.timezone})" if schedule else None),
            ("after", f"{after.task}, {after.condition}" if after else None),
            ("runs", definition.events_in_words if definition.starts_by_itself else "by hand"),
            ("runs on", definition.runs_on),
            ("next run", words.moment(task.next_run_at) if task.next_run_at else None),
            ("last run", [short(last.run.id), " ", *words.last_run(last.run)] if last else None),
            ("waiting", (last.stranded, "yellow") if last and last.stranded else None),
            ("revision", f"{task.revision.number}, by {task.revision.author}, {words.local(task.revision.created_at)}"),
            ("grant", words.grant(grant)),
            *labelled("allows", grant.authority.permissions.in_words() if grant else []),
            *labelled("ignores", grant.authority.ignored if grant else []),
            ("model at", grant.authority.provider.in_words if grant and grant.authority.provider else None),
            ("expires", words.moment(grant.expires_at) if grant and grant.expires_at else None),
            ("manifest", task.source),
            ("drift", (drift.message, "yellow") if drift else None),
            ("id", task.id),
        ]
    )
    print_work(out, definition)


def print_work(out: Terminal, definition: Definition) -> None:
    for heading, text in steps_of(definition):
        out.heading(heading)
        out.quote(text)
    variables = [f"{name}={value}" for name, value in definition.env.items()]
    out.fields([("in", definition.place), *labelled("with", variables), *labelled("keeps", definition.artifacts)])
