"""serve, tick."""

import logging
import threading
from contextlib import ExitStack
from typing import Annotated

import typer

from remit.app import open_session
from remit.cli.options import Json, Port, Yes
from remit.cli.render import words
from remit.cli.server_log import server_log
from remit.cli.signals import on_stop_signal
from remit.cli.terminal import Terminal
from remit.control import halt, signing_in
from remit.control.session import Session
from remit.model.actor import Scope
from remit.model.errors import BadInput
from remit.model.ids import short
from remit.model.wording import counted, took
from remit.model.worker import Role
from remit.scheduler.loop import Loop
from remit.scheduler.tally import Sweep, Tally
from remit.server.doorway import doorway

log = logging.getLogger(__name__)


def serve(
    port: Port = None,
    no_scheduler: Annotated[
        bool, typer.Option("--no-scheduler", help="Start runs only when the API is asked for a sweep.")
    ] = False,
    yes: Yes = False,
    as_json: Json = False,
) -> None:
    """Ctrl-C or SIGTERM lets the runs in hand finish; a second one cancels them."""
    serve_until_stopped(open_session(thorough=True), port, as_json, scheduling=not no_scheduler)


def tick(yes: Yes = False, as_json: Json = False) -> None:
    """For a machine where cron or a timer drives Remit."""
    session = open_session()
    session.require(Scope.SWEEP)
    session.config.require_workers()
    with server_log(to_stderr=as_json):
        tally = _work(session, Role.TICK, None)
        _log_counts("Swept", tally, as_json)
    if as_json:
        Terminal(as_json).document(vars(tally))


def serve_until_stopped(session: Session, port: int | None, as_json: bool, *, scheduling: bool = True) -> None:
    session.require(Scope.ADMIN)
    config, tally = session.config, Tally()
    workers = config.scheduler.workers if scheduling else 0
    if not config.api.enabled and (port is not None or not workers):
        raise BadInput("The API is switched off in config.toml, so there is nothing to listen for.")
    with server_log(to_stderr=as_json), ExitStack() as stack:
        url = stack.enter_context(doorway(session.home, config.api, port)) if config.api.enabled else None
        place = f"{session.home.root}{f' at {url}' if url else ''}"
        if url:
            log.info("To see it in a browser, once: %s", signing_in.link(session, url=url))
        if workers:
            tally = _work(session, Role.SERVE, f"Serving {place} with {counted(workers, 'worker')}. Ctrl-C stops.")
        else:
            stopped = threading.Event()
            with on_stop_signal(stopped.set):
                log.info("Serving %s with no scheduler, so nothing starts by itself. Ctrl-C stops.", place)
                stopped.wait()
        _log_counts("Stopped", tally, as_json)
    if as_json:
        Terminal(as_json).document(vars(tally))


def _work(session: Session, role: Role, greeting: str | None) -> Tally:
    tally, stopping = Tally(), False

    def stop() -> None:
        nonlocal stopping
        if stopping:
            log.info("Cancelling %s.", counted(loop.running, "run"))
            loop.abort(session.actor.name)
        else:
            if loop.running:
                log.info("Waiting for %s to finish. Stop again to cancel.", counted(loop.running, "run"))
            loop.drain()
        stopping = True

    def observe(sweep: Sweep) -> None:
        tally.add(sweep)
        if lines := _log_lines(sweep):
            log.info("%s", "\n".join(lines))

    with Loop(session.store, session.home, session.config, role) as loop, on_stop_signal(stop):
        if greeting:
            log.info("%s", greeting)
        if halted := halt.current(session):
            log.warning("%s", halt.in_words(halted))
        loop.run(observe)
    return tally


def _log_counts(verb: str, tally: Tally, as_json: bool) -> None:
    if not as_json:
        counts = ", ".join(f"{count:,} {name}" for name, count in vars(tally).items() if count)
        log.info("%s: %s.", verb, counts or "nothing was due")


def _log_lines(sweep: Sweep) -> list[str]:
    finished = [
        f"{short(run.id)}  {run.task} {words.status(run)[0]}{f' in {took(run)}' if run.started_at else ''}"
        for run in sweep.finished
    ]
    going = [*((run, "will be tried again") for run in sweep.retrying), *((run, "started") for run in sweep.started)]
    return [*finished, *(f"{short(run.id)}  {run.task} {what}" for run, what in going)]
