"""`remit list`, `show` and `audit`, which show tasks and the history of changes to them."""

from typing import Annotated

import typer

from remit.app import open_session
from remit.cli.guidance import suggest_next_steps, warn_if_nothing_starts
from remit.cli.options import Json, Limit, Name, OptionalName
from remit.cli.render.formatting import format_local_time
from remit.cli.render.task_list import print_task_table, warn_of_drift
from remit.cli.render.trees import print_task_tree
from remit.cli.terminal import Terminal
from remit.control import documents, inbox
from remit.control.queries import chains, inspect
from remit.control.tasks import drift
from remit.model.advice import Command
from remit.model.messages.wording import describe_audit_detail, format_count


def list_tasks(
    with_deleted: Annotated[bool, typer.Option("--all", help="Deleted tasks too.")] = False,
    needs_you: Annotated[
        bool, typer.Option("--needs-you", help="Only tasks that are stopped, auto-paused, failing, overdue or capped.")
    ] = False,
    as_json: Json = False,
) -> None:
    session, out = open_session(), Terminal(as_json)
    overviews = inspect.list_tasks(session, with_deleted=with_deleted, needs_you=needs_you)
    drifts = drift.find_drifts(session, (overview.task for overview in overviews))
    if as_json:
        out.print_json([_build_document(overview, drifts.get(overview.task.id)) for overview in overviews])
    elif not overviews and needs_you:
        out.print_line("No task is stopped, auto-paused, failing, overdue or capped.")
    elif not overviews:
        out.print_line("There are no tasks yet.")
        out.print_suggestion("Make one", Command("add", "hello", options="--shell 'echo hello' --schedule 'every 5m'"))
    else:
        print_task_table(out, overviews, drifts)
        warn_of_drift(out, [overview.task for overview in overviews if overview.task.id in drifts], drifts)
        if unread := inbox.count_open(session):
            out.print_suggestion(f"You have {format_count(unread, 'notice')}", Command("inbox"))
    warn_if_nothing_starts(out, session, [overview.task for overview in overviews], always=not as_json)


def show(name: Name, as_json: Json = False) -> None:
    from remit.cli.render.tasks import print_task_details  # it loads the schedules, which `list` does without

    session, out = open_session(), Terminal(as_json)
    overview = inspect.get_task(session, name)
    task_drift = drift.find_drift(session, overview.task)
    if as_json:
        out.print_json(_build_document(overview, task_drift))
    else:
        print_task_details(out, overview, task_drift)
        if overview.task.has_children or overview.task.definition.after:
            out.print_heading("Chain")
            print_task_tree(out, chains.get_task_trees(session, overview.task.id)[0])
        out.print_line()
        suggest_next_steps(out, overview.task)
    warn_if_nothing_starts(out, session, [overview.task])


def audit(name: OptionalName = None, limit: Limit = 100, as_json: Json = False) -> None:
    """Newest first. Deleted tasks are here too."""
    out, changes = Terminal(as_json), inspect.list_changes(open_session(), name, limit)
    if as_json:
        out.print_json([documents.audit_entry(change) for change in changes])
    elif not changes:
        out.print_line("Nothing has been changed yet.")
    else:
        out.print_table(
            ("time", "actor", "action", "task", "revision", "detail"),
            [
                (
                    format_local_time(change.at),
                    change.actor,
                    change.action,
                    (change.task or "-", "bold"),
                    str(change.revision or "-"),
                    describe_audit_detail(change),
                )
                for change in changes
            ],
        )


def _build_document(overview: inspect.TaskOverview, task_drift: drift.Drift | None) -> documents.Document:
    return documents.task(overview) | ({"drift": task_drift.to_json()} if task_drift else {})
