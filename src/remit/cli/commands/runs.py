"""runs, receipt, logs, artifact, cancel."""

import io
import shutil
import sys
import time
from pathlib import Path
from typing import Annotated

import typer

from remit.app import open_session
from remit.cli.options import Json, Limit, OptionalName, RunId, Yes
from remit.cli.render.runs import print_receipt, run_table, verdict
from remit.cli.render.tasks import warn_if_halted
from remit.cli.render.transcript import POLL_SECONDS, follow, print_transcript
from remit.cli.terminal import Terminal
from remit.control import chains, documents, inspect
from remit.control import runs as run_control
from remit.control.inspect import Receipt
from remit.control.session import Session
from remit.model.errors import BadInput
from remit.model.ids import short
from remit.model.safe_text import printable
from remit.model.worker import Role
from remit.runfiles.artifacts import Kept
from remit.scheduler.loop import Loop

_CANCEL_WAIT_SECONDS = 30


def runs(name: OptionalName = None, limit: Limit = 20, as_json: Json = False) -> None:
    session, out = open_session(), Terminal(as_json)
    found = inspect.runs(session, name, limit)
    if as_json:
        out.document([documents.receipt(each) for each in found])
    elif found:
        run_table(out, found)
    else:
        out.say("There are no runs yet.")
    _warn_if_abandoned(session, found, as_json)
    warn_if_halted(out, session)


def receipt(run: RunId, as_json: Json = False) -> None:
    session, out = open_session(), Terminal(as_json)
    found = inspect.receipt(session, run)
    if as_json:
        out.document(documents.receipt(found))
    else:
        print_receipt(out, found, chains.of_runs(session, found.run.id))
    _warn_if_abandoned(session, [found], as_json)


def logs(
    run: RunId,
    keep_up: Annotated[bool, typer.Option("--follow", "-f", help="Keep printing until the run ends.")] = False,
    as_json: Json = False,
) -> None:
    session, out = open_session(), Terminal(as_json)
    found = inspect.receipt(session, run).run
    entries = follow(inspect.transcript(session, found), lambda: not keep_up or inspect.is_over(session, found.id))
    if as_json:
        out.document([documents.entry(each) for each in entries])
    else:
        print_transcript(out, entries)
    latest = inspect.receipt(session, found.id)
    if not as_json and (keep_up or not latest.attempts):
        verdict(Terminal(False, stderr=True), latest.run)
    _warn_if_abandoned(session, [latest], as_json)


def artifact(
    run: RunId,
    file: Annotated[str, typer.Argument(metavar="FILE", help="Its name on the receipt.")],
    output: Annotated[Path | None, typer.Option("--output", "-o", metavar="PATH", help="Save it here.")] = None,
    as_json: Json = False,
) -> None:
    """It is checked against the hash on the receipt first. Piped or saved, it is byte for byte what the run left."""
    kept, source = inspect.artifact(open_session(), run, file)
    path = _save(source, output) if output else source if isinstance(source, Path) else None
    if as_json:
        Terminal(as_json).document(vars(kept) | {"path": path and str(path)})
    elif output:
        Terminal(as_json).say(f"Saved {path}")
    elif sys.stdout.isatty():
        with io.TextIOWrapper(source.open("rb"), encoding="utf-8", errors="replace") as text:
            while chunk := text.read(65536):
                sys.stdout.write(printable(chunk))
    else:
        with source.open("rb") as content:
            shutil.copyfileobj(content, sys.stdout.buffer)


def _save(source: Kept, output: Path) -> Path:
    try:
        if isinstance(source, Path):
            return Path(shutil.copy(source, output)).absolute()
        target = output / source.name if output.is_dir() else output
        with source.open("rb") as content, target.open("wb") as copy:
            shutil.copyfileobj(content, copy)
    except OSError as error:
        raise BadInput(f"{output} cannot be written: {error.strerror or error}.") from error
    return target.absolute()


def cancel(run: RunId, yes: Yes = False, as_json: Json = False) -> None:
    """Ends all of its processes, and waits for its worker to confirm that."""
    session, out = open_session(), Terminal(as_json)
    run_id, deadline = run_control.cancel(session, run).id, time.monotonic() + _CANCEL_WAIT_SECONDS
    if inspect.is_abandoned(session, run_id):
        # Signing on as a worker settles what dead ones left.
        with Loop(session.store, session.home, session.config, Role.RUN):
            pass
    while not inspect.is_over(session, run_id) and time.monotonic() < deadline:
        time.sleep(POLL_SECONDS)
    found = inspect.receipt(session, run_id)
    if as_json:
        out.document(documents.receipt(found))
    else:
        verdict(out, found.run)
    _warn_if_abandoned(session, [found], as_json)


def _warn_if_abandoned(session: Session, receipts: list[Receipt], as_json: bool) -> None:
    live = (each.run.id for each in receipts if each.run.status.is_live and not each.stranded)
    if abandoned := next((run_id for run_id in live if inspect.is_abandoned(session, run_id)), None):
        message = f"No worker is there for run {short(abandoned)}. The next one will see to it: remit tick"
        Terminal(as_json, stderr=True).warn(message)
