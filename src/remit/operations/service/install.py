"""Installing, looking at and removing this home's service."""

import os
import sys
import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from remit import worker_wakeup
from remit.control.queries.workers import EVEN_WITHOUT_SANDBOX, on_this_node, require_sandbox
from remit.control.session import Session, needs
from remit.home import Home
from remit.model.access.actor import Scope
from remit.model.advice import Command, linked_step, next_step
from remit.model.errors import Refused
from remit.model.worker import Role
from remit.operations.service import files, restart_pipes
from remit.operations.service.launchd import Launchd
from remit.operations.service.manager import Manager
from remit.operations.service.systemd import Systemd
from remit.server_address import listening_at

START_SECONDS = 10.0


@dataclass(frozen=True)
class ServiceStatus:
    manager: str
    home: str
    installed: bool = False
    running: bool = False
    draining: bool = False
    """The home's server has been told to stop, and is finishing the runs in hand."""
    is_worker: bool = False
    """It runs `remit worker`, and not `remit serve`."""
    file: str | None = None
    url: str | None = None
    log: str | None = None
    """The command that shows it."""
    warnings: list[str] = field(default_factory=list)


def this_machines() -> Manager:
    return Launchd() if sys.platform == "darwin" else Systemd()


def file_for(home: Home, name: str | None, arguments: Sequence[str] = files.SERVE) -> tuple[Path, str]:
    """Where its file would go, and what it would hold."""
    manager, wanted = this_machines(), files.service_name(name)
    if name is None and (ours := files.of_home(manager, home)):
        wanted = ours.path.stem
    return manager.folder() / f"{wanted}{manager.suffix}", files.text_for(manager, wanted, home, arguments)


def status(home: Home) -> ServiceStatus:
    """This and `uninstall` take no session: a service must be within reach when its store is not."""
    manager = this_machines()
    is_draining = bool(restart_pipes.servers_in(home, restart_pipes.DRAINING)) and not restart_pipes.able_to_hand_over(
        home
    )
    standing = ServiceStatus(manager.name, str(home.root), draining=is_draining)
    if not (ours := files.of_home(manager, home)):
        return standing
    standing = replace(standing, installed=True, file=str(ours.path), log=manager.log_command(ours.path, home))
    standing = replace(standing, is_worker=ours.is_worker)
    try:
        manager.require()
    except Refused as error:
        return replace(standing, warnings=[error.message])
    running = manager.is_running(ours.path)
    warnings = list(filter(None, [manager.why_only_logged_in()]))
    return replace(standing, running=running, url=listening_at(home) if running else None, warnings=warnings)


@needs(Scope.ADMIN)
def install(
    session: Session, name: str | None = None, arguments: Sequence[str] = files.SERVE, *, linger: bool = True
) -> ServiceStatus:
    """Write its file and start it. One that is running is restarted only if its file has changed."""
    manager, home, (path, text) = this_machines(), session.home, file_for(session.home, name, arguments)
    role = Role(arguments[0])
    if role is Role.WORKER:
        session.config.for_worker((), None)
    elif not session.config.api.enabled:
        session.require_workers()
    if EVEN_WITHOUT_SANDBOX not in arguments:
        require_sandbox(session, Command("service install", options="--worker" if role is Role.WORKER else ""))
    manager.require()
    ours = _require_ours(manager, home, path)
    if not (ours and manager.is_running(path)) and _is_up(session, role):
        raise Refused(
            f"A `remit {role}` is already running for {home.root}. Stop it with Ctrl-C, and try again.",
            code="already-serving",
        )
    if is_new := files.keep_url(home) | (not ours or ours.text != text):
        files.write(path, text)
        with session.changing() as tx:
            session.note(tx, "service-installed", file=str(path))
    manager.start(path, afresh=is_new and ours is not None)
    if linger:
        manager.outlast_logout()
    deadline = time.monotonic() + START_SECONDS
    while not (is_up := _is_up(session, role)) and time.monotonic() < deadline and manager.is_running(path):
        time.sleep(0.2)
    standing = status(home)
    warnings = [] if is_up else [f"It is not serving yet. To see why: {standing.log}"]
    if left := files.left_behind():
        warnings.append(
            f"The service does not get {', '.join(left)}, which may hold a password. Put a provider's `url` in "
            "config.toml, and a proxy in the service manager's own settings."
        )
    if left := files.left_behind_of_postgres():
        warnings.append(f"The service does not get {', '.join(left)}. Put all that it needs in the database's URL.")
    return replace(standing, warnings=[*warnings, *standing.warnings])


def uninstall(home: Home) -> Path | None:
    """Stop it, once its runs have finished, and remove its file. None if there is none."""
    manager = this_machines()
    if not (ours := files.of_home(manager, home)):
        return None
    _require_unedited(ours)
    manager.require()
    manager.stop(ours.path)
    files.remove(ours.path)
    files.forget_url(home)
    manager.forget(ours.path)
    return ours.path


def _require_ours(manager: Manager, home: Home, path: Path) -> files.Written | None:
    """Refuses unless the place is free, or holds what Remit wrote for this home."""
    another_name = next_step("Or give this one another name", Command("service install", options="--name NAME"))
    if (ours := files.of_home(manager, home)) and ours.path != path:
        raise Refused(
            (
                f"This home already has a service, {ours.path.name}. "
                + linked_step("Remove that first", Command("service uninstall"))
            ),
            code="service-exists",
        )
    if ours:
        _require_unedited(ours)
    elif other := files.read(path):
        raise Refused(
            f"{path.name} serves another home, {other.home}. Uninstall it with REMIT_HOME set to that. {another_name}",
            code="another-home",
        )
    elif (found := path if os.path.lexists(path) else manager.loaded_from(path)) and os.path.lexists(found):
        raise Refused(f"Remit did not write {found}, and leaves it. Move it away. {another_name}", code="not-ours")
    return ours


def _require_unedited(ours: files.Written) -> None:
    if ours.is_edited:
        raise Refused(
            f"{ours.path} has been edited, so Remit leaves it. Undo that, or stop the service and move it away.",
            code="not-ours",
        )


def _is_up(session: Session, role: Role) -> bool:
    """In this home."""
    with session.store.read() as tx:
        workers = [each for each in on_this_node(tx) if each.role is role and not each.is_draining]
        if any(worker_wakeup.is_present(session.home, each) for each in workers):
            return True
    return role is Role.SERVE and listening_at(session.home) is not None
