"""service install, service status, service restart, service uninstall."""

import os
from typing import Annotated

import typer

from remit.app import open_session
from remit.cli.options import EvenWithoutSandbox, Json, Yes
from remit.cli.terminal import Terminal
from remit.home import Home
from remit.model.access.actor import Scope
from remit.model.advice import Command
from remit.operations.service import files
from remit.operations.service import install as service
from remit.operations.service.restart import restart as restart_servers
from remit.operations.service.restart_pipes import able_to_hand_over
from remit.transitions.late_runs import DRAINING

group = typer.Typer(add_completion=False, rich_markup_mode=None)

_WAITING = "Stopping the service. Any runs in hand finish first."


@group.command()
def install(
    name: Annotated[str | None, typer.Option("--name", metavar="NAME", help="For a second home.")] = None,
    worker: Annotated[bool, typer.Option("--worker", help="Run `remit worker`, and not `remit serve`.")] = False,
    labels: Annotated[
        list[str] | None, typer.Option("--label", metavar="LABEL", help="The worker's. Repeatable.")
    ] = None,
    even_without_sandbox: EvenWithoutSandbox = False,
    only_print: Annotated[bool, typer.Option("--print", help="Print the file, and change nothing.")] = False,
    no_linger: Annotated[bool, typer.Option("--no-linger", help="Do not ask to run while logged out.")] = False,
    yes: Yes = False,
    as_json: Json = False,
) -> None:
    """Start `remit serve` now, and keep it running: a systemd user unit, or a launchd agent."""
    out, home = Terminal(as_json), Home.locate()
    arguments = files.arguments_for(worker, labels or (), even_without_sandbox=even_without_sandbox)
    path, text = service.file_for(home, name, arguments)
    if only_print:
        return out.document({"file": str(path), "text": text}) if as_json else print(text, end="")
    session = open_session()
    if service.status(home).running:
        out.tell("The service is running. If its file has to change, it restarts once the runs in hand finish.")
    return _show(out, service.install(session, name, arguments, linger=not no_linger))


@group.command()
def status(as_json: Json = False) -> None:
    """Say whether this home's service is installed and running."""
    _show(Terminal(as_json), service.status(_home()))


@group.command()
def restart(yes: Yes = False, as_json: Json = False) -> None:
    """Hand over to a new server, which takes the schedule and the port at once. The old one finishes its runs."""
    out, home = Terminal(as_json), _home()
    if (
        not able_to_hand_over(home)
        and (standing := service.status(home)).installed
        and (standing.running or standing.draining)
    ):
        out.tell(_WAITING)
    done = restart_servers(home)
    if as_json:
        out.document(vars(done))
    elif done.handed_over:
        out.tell("Restarted. Runs that were in hand go on under the old process until they finish.")
    else:
        out.tell("Started the service.")


@group.command()
def uninstall(yes: Yes = False, as_json: Json = False) -> None:
    """Stop the service, once the runs in hand have finished, and remove it. Tasks and history stay."""
    out, home = Terminal(as_json), _home()
    if service.status(home).running:
        out.tell(_WAITING)
    removed = service.uninstall(home)
    if as_json:
        out.document({"removed": removed and str(removed)})
    elif removed:
        out.tell(f"Removed {removed}. Nothing starts by itself now.")
    else:
        out.tell(f"There is no service for {home.root}.")


def _home() -> Home:
    """The store is opened only to check a token, so that a damaged one stands in nobody's way."""
    if os.environ.get("REMIT_TOKEN"):
        open_session().require(Scope.ADMIN)
    return Home.locate()


def _show(out: Terminal, standing: service.ServiceStatus) -> None:
    if out.as_json:
        return out.document(vars(standing))
    if standing.draining:
        out.warn(DRAINING)
    if not standing.installed:
        out.tell(f"There is no service for {standing.home}.")
        return out.suggest("Install one", Command("service install"))
    state = ("running", "green") if standing.running else ("not running", "red")
    state = ("draining", "yellow") if standing.draining else state
    out.say(f"The {standing.manager} service is installed, and ", state, ".")
    out.fields([("Home", standing.home), ("File", standing.file), ("Address", standing.url), ("Log", standing.log)])
    for warning in standing.warnings:
        out.warn(warning)
    if standing.url:
        out.suggest("Sign in", Command("open"))
    elif not (standing.running or standing.draining):
        out.suggest("Start it", Command("service install", options="--worker" if standing.is_worker else ""))
    return None
