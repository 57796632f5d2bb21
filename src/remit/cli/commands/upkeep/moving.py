"""`remit move`, `migrate` and `resettle`, which move a store to PostgreSQL, upgrade it, and reopen a restored one."""

import os
from dataclasses import asdict
from typing import Annotated

import typer

from remit.app import make_session, open_session, settle_abandoned_runs
from remit.cli.options import Json, Yes
from remit.cli.progress import progress_bar
from remit.cli.render.restoring import print_resettled, warn_of_reverted_changes
from remit.cli.terminal import Terminal
from remit.control import halt
from remit.home import Home, account_name
from remit.model.access.actor import Actor
from remit.model.advice import Command, linked_step
from remit.model.errors import BadInput, Forbidden
from remit.model.messages.wording import format_count
from remit.operations import migrate as migrating
from remit.operations import move_to_postgres
from remit.operations.backups import after_restore
from remit.operations.open_store import URL_VARIABLE, open_home_store, read_database_url
from remit.operations.service import install as service

_URL_HELP = f"An empty database. By default {URL_VARIABLE}, which keeps a password off the command line."
_OLD_VARIABLE = "REMIT_OLD_DATABASE_URL"
_OLD_HELP = (
    f"The database that it replaces, to carry over what was paused, deleted or narrowed. Or set {_OLD_VARIABLE}."
)


def move(
    url: Annotated[str | None, typer.Argument(metavar="[URL]", help=_URL_HELP, show_default=False)] = None,
    yes: Yes = False,
    as_json: Json = False,
) -> None:
    """Stop Remit first. Every row and file is copied and checked. If it is cut off, run it again."""
    home, out = Home.locate(), Terminal(as_json)
    if not (url := url or read_database_url()):
        raise BadInput(f"Name the database: set {URL_VARIABLE}, as in postgresql://remit:PASSWORD@db.example/remit.")
    move_to_postgres.require_movable(home)

    def confirm_move(database: str) -> bool:
        return yes or out.confirm(f"Move the store of {home.root} to {database}?")

    session = make_session(open_home_store(home, None, thorough=True), home)
    moved = move_to_postgres.move(session, url, confirm_move, settle_abandoned_runs, progress_bar)
    if as_json:
        out.print_json(vars(moved) | {"kept": str(moved.kept)})
    else:
        counts = f"{format_count(moved.rows['tasks'], 'task')} and {format_count(moved.rows['runs'], 'run')}"
        out.print_paragraph(
            f"Moved {counts} to {moved.place}. All {sum(moved.rows.values()):,} rows and every file match."
        )
        out.print_fields(
            [
                ("Queued", f"{format_count(moved.queued, 'run')}, for the next worker." if moved.queued else None),
                (
                    "Ambiguous",
                    f"{format_count(moved.cut_off, 'attempt')}, whose worker had died." if moved.cut_off else None,
                ),
                ("Old store", f"{moved.kept}, until you remove it."),
            ]
        )
    out.print_warning(f"From now on every command in this home needs {URL_VARIABLE}.")
    if service.get_status(home).installed:
        out.print_warning("So does its service. " + linked_step("With that set", Command("service install")))


def migrate(yes: Yes = False, as_json: Json = False) -> None:
    """Stop every node and take a dump first. Remit makes no copy, and an older Remit cannot use it afterwards."""
    home, out = Home.locate(), Terminal(as_json)
    if os.environ.get("REMIT_TOKEN"):
        raise Forbidden("A token cannot be checked in a store of an older format, so this does not take REMIT_TOKEN.")
    home.create()

    def confirm_upgrade(database: str) -> bool:
        return yes or out.confirm(f"Upgrade {database}? Only a dump that you have taken can bring it back.")

    migrated = migrating.migrate(home, read_database_url(), Actor(account_name(), ""), confirm_upgrade)
    if as_json:
        out.print_json(vars(migrated))
    elif migrated.was:
        formats = f"from format {migrated.was} to {migrated.format}"
        out.print_paragraph(f"Upgraded {migrated.place} {formats}. Start each node with this Remit.")
    else:
        out.print_paragraph(f"{migrated.place} has this Remit's format already.")


def resettle(
    nothing_ran: Annotated[
        bool, typer.Option("--nothing-ran", help="Every node was stopped before the dump, so go on from it as it is.")
    ] = False,
    old: Annotated[str | None, typer.Option(metavar="URL", help=_OLD_HELP)] = None,
    yes: Yes = False,
    as_json: Json = False,
) -> None:
    """After pg_restore, with every node stopped. Whatever it had still to do is marked ambiguous, and not done."""
    session, out = open_session(allow_restored=True), Terminal(as_json)
    after_restore.require_reconcilable(session)
    question = (
        "Go on from {} as it is?" if nothing_ran else "Give up all that {} had still to do, as it may have been done?"
    )
    old_url = old or os.environ.get(_OLD_VARIABLE, "").strip() or None
    if not (old_url or nothing_ran):
        question = f"No old database is named with --old, so Remit will start halted. {question}"
    if not yes:
        out.require_yes(question.format(session.store.location), "Nothing was changed.")
    resettled = after_restore.reconcile_postgres(session, nothing_ran=nothing_ran, old_url=old_url)
    halted = halt.get_current(session)
    if as_json:
        out.print_json(asdict(resettled) | {"halted": bool(halted)})
    else:
        out.print_paragraph(f"{session.store.location} can be used again.")
        print_resettled(out, resettled)
    if not nothing_ran:
        warn_of_reverted_changes(out, resettled)
    if halted:
        out.print_warning(halt.describe_halt_with_advice(halted))
