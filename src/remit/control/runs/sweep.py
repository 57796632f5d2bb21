"""One sweep, for a host that an outside cron drives."""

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

AT_ONCE = 8
_places = threading.BoundedSemaphore(AT_ONCE)


@needs(Scope.SWEEP)
def sweep(session: Session) -> dict[str, int]:
    """The counts of one `remit tick`. It waits for what that started, however long it takes."""
    if not _places.acquire(blocking=False):
        raise TooMany(f"{AT_ONCE} sweeps are still waiting for their runs.", retry_after=5)
    try:
        printed = _tick(session)
    finally:
        _places.release()
    try:
        counts = json.loads(printed)
    except ValueError:
        raise Refused("The sweep was cut off. The next one settles what it left.", code="sweep-failed") from None
    if error := counts.get("error"):
        raise Refused(error["message"], code=error["code"])
    return dict(counts)


def _tick(session: Session) -> bytes:
    """In a process and a session of its own, so that its runs outlive both the caller and the server."""
    variables = {name: value for name, value in os.environ.items() if name != "REMIT_TOKEN"}
    command = [sys.executable, "-P", "-m", "remit", "tick", "--json", EVEN_WITHOUT_SANDBOX]  # `serve` has seen to that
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
