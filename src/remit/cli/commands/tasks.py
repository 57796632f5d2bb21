"""list, show, audit."""

from typing import Annotated

import typer

from remit.app import open_session
from remit.cli.guidance import suggest_next, warn_if_unserved
from remit.cli.options import Json, Limit, Name, OptionalName
from remit.cli.render import words
from remit.cli.render.task_list import task_table, warn_of_drift
from remit.cli.render.trees import print_task_tree
from remit.cli.terminal import Terminal
from remit.control import documents, inbox
from remit.control.queries import chains, inspect
from remit.control.tasks import drift
from remit.model.advice import Command
from remit.model.wording import counted, detail_of


def list_tasks(
    with_deleted: Annotated[bool, typer.Option("--all", help="Deleted tasks too.")] = False, as_json: Json = False
) -> None:
    session, out = open_session(), Terminal(as_json)
    found = inspect.tasks(session, with_deleted=with_deleted)
    drifts = drift.of_tasks(session, (each.task for each in found))
    if as_json:
        out.document([_document(each, drifts.get(each.task.id)) for each in found])
    elif not found:
        out.say("There are no tasks yet.")
        out.suggest("Make one", Command("add", "hello", options="--shell 'echo hello' --schedule 'every 5m'"))
    else:
        task_table(out, found, drifts)
        warn_of_drift(out, [each.task for each in found if each.task.id in drifts], drifts)
        if unread := inbox.count(session):
            out.suggest(f"You have {counted(unread, 'notice')}", Command("inbox"))
    warn_if_unserved(out, session, [each.task for each in found], always=not as_json)


def show(name: Name, as_json: Json = False) -> None:
    from remit.cli.render.tasks import task_details  # it loads the schedules, which `list` does without

    session, out = open_session(), Terminal(as_json)
    found = inspect.task(session, name)
    drifted = drift.of_task(session, found.task)
    if as_json:
        out.document(_document(found, drifted))
    else:
        task_details(out, found, drifted)
        if found.task.has_children or found.task.definition.after:
            out.heading("Chain")
            print_task_tree(out, chains.of_tasks(session, found.task.id)[0])
        out.say()
        suggest_next(out, found.task)
    warn_if_unserved(out, session, [found.task])


def audit(name: OptionalName = None, limit: Limit = 100, as_json: Json = False) -> None:
    """Newest first. Deleted tasks are here too."""
    out, changes = Terminal(as_json), inspect.audit(open_session(), name, limit)
    if as_json:
        out.document([documents.audit_entry(each) for each in changes])
    elif not changes:
        out.say("Nothing has been changed yet.")
    else:
        out.table(
            ("time", "actor", "action", "task", "revision", "detail"),
            [
                (words.local(c.at), c.actor, c.action, (c.task or "-", "bold"), str(c.revision or "-"), detail_of(c))
                for c in changes
            ],
        )


def _document(overview: inspect.Overview, drifted: drift.Drift | None) -> documents.Document:
    return documents.task(overview) | ({"drift": drifted.to_json()} if drifted else {})
