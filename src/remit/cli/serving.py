"""Runs a worker with its log, signals and handover, for `remit serve`, `up`, `worker` and `tick`."""

import gc
import logging
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress

import typer

from remit.app import open_session, open_session_in_handover
from remit.cli.exit_codes import NOT_SUCCEEDED, to_exit_status
from remit.cli.server_log import is_at_a_terminal, server_log
from remit.cli.server_process import ServerProcess
from remit.cli.sweep_log import build_sweep_events, format_sweep_lines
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
from remit.model.messages.wording import format_count
from remit.model.worker import Role
from remit.operations.service.log_rotation import rotate_log
from remit.operations.service.restart_pipes import take_port_from_draining
from remit.scheduler.loop import Loop
from remit.scheduler.no_scheduler import NoScheduler
from remit.scheduler.runners import find_working_sandbox
from remit.scheduler.sweep_result import SweepResult, SweepTotals
from remit.server.bots.launcher import BotLauncher
from remit.server.handover import Handover
from remit.server.json_log import event
from remit.server.launcher import ListeningSocket, serve_http_on_demand
from remit.server.predecessor import get_predecessor

log = logging.getLogger(__name__)


def open_server_session(*, thorough: bool = False) -> Session:
    """Open a server's session. In a handover, the old server is asked to leave the store if that is needed."""
    rotate_log(Home.locate())  # a server that fails at each start writes there too
    old_server = get_predecessor()
    return open_session_in_handover(old_server.ask_for_store) if old_server else open_session(thorough=thorough)


def serve_until_stopped(
    session: Session,
    port: int | None,
    as_json: bool,
    *,
    scheduling: bool = True,
    show_link: bool = True,
    even_without_sandbox: bool = False,
) -> None:
    """Listen for HTTP and run the scheduler until a signal or a handover stops this server.

    With `show_link`, the log starts with a sign-in link if it is text and goes to a terminal.
    """
    session.require(Scope.ADMIN)
    config, old_server = session.config, get_predecessor()
    flags = {f"--port={port}": port is not None, "--no-scheduler": not scheduling, "--no-link": True}
    workers, scheduling = config.scheduler.workers if scheduling else 0, scheduling and session.has_workers
    if not config.api.enabled and (port is not None or not scheduling):
        raise BadInput("The API is switched off in config.toml, so there is nothing to listen for.")
    if not even_without_sandbox:  # with no scheduler too, as its sweeps take runs
        require_sandbox(session, Command("serve"))
    flags[EVEN_WITHOUT_SANDBOX] = even_without_sandbox
    with _open_server_process(session, Role.SERVE, flags, as_json) as process:
        inherited = ListeningSocket(*old_server.port) if old_server and old_server.port else None
        if not config.api.enabled and inherited:
            os.close(inherited.descriptor)
        if not old_server:
            take_port_from_draining(session.home)
        listener = serve_http_on_demand(session.home, config, port, scheduling=scheduling, inherited=inherited)
        url = process.listen(listener) if config.api.enabled else None
        process.listen_to_bots(BotLauncher(session))
        store = session.store.location if session.store.is_shared else session.home.root
        location = f"{store} at {url}" if url else str(store)
        serving_event = event("serving", home=str(session.home.root), url=url, workers=workers)
        # A log that is kept or collected has other readers, and a link would sign any of them in.
        if url and show_link and not _has_json_log(config) and is_at_a_terminal(to_stderr=as_json):
            log.info("To see it in a browser, once: %s", signing_in.create_link(session, url=url))
        elif url and not _has_json_log(config):
            log.info(next_step("To see it in a browser", Command("open")))
        if scheduling:
            greeting = f"Serving {location} with {format_count(workers, 'worker')}. Ctrl-C stops."
            _run_loop(session, Role.SERVE, process, lambda: log.info("%s", greeting, extra=serving_event))
        else:
            with process.supervising(idle_loop := NoScheduler(session.store)):
                log.info(
                    "Serving %s with no scheduler, so nothing starts by itself. Ctrl-C stops.",
                    location,
                    extra=serving_event,
                )
                idle_loop.run(process.check_bots)


def work_until_stopped(
    session: Session, labels: Sequence[str], workers: int | None, as_json: bool, *, even_without_sandbox: bool
) -> None:
    """Take runs from a shared store until a signal or a handover stops this worker."""
    session.require(Scope.ADMIN)
    session.config = config = session.config.for_worker(labels, workers)
    if not even_without_sandbox:
        require_sandbox(session, Command("worker"))
    flags = {f"--label={label}": True for label in labels} | {f"--workers={workers}": workers is not None}
    places, own_labels = config.scheduler.workers, config.scheduler.labels
    with_labels = f", with the labels {', '.join(own_labels)}" if own_labels else ""
    greeting = (
        f"Working for {session.store.location}, {format_count(places, 'run')} at a time{with_labels}. Ctrl-C stops."
    )
    working_event = event("working", home=str(session.home.root), workers=places, labels=own_labels)
    flags[EVEN_WITHOUT_SANDBOX] = even_without_sandbox
    with _open_server_process(session, Role.WORKER, flags, as_json) as process:
        _run_loop(session, Role.WORKER, process, lambda: log.info("%s", greeting, extra=working_event))


def sweep_once(session: Session, as_json: bool, *, even_without_sandbox: bool) -> None:
    """Run what is due now and wait for it to finish, as `remit tick` does."""
    session.require(Scope.SWEEP)
    session.require_workers()
    if not even_without_sandbox:
        require_sandbox(session, Command("tick"))
    with server_log(to_stderr=as_json, structured=_has_json_log(session.config)):
        with closing(process := ServerProcess(session.actor.name, None)):
            _run_loop(session, Role.TICK, process, lambda: None)
        if not process.has_left_store:
            _log_totals("Swept", process.totals, session.config, as_json)
    if process.has_left_store:  # its runs' results are in files, for the newer Remit to store
        flags = [EVEN_WITHOUT_SANDBOX] * even_without_sandbox + ["--json"] * as_json
        os.execv(sys.executable, [sys.executable, "-P", "-m", "remit", "tick", *flags])
    if as_json:
        Terminal(as_json).print_json(vars(process.totals))


@contextmanager
def _open_server_process(
    session: Session, role: Role, flags: dict[str, bool], as_json: bool
) -> Iterator[ServerProcess]:
    """Yield the process of a server or worker, with its log open. Afterwards log its totals and end its handover.

    `flags` says, for each command-line flag, whether a successor is started with it.
    """
    arguments = [flag for flag, is_given in (flags | {"--json": as_json}).items() if is_given]
    handover = Handover(session.home, role, [role.value, *arguments])
    with closing(process := ServerProcess(session.actor.name, handover)):
        with server_log(to_stderr=as_json, structured=_has_json_log(session.config)):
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
            _log_totals(verb, process.totals, session.config, as_json)
        if as_json and not get_predecessor():
            Terminal(as_json).print_json(vars(process.totals))
        handover.end()


def _run_loop(session: Session, role: Role, process: ServerProcess, log_greeting: Callable[[], None]) -> None:
    """Run the worker's loop until it ends, and log what each sweep did."""
    has_json_log = _has_json_log(session.config)

    def log_sweep(sweep: SweepResult) -> None:
        process.totals.add(sweep)
        if has_json_log:
            if sweep.finished or sweep.retrying or sweep.started:
                log.info("", extra={"events": build_sweep_events(sweep)})
        elif lines := format_sweep_lines(sweep):
            log.info("%s", "\n".join(lines))
        process.check_bots()

    key_check.require_shared_keys(session.store, session.home)
    needs_sandbox = role.is_long_lived and session.config.scheduler.workers > 0
    sandbox = find_working_sandbox(session.config.sandbox.use) if needs_sandbox else None
    halted = halt.get_current(session)
    loop = Loop(session.store, session.home, session.config, role, sandbox, process.is_outdated)
    with loop, process.supervising(loop):
        log_greeting()
        if needs_sandbox and not sandbox:
            no_sandbox = "No sandbox works here, so confined runs will fail. " + linked_step("See", Command("doctor"))
            log.warning(no_sandbox, extra=event("no-sandbox"))
        if halted:
            log.warning("%s", halt.describe_halt_with_advice(halted), extra=event("halted"))
        gc.set_threshold(700)  # the usual, which `main` raises: a process that lasts should not let garbage pile up
        loop.run(log_sweep)


def _log_totals(verb: str, totals: SweepTotals, config: Config, as_json: bool) -> None:
    if not as_json or _has_json_log(config):
        counts = ", ".join(f"{count:,} {name}" for name, count in vars(totals).items() if count)
        log.info(
            "%s: %s.", verb, counts or "nothing was due", extra=event(verb.lower().replace(" ", "-"), **vars(totals))
        )


def _has_json_log(config: Config) -> bool:
    return config.log.format == "json"


@contextmanager
def reporting_server_failure(as_json: bool) -> Iterator[None]:
    """Report an error that ends a server: to the old server in a handover, and as an event if the log is JSON.

    With `--json` the error is raised as usual, and becomes the command's document.
    """
    try:
        yield
    except Exception as error:
        if old_server := get_predecessor():
            reason = error.message if isinstance(error, RemitError) else f"{type(error).__name__}: {error}"
            old_server.report_failure(reason)
        has_json_log = False
        with suppress(RemitError):
            has_json_log = _has_json_log(Config.load(Home.locate()))
        if as_json or not has_json_log or os.environ.get("REMIT_DEBUG"):
            raise
        with server_log(to_stderr=True, structured=True):
            if not isinstance(error, RemitError):
                log.exception("Remit met an internal error.", extra=event("error", code="internal"))
                raise typer.Exit(NOT_SUCCEEDED) from error
            log.error("%s", error.message, extra=event("error", code=error.code))
            raise typer.Exit(to_exit_status(error)) from error
