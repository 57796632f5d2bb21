"""Being a worker with a log, for `serve`, `up`, `worker` and `tick`."""

import logging
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress

import typer

from remit.cli import run_log
from remit.cli.exits import NOT_SUCCEEDED, status_of
from remit.cli.server_log import is_at_a_terminal, server_log
from remit.cli.signals import on_stop_signal
from remit.cli.terminal import Terminal
from remit.config import Config
from remit.control import halt, keys, signing_in
from remit.control.session import Session
from remit.control.workers import require_sandbox
from remit.home import Home
from remit.model.actor import Scope
from remit.model.errors import BadInput, RemitError
from remit.model.wording import counted
from remit.model.worker import Role
from remit.scheduler.loop import Loop
from remit.scheduler.runners import sandbox_in_use
from remit.scheduler.tally import Sweep, Tally
from remit.server.doorway import doorway
from remit.server.json_log import event

log = logging.getLogger(__name__)


def serve_until_stopped(
    session: Session,
    port: int | None,
    as_json: bool,
    *,
    scheduling: bool = True,
    link: bool = True,
    even_without_sandbox: bool = False,
) -> None:
    session.require(Scope.ADMIN)
    config, tally = session.config, Tally()
    workers, scheduling = config.scheduler.workers if scheduling else 0, scheduling and session.has_workers
    if not config.api.enabled and (port is not None or not scheduling):
        raise BadInput("The API is switched off in config.toml, so there is nothing to listen for.")
    if not even_without_sandbox:  # with no scheduler too, as its sweeps take runs
        require_sandbox(session, Role.SERVE)
    with server_log(to_stderr=as_json, structured=_is_structured(config)), ExitStack() as stack:
        door = doorway(session.home, config, port, scheduling=scheduling)
        url = stack.enter_context(door) if config.api.enabled else None
        place = f"{session.store.place if session.store.is_shared else session.home.root}{f' at {url}' if url else ''}"
        serving = event("serving", home=str(session.home.root), url=url, workers=workers)
        # A log that is kept or collected has other readers, and a link would sign any of them in.
        if url and link and not _is_structured(config) and is_at_a_terminal(to_stderr=as_json):
            log.info("To see it in a browser, once: %s", signing_in.link(session, url=url))
        elif url and not _is_structured(config):
            log.info("To see it in a browser: remit open")
        if scheduling:
            greeting = f"Serving {place} with {counted(workers, 'worker')}. Ctrl-C stops."
            tally = _work(session, Role.SERVE, lambda: log.info("%s", greeting, extra=serving))
        else:
            stopped = threading.Event()
            with on_stop_signal(stopped.set):
                log.info(
                    "Serving %s with no scheduler, so nothing starts by itself. Ctrl-C stops.", place, extra=serving
                )
                stopped.wait()
        _log_counts("Stopped", tally, config, as_json)
    if as_json:
        Terminal(as_json).document(vars(tally))


def work_until_stopped(
    session: Session, labels: Sequence[str], workers: int | None, as_json: bool, *, even_without_sandbox: bool
) -> None:
    session.require(Scope.ADMIN)
    session.config = config = session.config.for_worker(labels, workers)
    if not even_without_sandbox:
        require_sandbox(session, Role.WORKER)
    places, held = config.scheduler.workers, config.scheduler.labels
    with_labels = f", with the labels {', '.join(held)}" if held else ""
    greeting = f"Working for {session.store.place}, {counted(places, 'run')} at a time{with_labels}. Ctrl-C stops."
    working = event("working", home=str(session.home.root), workers=places, labels=held)
    with server_log(to_stderr=as_json, structured=_is_structured(config)):
        tally = _work(session, Role.WORKER, lambda: log.info("%s", greeting, extra=working))
        _log_counts("Stopped", tally, config, as_json)
    if as_json:
        Terminal(as_json).document(vars(tally))


def sweep_once(session: Session, as_json: bool, *, even_without_sandbox: bool) -> None:
    session.require(Scope.SWEEP)
    session.require_workers()
    if not even_without_sandbox:
        require_sandbox(session, Role.TICK)
    with server_log(to_stderr=as_json, structured=_is_structured(session.config)):
        tally = _work(session, Role.TICK, None)
        _log_counts("Swept", tally, session.config, as_json)
    if as_json:
        Terminal(as_json).document(vars(tally))


def _work(session: Session, role: Role, greet: Callable[[], None] | None) -> Tally:
    tally, stopping, is_structured = Tally(), False, _is_structured(session.config)

    def stop() -> None:
        nonlocal stopping
        if stopping:
            log.info("Cancelling %s.", counted(loop.running, "run"), extra=event("cancelling", runs=loop.running))
            loop.abort(session.actor.name)
        else:
            if loop.running:
                waiting = f"Waiting for {counted(loop.running, 'run')} to finish. Stop again to cancel."
                log.info("%s", waiting, extra=event("draining", runs=loop.running))
            loop.drain()
        stopping = True

    def observe(sweep: Sweep) -> None:
        tally.add(sweep)
        if is_structured:
            if sweep.finished or sweep.retrying or sweep.started:
                log.info("", extra={"events": run_log.events_of(sweep)})
        elif lines := run_log.lines_of(sweep):
            log.info("%s", "\n".join(lines))

    keys.require_to_work(session.store, session.home)
    stays_to_run = role.stays and session.config.scheduler.workers > 0
    sandbox = sandbox_in_use(session.config.sandbox.use) if stays_to_run else None
    with Loop(session.store, session.home, session.config, role, sandbox) as loop, on_stop_signal(stop):
        if greet:
            greet()
        if stays_to_run and not sandbox:
            log.warning(
                "No sandbox works here, so confined runs will fail. See: remit doctor", extra=event("no-sandbox")
            )
        if halted := halt.current(session):
            log.warning("%s", halt.in_words(halted), extra=event("halted"))
        loop.run(observe)
    return tally


def _log_counts(verb: str, tally: Tally, config: Config, as_json: bool) -> None:
    if not as_json or _is_structured(config):
        counts = ", ".join(f"{count:,} {name}" for name, count in vars(tally).items() if count)
        log.info("%s: %s.", verb, counts or "nothing was due", extra=event(verb.lower(), **vars(tally)))


def _is_structured(config: Config) -> bool:
    return config.log.format == "json"


@contextmanager
def failure_as_event(as_json: bool) -> Iterator[None]:
    """In a log of JSON, the reason for giving up is JSON too. With `--json` it is the command's document."""
    try:
        yield
    except Exception as error:
        is_structured = False
        with suppress(RemitError):
            is_structured = _is_structured(Config.load(Home.locate()))
        if as_json or not is_structured or os.environ.get("REMIT_DEBUG"):
            raise
        with server_log(to_stderr=True, structured=True):
            if not isinstance(error, RemitError):
                log.exception("Remit met an internal error.", extra=event("error", code="internal"))
                raise typer.Exit(NOT_SUCCEEDED) from error
            log.error("%s", error.message, extra=event("error", code=error.code))
            raise typer.Exit(status_of(error)) from error
