"""Prints one task in full, for `remit show`."""

from remit.cli.render.formatting import (
    format_grant,
    format_last_run,
    format_local_time,
    format_state,
    format_time_and_distance,
)
from remit.cli.terminal import Terminal, label_rows
from remit.control.queries.inspect import Overview
from remit.control.tasks.drift import Drift
from remit.model.definition import Definition
from remit.model.ids import short
from remit.model.wording import steps_of
from remit.schedule.due import schedule_of


def task_details(out: Terminal, overview: Overview, drift: Drift | None = None) -> None:
    task, grant = overview.task, overview.task.grant
    definition, schedule = task.definition, schedule_of(task.definition)
    after, last_receipt = definition.after, overview.last_run
    out.print_line((task.name, "bold"), "  ", format_state(task))
    out.print_fields(
        [
            ("description", definition.description),
            ("schedule", f"{schedule.description} ({schedule.timezone})" if schedule else None),
            ("after", f"{after.task}, {after.condition}" if after else None),
            ("runs", definition.events_in_words if definition.starts_by_itself else "by hand"),
            ("runs on", definition.runs_on),
            ("next run", format_time_and_distance(task.next_run_at) if task.next_run_at else None),
            (
                "last run",
                [short(last_receipt.run.id), " ", *format_last_run(last_receipt.run)] if last_receipt else None,
            ),
            ("waiting", (last_receipt.stranded, "yellow") if last_receipt and last_receipt.stranded else None),
            (
                "revision",
                f"{task.revision.number}, by {task.revision.author}, {format_local_time(task.revision.created_at)}",
            ),
            ("grant", format_grant(grant)),
            *label_rows("allows", grant.authority.permissions.in_words() if grant else []),
            *label_rows("ignores", grant.authority.ignored if grant else []),
            ("model at", grant.authority.provider.in_words if grant and grant.authority.provider else None),
            ("expires", format_time_and_distance(grant.expires_at) if grant and grant.expires_at else None),
            ("manifest", task.source),
            ("drift", (drift.message, "yellow") if drift else None),
            ("id", task.id),
        ]
    )
    print_task_work(out, definition)


def print_task_work(out: Terminal, definition: Definition) -> None:
    """Print what a task runs, with its workspace, variables and artifacts."""
    for heading, text in steps_of(definition):
        out.print_heading(heading)
        out.print_quote(text)
    variables = [f"{name}={value}" for name, value in definition.env.items()]
    out.print_fields(
        [("in", definition.place), *label_rows("with", variables), *label_rows("keeps", definition.artifacts)]
    )
