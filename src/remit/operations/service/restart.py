"""`remit service restart`: has this home's servers hand over to new ones.

Nothing here takes a session, as the store may be of an older format.
"""

import time
from dataclasses import dataclass

from remit.home import Home
from remit.model.advice import Command, linked_step, step_then
from remit.model.errors import Refused
from remit.operations.service import files, restart_pipes
from remit.operations.service.install import choose_manager
from remit.server_address import find_server_url

_POLL_SECONDS = 0.05


@dataclass(frozen=True)
class RestartResult:
    """The result of `restart`. The fields' names are keys in `--json`."""

    home: str
    handed_over: int
    """How many servers and workers handed over. It is 0 if the service manager started a server instead."""


def restart(home: Home) -> RestartResult:
    """Have each server hand over, and return once the new ones are working. With no server, start the service.

    If a new server cannot start, the old one goes on and this raises Refused.
    """
    if not (pipes := restart_pipes.list_restartable(home)):
        _start_service(home)
        return RestartResult(str(home.root), 0)
    for pipe in pipes:
        restart_pipes.ask_to_restart(pipe)
    for pipe in pipes:
        while restart_pipes.is_held(pipe):
            if failure := restart_pipes.read_failure(pipe):
                raise Refused(f"The new server did not start, so the old one stays. {failure}", code="restart-failed")
            time.sleep(_POLL_SECONDS)
    if not restart_pipes.list_restartable(home):
        raise Refused("The server stopped, and no new one has started. Its log says why.", code="restart-failed")
    return RestartResult(str(home.root), len(pipes))


def _start_service(home: Home) -> None:
    manager = choose_manager()
    if not (service_file := files.find_for_home(manager, home)):
        fix = linked_step("Start one", Command("serve"))
        if restart_pipes.list_server_pipes(home, restart_pipes.DRAINING):
            state = "has only a server that is draining"
        elif find_server_url(home):
            state, fix = "has a server that is too old to hand over", step_then("Stop it, and then", Command("serve"))
        else:
            state = "has no server"
        raise Refused(f"{home.root} {state}, and no service. " + fix, code="not-serving")
    manager.require_reachable()
    manager.start(service_file.path, restart=True)
