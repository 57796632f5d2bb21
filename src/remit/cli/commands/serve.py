"""`remit serve`, `up`, `worker` and `tick`, the commands that start a worker."""

from typing import Annotated

import typer

from remit.app import open_session
from remit.cli.options import EvenWithoutSandbox, Json, Manifests, Port, Yes
from remit.cli.server_log import is_at_a_terminal
from remit.cli.serving import (
    open_server_session,
    reporting_server_failure,
    serve_until_stopped,
    sweep_once,
    work_until_stopped,
)
from remit.config import MAX_WORKERS
from remit.control.queries.workers import has_server_on_node
from remit.model.advice import Command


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
    with reporting_server_failure(as_json):
        serve_until_stopped(
            open_server_session(thorough=True),
            port,
            as_json,
            scheduling=not no_scheduler,
            show_link=not no_link,
            even_without_sandbox=even_without_sandbox,
        )


def up(paths: Manifests, port: Port = None, yes: Yes = False, as_json: Json = False) -> None:
    """Tasks that you have paused, or that need attention, stay as they are. So do revoked ones, with --yes."""
    # Imported here, so that the other commands do not load manifests and reviews.
    from remit.cli.progress import progress_bar
    from remit.cli.render.applied import print_applied, warn_of_passed_over, warn_of_stopped
    from remit.cli.reviewing import review_and_approve
    from remit.cli.terminal import Terminal
    from remit.control import lifecycle
    from remit.control.approval.approve import GrantTerms, make_offers
    from remit.control.tasks import propose
    from remit.control.tasks.plan import list_draft_ids

    session, out = open_session(thorough=True), Terminal(as_json)
    with progress_bar("Reading") as progress:
        reading = propose.load_manifests(session, paths, progress)
    warn_of_passed_over(out, reading.passed_over)
    if not yes and list_draft_ids(propose.plan_apply(session, reading).results):
        out.require_terminal()
    results = propose.apply_manifests(session, reading).results
    print_applied(out, results)
    out.print_line()
    drafts = list_draft_ids(results)
    approved = review_and_approve(
        out, session, make_offers(session, drafts, GrantTerms(), in_bulk=True), enable=True, yes=yes
    )
    running_again = {task.id for task in approved}
    warn_of_stopped(out, [applied for applied in results if applied.task.id not in running_again])
    lifecycle.enable_ready(session, [applied.task.id for applied in results])
    # A script or a service manager counts on this process to serve, as the other server may be about to stop.
    is_typed = not (yes or as_json) and is_at_a_terminal(to_stderr=False)
    if is_typed and port is None and has_server_on_node(session):
        out.print_line("A server is already running, and will run these tasks.")
        out.print_suggestion("To see it in a browser", Command("open"))
    else:
        serve_until_stopped(session, port, as_json)


def worker(
    label: Annotated[
        list[str] | None, typer.Option(metavar="L", help="Also take the runs of tasks whose `runs_on` is this.")
    ] = None,
    workers: Annotated[
        int | None, typer.Option(metavar="N", min=1, max=MAX_WORKERS, help="How many runs it takes at a time.")
    ] = None,
    even_without_sandbox: EvenWithoutSandbox = False,
    yes: Yes = False,
    as_json: Json = False,
) -> None:
    """It fires no slots and serves no pages, so `remit serve` must be running somewhere.

    Ctrl-C or SIGTERM lets the runs in hand finish; a second one cancels them. SIGHUP hands over to a new process.
    """
    with reporting_server_failure(as_json):
        work_until_stopped(
            open_server_session(), label or (), workers, as_json, even_without_sandbox=even_without_sandbox
        )


def tick(even_without_sandbox: EvenWithoutSandbox = False, yes: Yes = False, as_json: Json = False) -> None:
    """For a machine where cron or a timer drives Remit."""
    with reporting_server_failure(as_json):
        sweep_once(open_session(), as_json, even_without_sandbox=even_without_sandbox)
