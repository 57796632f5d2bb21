"""Installs, reports on and removes this home's service."""

import os
import sys
import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from remit import worker_wakeup
from remit.control.queries.workers import EVEN_WITHOUT_SANDBOX, list_workers_on_node, require_sandbox
from remit.control.session import Session, needs
from remit.home import Home
from remit.model.access.actor import Scope
from remit.model.advice import Command, linked_step, next_step
from remit.model.errors import Refused
from remit.model.worker import Role
from remit.operations.service import files, restart_pipes
from remit.operations.service.launchd import Launchd
from remit.operations.service.manager import ServiceManager
from remit.operations.service.systemd import Systemd
from remit.server_address import find_server_url

START_SECONDS = 10.0


@dataclass(frozen=True)
class ServiceStatus:
    """The state of a home's service. The fields' names are keys in `--json`."""

    manager: str
    home: str
    installed: bool = False
    running: bool = False
    draining: bool = False
    """The home's server has been told to stop, and is finishing the runs in hand."""
    is_worker: bool = False
    """The service runs `remit worker`, and not `remit serve`."""
    file: str | None = None
    url: str | None = None
    log: str | None = None
    """The command that shows the service's log."""
    warnings: list[str] = field(default_factory=list)


def choose_manager() -> ServiceManager:
    return Launchd() if sys.platform == "darwin" else Systemd()


def plan_file(home: Home, name: str | None, arguments: Sequence[str] = files.SERVE) -> tuple[Path, str]:
    """Return the path and the content that this home's service file would have, without writing it."""
    manager, stem = choose_manager(), files.parse_service_name(name)
    if name is None and (existing := files.find_for_home(manager, home)):
        stem = existing.path.stem
    return manager.folder() / f"{stem}{manager.suffix}", files.render_file(manager, stem, home, arguments)


def get_status(home: Home) -> ServiceStatus:
    """Report on this home's service.

    This and `uninstall` take no session, since a service must be within reach when its store is not.
    """
    manager = choose_manager()
    draining = restart_pipes.list_server_pipes(home, restart_pipes.DRAINING)
    is_draining = bool(draining) and not restart_pipes.list_restartable(home)
    report = ServiceStatus(manager.name, str(home.root), draining=is_draining)
    if not (existing := files.find_for_home(manager, home)):
        return report
    report = replace(report, installed=True, file=str(existing.path), log=manager.log_command(existing.path, home))
    report = replace(report, is_worker=existing.is_worker)
    try:
        manager.require_reachable()
    except Refused as error:
        return replace(report, warnings=[error.message])
    running = manager.is_running(existing.path)
    warnings = list(filter(None, [manager.explain_login_limit()]))
    return replace(report, running=running, url=find_server_url(home) if running else None, warnings=warnings)


@needs(Scope.ADMIN)
def install(
    session: Session, name: str | None = None, arguments: Sequence[str] = files.SERVE, *, linger: bool = True
) -> ServiceStatus:
    """Write the service's file and start the service. A running one is restarted only if its file has changed."""
    manager, home = choose_manager(), session.home
    path, text = plan_file(home, name, arguments)
    role = Role(arguments[0])
    if role is Role.WORKER:
        session.config.for_worker((), None)
    elif not session.config.api.enabled:
        session.require_workers()
    if EVEN_WITHOUT_SANDBOX not in arguments:
        require_sandbox(session, Command("service install", options="--worker" if role is Role.WORKER else ""))
    manager.require_reachable()
    existing = _require_replaceable(manager, home, path)
    if not (existing and manager.is_running(path)) and _is_up(session, role):
        raise Refused(
            f"A `remit {role}` is already running for {home.root}. Stop it with Ctrl-C, and try again.",
            code="already-serving",
        )
    if has_changed := files.save_database_url(home) | (not existing or existing.text != text):
        files.write(path, text)
        with session.begin_change() as tx:
            session.audit_change(tx, "service-installed", file=str(path))
    manager.start(path, restart=has_changed and existing is not None)
    if linger:
        manager.enable_linger()
    deadline = time.monotonic() + START_SECONDS
    while not (is_up := _is_up(session, role)) and time.monotonic() < deadline and manager.is_running(path):
        time.sleep(0.2)
    report = get_status(home)
    warnings = [] if is_up else [f"It is not serving yet. To see why: {report.log}"]
    if omitted := files.list_withheld_variables():
        warnings.append(
            f"The service does not get {', '.join(omitted)}, which may hold a password. Put a provider's `url` in "
            "config.toml, and a proxy in the service manager's own settings."
        )
    if omitted := files.list_withheld_postgres_variables():
        warnings.append(f"The service does not get {', '.join(omitted)}. Put all that it needs in the database's URL.")
    return replace(report, warnings=[*warnings, *report.warnings])


def uninstall(home: Home) -> Path | None:
    """Stop the service once its runs have finished, and remove its file. Return the file's path, if there was one."""
    manager = choose_manager()
    if not (existing := files.find_for_home(manager, home)):
        return None
    _require_unedited(existing)
    manager.require_reachable()
    manager.stop(existing.path)
    files.remove(existing.path)
    files.remove_database_url(home)
    manager.clean_up_removed(existing.path)
    return existing.path


def _require_replaceable(manager: ServiceManager, home: Home, path: Path) -> files.ServiceFile | None:
    """Return this home's service file, if it has one. Refuse if writing to `path` would replace any other."""
    another_name = next_step("Or give this one another name", Command("service install", options="--name NAME"))
    if (existing := files.find_for_home(manager, home)) and existing.path != path:
        raise Refused(
            f"This home already has a service, {existing.path.name}. "
            + linked_step("Remove that first", Command("service uninstall")),
            code="service-exists",
        )
    if existing:
        _require_unedited(existing)
    elif other := files.read(path):
        raise Refused(
            f"{path.name} serves another home, {other.home}. Uninstall it with REMIT_HOME set to that. " + another_name,
            code="another-home",
        )
    elif (foreign := path if os.path.lexists(path) else manager.find_loaded_file(path)) and os.path.lexists(foreign):
        raise Refused(f"Remit did not write {foreign}, and leaves it. Move it away. " + another_name, code="not-ours")
    return existing


def _require_unedited(existing: files.ServiceFile) -> None:
    if existing.is_edited:
        raise Refused(
            f"{existing.path} has been edited, so Remit leaves it. Undo that, or stop the service and move it away.",
            code="not-ours",
        )


def _is_up(session: Session, role: Role) -> bool:
    """Tell whether a server or worker with this role is running in this home, and is not draining."""
    with session.store.read() as tx:
        workers = [worker for worker in list_workers_on_node(tx) if worker.role is role and not worker.is_draining]
        if any(worker_wakeup.is_present(session.home, worker) for worker in workers):
            return True
    return role is Role.SERVE and find_server_url(session.home) is not None
