"""`remit runs`, `receipt`, `logs` and `cancel`, which show runs and stop them."""

import time
from typing import Annotated

import typer

from remit.app import open_session, settle_abandoned_runs
from remit.cli.guidance import warn_if_halted
from remit.cli.options import Json, Limit, OptionalName, RunId, Yes
from remit.cli.render.runs import print_receipt, print_run_status, print_run_table
from remit.cli.render.transcript import POLL_SECONDS, follow_transcript, print_transcript
from remit.cli.terminal import Terminal
from remit.control import documents
from remit.control.queries import chains, inspect, paging
from remit.control.queries.inspect import Receipt
from remit.control.runs import run_actions
from remit.control.runs.undo import find_last_undo
from remit.control.session import Session
from remit.model.advice import Command, linked_step
from remit.model.ids import shorten_id
from remit.model.outcome import Status
from remit.model.rules.run_filter import ALL_RUNS

_CANCEL_WAIT_SECONDS = 30


def runs(
    name: OptionalName = None,
    failed: Annotated[bool, typer.Option("--failed", help="Only failed, denied and ambiguous runs.")] = False,
    status: Annotated[
        Status | None,
        typer.Option("--status", metavar="STATUS", case_sensitive=False, help="Only runs with this status."),
    ] = None,
    since: Annotated[
        str | None, typer.Option(metavar="WHEN", help="Only runs due from then on: 2027-03-01, yesterday or 6h.")
    ] = None,
    until: Annotated[
        str | None, typer.Option(metavar="WHEN", help="Only runs due before then, or on that day.")
    ] = None,
    limit: Limit = 20,
    as_json: Json = False,
) -> None:
    session, out = open_session(), Terminal(as_json)
    wanted = paging.parse_run_filter(session, status, since, until, failed=failed)
    receipts = inspect.list_runs(session, name, limit, wanted)
    if as_json:
        out.print_json([documents.receipt(receipt) for receipt in receipts])
    elif receipts:
        print_run_table(out, receipts)
    else:
        out.print_line("There are no runs yet." if wanted == ALL_RUNS else "No run matches.")
    _warn_if_abandoned(session, receipts, as_json)
    warn_if_halted(out, session)


def receipt(run: RunId, as_json: Json = False) -> None:
    session, out = open_session(), Terminal(as_json)
    run_receipt = inspect.get_receipt(session, run)
    if as_json:
        out.print_json(documents.receipt(run_receipt))
    else:
        print_receipt(
            out, run_receipt, chains.get_run_tree(session, run_receipt.run.id), find_last_undo(session, run_receipt.run)
        )
    _warn_if_abandoned(session, [run_receipt], as_json)


def logs(
    run: RunId,
    keep_up: Annotated[bool, typer.Option("--follow", "-f", help="Keep printing until the run ends.")] = False,
    as_json: Json = False,
) -> None:
    session, out = open_session(), Terminal(as_json)
    shown_run = inspect.get_receipt(session, run).run
    entries = follow_transcript(
        inspect.open_transcript(session, shown_run), lambda: not keep_up or inspect.is_over(session, shown_run.id)
    )
    if as_json:
        out.print_json([documents.transcript_entry(entry) for entry in entries])
    else:
        print_transcript(out, entries)
    latest = inspect.get_receipt(session, shown_run.id)
    if not as_json and (keep_up or not latest.attempts):
        print_run_status(Terminal(False, stderr=True), latest.run)
    _warn_if_abandoned(session, [latest], as_json)


def cancel(run: RunId, yes: Yes = False, as_json: Json = False) -> None:
    """Ends all of its processes, and waits for its worker to confirm that."""
    session, out = open_session(), Terminal(as_json)
    run_id, deadline = run_actions.cancel(session, run).id, time.monotonic() + _CANCEL_WAIT_SECONDS
    if inspect.is_abandoned(session, run_id):
        settle_abandoned_runs(session.store, session.home)
    while not inspect.is_over(session, run_id) and time.monotonic() < deadline:
        time.sleep(POLL_SECONDS)
    run_receipt = inspect.get_receipt(session, run_id)
    if as_json:
        out.print_json(documents.receipt(run_receipt))
    else:
        print_run_status(out, run_receipt.run)
    _warn_if_abandoned(session, [run_receipt], as_json)


def _warn_if_abandoned(session: Session, receipts: list[Receipt], as_json: bool) -> None:
    """Warn of the first of these runs that is live but has no worker to finish it."""
    live_ids = (receipt.run.id for receipt in receipts if receipt.run.status.is_live and not receipt.why_blocked)
    if abandoned := next((run_id for run_id in live_ids if inspect.is_abandoned(session, run_id)), None):
        fix = linked_step("The next one will see to it", Command("tick"))
        Terminal(as_json, stderr=True).print_warning(f"No worker is there for run {shorten_id(abandoned)}. " + fix)
