"""Runs one pass of the scheduler (`remit tick`) on request, for a host that an outside cron drives over HTTP."""

import json
import os
import subprocess
import sys
import threading

from remit.control.open_file_limit import with_original_limit
from remit.control.queries.workers import EVEN_WITHOUT_SANDBOX
from remit.control.session import Session, needs
from remit.model.access.actor import Scope
from remit.model.errors import Refused, TooMany

MAX_SWEEPS = 8
_sweep_slots = threading.BoundedSemaphore(MAX_SWEEPS)


@needs(Scope.SWEEP)
def run_sweep(session: Session) -> dict[str, int]:
    """Run `remit tick` and return its counts. This waits for the runs that it starts, however long they take."""
    if not _sweep_slots.acquire(blocking=False):
        raise TooMany(f"{MAX_SWEEPS} sweeps are still waiting for their runs.", retry_after=5)
    try:
        output = _run_tick(session)
    finally:
        _sweep_slots.release()
    try:
        counts = json.loads(output)
    except ValueError:
        raise Refused("The sweep was cut off. The next one settles what it left.", code="sweep-failed") from None
    if error := counts.get("error"):
        raise Refused(error["message"], code=error["code"])
    return dict(counts)


def _run_tick(session: Session) -> bytes:
    """Run `remit tick --json` in a process session of its own, so that its runs outlive the caller and the server."""
    variables = {name: value for name, value in os.environ.items() if name != "REMIT_TOKEN"}
    # `remit serve` has already checked for a sandbox.
    command = [sys.executable, "-P", "-m", "remit", "tick", "--json", EVEN_WITHOUT_SANDBOX]
    try:
        return subprocess.run(
            with_original_limit(command),
            env=variables | {"REMIT_HOME": str(session.home.root)},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            start_new_session=True,
        ).stdout
    except OSError as error:
        raise Refused(f"The sweep could not start: {error.strerror}.", code="sweep-failed") from error
