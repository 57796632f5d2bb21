"""serve, worker, tick."""

from typing import Annotated

import typer

from remit.app import open_session
from remit.cli.options import EvenWithoutSandbox, Json, Port, Yes
from remit.cli.serving import failure_as_event, serve_until_stopped, server_session, sweep_once, work_until_stopped
from remit.config import MOST_WORKERS


def serve(
    port: Port = None,
    no_scheduler: Annotated[
        bool, typer.Option("--no-scheduler", help="Start runs only when the API is asked for a sweep.")
    ] = False,
    no_link: Annotated[bool, typer.Option("--no-link", help="Print no sign-in link, even at a terminal.")] = False,
    even_without_sandbox: EvenWithoutSandbox = False,
    yes: Yes = False,
    as_json: Json = False,
) -> None:
    """Ctrl-C or SIGTERM lets the runs in hand finish; a second one cancels them. SIGHUP hands over to a new process."""
    with failure_as_event(as_json):
        serve_until_stopped(
            server_session(thorough=True),
            port,
            as_json,
            scheduling=not no_scheduler,
            link=not no_link,
            even_without_sandbox=even_without_sandbox,
        )


def worker(
    label: Annotated[
        list[str] | None, typer.Option(metavar="L", help="Also take the runs of tasks whose `runs_on` is this.")
    ] = None,
    workers: Annotated[
        int | None, typer.Option(metavar="N", min=1, max=MOST_WORKERS, help="How many runs it takes at a time.")
    ] = None,
    even_without_sandbox: EvenWithoutSandbox = False,
    yes: Yes = False,
    as_json: Json = False,
) -> None:
    """It fires no slots and serves no pages, so `remit serve` must be running somewhere.

    Ctrl-C or SIGTERM lets the runs in hand finish; a second one cancels them. SIGHUP hands over to a new process.
    """
    with failure_as_event(as_json):
        work_until_stopped(server_session(), label or (), workers, as_json, even_without_sandbox=even_without_sandbox)


def tick(even_without_sandbox: EvenWithoutSandbox = False, yes: Yes = False, as_json: Json = False) -> None:
    """For a machine where cron or a timer drives Remit."""
    with failure_as_event(as_json):
        sweep_once(open_session(), as_json, even_without_sandbox=even_without_sandbox)
