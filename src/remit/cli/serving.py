"""Being a worker with a log, for `serve`, `up`, `worker` and `tick`."""

import logging
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress

import typer

from remit.app import open_session, open_session_after
from remit.cli import run_log
from remit.cli.exit_codes import NOT_SUCCEEDED, status_of
from remit.cli.server_log import is_at_a_terminal, server_log
from remit.cli.server_process import ServerProcess
from remit.cli.terminal import Terminal
from remit.config import Config
from remit.control import halt, key_check
from remit.control.accounts import signing_in
from remit.control.queries.workers import EVEN_WITHOUT_SANDBOX, require_sandbox
from remit.control.session import Session
from remit.home import Home
from remit.model.access.actor import Scope
from remit.model.advice import Command, linked_step, next_step
from remit.model.errors import BadInput, RemitError
from remit.model.wording import counted
from remit.model.worker import Role
from remit.operations.service.log_rotation import rotate_log
from remit.operations.service.restart_pipes import take_port_from_draining
from remit.scheduler.loop import Loop
from remit.scheduler.no_scheduler import NoScheduler
from remit.scheduler.runners import find_working_sandbox
from remit.scheduler.sweep_result import SweepResult, SweepTotals
from remit.server.handover import Handover
from remit.server.json_log import event
from remit.server.launcher import Port, doorway
from remit.server.predecessor import predecessor

log = logging.getLogger(__name__)


def server_session(*, thorough: bool = False) -> Session:
    rotate_log(Home.locate())  # a server that fails at each start writes there too
    before = predecessor()
    return open_session_after(before.ask_for_store) if before else open_session(thorough=thorough)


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
    config, before = session.config, predecessor()
    flags = {f"--port={port}": port is not None, "--no-scheduler": not scheduling, "--no-link": True}
    workers, scheduling = config.scheduler.workers if scheduling else 0, scheduling and session.has_workers
    if not config.api.enabled and (port is not None or not scheduling):
        raise BadInput("The API is switched off in config.toml, so there is nothing to listen for.")
    if not even_without_sandbox:  # with no scheduler too, as its sweeps take runs
        require_sandbox(session, Command("serve"))
    with _staying(session, Role.SERVE, flags | {EVEN_WITHOUT_SANDBOX: even_without_sandbox}, as_json) as process:
        inherited = Port(*before.port) if before and before.port else None
        if not config.api.enabled and inherited:
            os.close(inherited.descriptor)
        if not before:
            take_port_from_draining(session.home)
        door = doorway(session.home, config, port, scheduling=scheduling, inherited=inherited)
        url = process.listen(door) if config.api.enabled else None
        place = (
            f"{session.store.location if session.store.is_shared else session.home.root}{f' at {url}' if url else ''}"
        )
        serving = event("serving", home=str(session.home.root), url=url, workers=workers)
        # A log that is kept or collected has other readers, and a link would sign any of them in.
        if url and link and not _is_structured(config) and is_at_a_terminal(to_stderr=as_json):
            log.info("To see it in a browser, once: %s", signing_in.link(session, url=url))
        elif url and not _is_structured(config):
            log.info(next_step("To see it in a browser", Command("open")))
        if scheduling:
            greeting = f"Serving {place} with {counted(workers, 'worker')}. Ctrl-C stops."
            _work(session, Role.SERVE, process, lambda: log.info("%s", greeting, extra=serving))
        else:
            with process.at_work(idle := NoScheduler(session.store)):
                log.info(
                    "Serving %s with no scheduler, so nothing starts by itself. Ctrl-C stops.", place, extra=serving
                )
                idle.run()


def work_until_stopped(
    session: Session, labels: Sequence[str], workers: int | None, as_json: bool, *, even_without_sandbox: bool
) -> None:
    session.require(Scope.ADMIN)
    session.config = config = session.config.for_worker(labels, workers)
    if not even_without_sandbox:
        require_sandbox(session, Command("worker"))
    flags = {f"--label={each}": True for each in labels} | {f"--workers={workers}": workers is not None}
    places, held = config.scheduler.workers, config.scheduler.labels
    with_labels = f", with the labels {', '.join(held)}" if held else ""
    greeting = f"Working for {session.store.location}, {counted(places, 'run')} at a time{with_labels}. Ctrl-C stops."
    working = event("working", home=str(session.home.root), workers=places, labels=held)
    with _staying(session, Role.WORKER, flags | {EVEN_WITHOUT_SANDBOX: even_without_sandbox}, as_json) as process:
        _work(session, Role.WORKER, process, lambda: log.info("%s", greeting, extra=working))


def sweep_once(session: Session, as_json: bool, *, even_without_sandbox: bool) -> None:
    session.require(Scope.SWEEP)
    session.require_workers()
    if not even_without_sandbox:
        require_sandbox(session, Command("tick"))
    with server_log(to_stderr=as_json, structured=_is_structured(session.config)):
        with closing(process := ServerProcess(session.actor.name, None)):
            _work(session, Role.TICK, process, lambda: None)
        if not process.has_left_store:
            _log_counts("Swept", process.tally, session.config, as_json)
    if process.has_left_store:  # its runs' results are in files, for the newer Remit to store
        flags = [EVEN_WITHOUT_SANDBOX] * even_without_sandbox + ["--json"] * as_json
        os.execv(sys.executable, [sys.executable, "-P", "-m", "remit", "tick", *flags])
    if as_json:
        Terminal(as_json).document(vars(process.tally))


@contextmanager
def _staying(session: Session, role: Role, flags: dict[str, bool], as_json: bool) -> Iterator[ServerProcess]:
    """The log and the end of a server or worker. `flags` says which of them a new one would be given."""
    arguments = [flag for flag, is_given in (flags | {"--json": as_json}).items() if is_given]
    handover = Handover(session.home, role, [role.value, *arguments])
    with closing(process := ServerProcess(session.actor.name, handover)):
        with server_log(to_stderr=as_json, structured=_is_structured(session.config)):
            try:
                yield process
            except Exception as error:
                if not handover.has_handed_over:
                    raise
                # The new server is sound, and would die with this process.
                log.error("The old server could not finish its runs: %s", error, extra=event("error", code="internal"))
            finally:
                process.stop_listening()
            verb = "Handed over" if handover.has_handed_over else "Stopped"
            _log_counts(verb, process.tally, session.config, as_json)
        if as_json and not predecessor():
            Terminal(as_json).document(vars(process.tally))
        handover.end()


def _work(session: Session, role: Role, process: ServerProcess, greet: Callable[[], None]) -> None:
    is_structured = _is_structured(session.config)

    def observe(sweep: SweepResult) -> None:
        process.tally.add(sweep)
        if is_structured:
            if sweep.finished or sweep.retrying or sweep.started:
                log.info("", extra={"events": run_log.events_of(sweep)})
        elif lines := run_log.lines_of(sweep):
            log.info("%s", "\n".join(lines))

    key_check.require_to_work(session.store, session.home)
    stays_to_run = role.stays and session.config.scheduler.workers > 0
    sandbox = find_working_sandbox(session.config.sandbox.use) if stays_to_run else None
    halted = halt.current(session)
    loop = Loop(session.store, session.home, session.config, role, sandbox, process.is_outdated)
    with loop, process.at_work(loop):
        greet()
        if stays_to_run and not sandbox:
            no_sandbox = "No sandbox works here, so confined runs will fail. " + linked_step("See", Command("doctor"))
            log.warning(no_sandbox, extra=event("no-sandbox"))
        if halted:
            log.warning("%s", halt.in_words(halted), extra=event("halted"))
        loop.run(observe)


def _log_counts(verb: str, tally: SweepTotals, config: Config, as_json: bool) -> None:
    if not as_json or _is_structured(config):
        counts = ", ".join(f"{count:,} {name}" for name, count in vars(tally).items() if count)
        log.info(
            "%s: %s.", verb, counts or "nothing was due", extra=event(verb.lower().replace(" ", "-"), **vars(tally))
        )


def _is_structured(config: Config) -> bool:
    return config.log.format == "json"


@contextmanager
def failure_as_event(as_json: bool) -> Iterator[None]:
    """In a log of JSON, the reason for giving up is JSON too. With `--json` it is the command's document."""
    try:
        yield
    except Exception as error:
        if before := predecessor():
            before.say_failed(error.message if isinstance(error, RemitError) else f"{type(error).__name__}: {error}")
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
