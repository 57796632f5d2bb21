"""`remit service`, whose commands have systemd or launchd keep Remit running."""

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
from remit.operations.service.restart_pipes import list_restartable
from remit.transitions.late_runs import DRAINING

group = typer.Typer(add_completion=False, rich_markup_mode=None)

_STOPPING_MESSAGE = "Stopping the service. Any runs in hand finish first."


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
    arguments = files.build_arguments(worker, labels or (), even_without_sandbox=even_without_sandbox)
    path, text = service.plan_file(home, name, arguments)
    if only_print:
        return out.print_json({"file": str(path), "text": text}) if as_json else print(text, end="")
    session = open_session()
    if service.get_status(home).running:
        out.print_paragraph(
            "The service is running. If its file has to change, it restarts once the runs in hand finish."
        )
    return _print_status(out, service.install(session, name, arguments, linger=not no_linger))


@group.command()
def status(as_json: Json = False) -> None:
    """Say whether this home's service is installed and running."""
    _print_status(Terminal(as_json), service.get_status(_locate_home()))


@group.command()
def restart(yes: Yes = False, as_json: Json = False) -> None:
    """Hand over to a new server, which takes the schedule and the port at once. The old one finishes its runs."""
    out, home = Terminal(as_json), _locate_home()
    if (
        not list_restartable(home)
        and (service_status := service.get_status(home)).installed
        and (service_status.running or service_status.draining)
    ):
        out.print_paragraph(_STOPPING_MESSAGE)
    restarted = restart_servers(home)
    if as_json:
        out.print_json(vars(restarted))
    elif restarted.handed_over:
        out.print_paragraph("Restarted. Runs that were in hand go on under the old process until they finish.")
    else:
        out.print_paragraph("Started the service.")


@group.command()
def uninstall(yes: Yes = False, as_json: Json = False) -> None:
    """Stop the service, once the runs in hand have finished, and remove it. Tasks and history stay."""
    out, home = Terminal(as_json), _locate_home()
    if service.get_status(home).running:
        out.print_paragraph(_STOPPING_MESSAGE)
    removed = service.uninstall(home)
    if as_json:
        out.print_json({"removed": removed and str(removed)})
    elif removed:
        out.print_paragraph(f"Removed {removed}. Nothing starts by itself now.")
    else:
        out.print_paragraph(f"There is no service for {home.root}.")


def _locate_home() -> Home:
    """Locate the home. The store is opened only to check a token, so that a damaged store blocks nothing here."""
    if os.environ.get("REMIT_TOKEN"):
        open_session().require(Scope.ADMIN)
    return Home.locate()


def _print_status(out: Terminal, service_status: service.ServiceStatus) -> None:
    if out.as_json:
        return out.print_json(vars(service_status))
    if service_status.draining:
        out.print_warning(DRAINING)
    if not service_status.installed:
        out.print_paragraph(f"There is no service for {service_status.home}.")
        return out.print_suggestion("Install one", Command("service install"))
    state = ("running", "green") if service_status.running else ("not running", "red")
    state = ("draining", "yellow") if service_status.draining else state
    out.print_line(f"The {service_status.manager} service is installed, and ", state, ".")
    out.print_fields(
        [
            ("Home", service_status.home),
            ("File", service_status.file),
            ("Address", service_status.url),
            ("Log", service_status.log),
        ]
    )
    for warning in service_status.warnings:
        out.print_warning(warning)
    if service_status.url:
        out.print_suggestion("Sign in", Command("open"))
    elif not (service_status.running or service_status.draining):
        out.print_suggestion(
            "Start it", Command("service install", options="--worker" if service_status.is_worker else "")
        )
    return None
