"""Prints one task in full, for `remit show`."""

from remit.cli.render.formatting import (
    format_grant,
    format_last_run,
    format_local_time,
    format_state,
    format_time_and_distance,
)
from remit.cli.terminal import Terminal, label_rows
from remit.control.queries.inspect import TaskOverview
from remit.control.tasks.drift import Drift
from remit.model.definition import Definition
from remit.model.ids import shorten_id
from remit.model.messages.wording import describe_work_steps
from remit.schedule.due import schedule_of


def print_task_details(out: Terminal, overview: TaskOverview, drift: Drift | None = None) -> None:
    task, grant = overview.task, overview.task.grant
    definition, schedule = task.definition, schedule_of(task.definition)
    after, last_receipt = definition.after, overview.last_run
    out.print_line((task.name, "bold"), "  ", format_state(task))
    out.print_fields(
        [
            ("description", definition.description),
            ("schedule", f"{schedule.description} ({schedule.timezone})" if schedule else None),
            ("or", f"when a run chooses, {bounds.in_words} later" if (bounds := definition.next_run) else None),
            ("after", f"{after.task}, {after.condition_in_words}" if after else None),
            ("runs", definition.events_in_words if definition.starts_by_itself else "by hand"),
            ("runs on", definition.runs_on),
            ("next run", format_time_and_distance(task.next_run_at) if task.next_run_at else None),
            (
                "last run",
                [shorten_id(last_receipt.run.id), " ", *format_last_run(last_receipt.run)] if last_receipt else None,
            ),
            ("waiting", (last_receipt.why_blocked, "yellow") if last_receipt and last_receipt.why_blocked else None),
            (
                "revision",
                f"{task.revision.number}, by {task.revision.author}, {format_local_time(task.revision.created_at)}",
            ),
            ("grant", format_grant(grant)),
            *label_rows("allows", grant.authority.permissions.in_words() if grant else []),
            *label_rows("ignores", grant.authority.ignored if grant else []),
            *label_rows("scripts", [script.path for script in grant.authority.scripts] if grant else []),
            *(grant.authority.describe_providers() if grant else ()),
            ("expires", format_time_and_distance(grant.expires_at) if grant and grant.expires_at else None),
            ("manifest", task.source),
            ("drift", (drift.message, "yellow") if drift else None),
            ("id", task.id),
        ]
    )
    print_task_work(out, definition)


def print_task_work(out: Terminal, definition: Definition) -> None:
    """Print what a task runs, with its workspace, variables, parameters and artifacts."""
    for heading, text in describe_work_steps(definition):
        out.print_heading(heading)
        out.print_quote(text)
    variables = [f"{name}={value}" for name, value in definition.env.items()]
    parameters = [f"{name}: {parameter.in_words}" for name, parameter in definition.parameters.items()]
    out.print_fields(
        [
            ("in", definition.place_in_words),
            *label_rows("with", variables),
            *label_rows("takes", parameters),
            *label_rows("keeps", definition.artifacts),
        ]
    )
