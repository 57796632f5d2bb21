"""Rotates the service's log file, which launchd opens once and never rotates."""

import os
import shutil
from contextlib import suppress

from remit.home import Home
from remit.model.limits import MIB

LOG_BYTES = 10 * MIB
OLD_LOGS = 3


def rotate_log(home: Home) -> None:
    """Rotate the log if it is too big. It is copied and emptied, not renamed, as several processes append to it."""
    log = home.service_log
    with suppress(OSError):  # there is none under systemd, and on a full disk it is tried again
        if log.stat().st_size > LOG_BYTES:
            shutil.copyfile(log, draft := f"{log}.0")
            os.truncate(log, 0)
            os.chmod(draft, 0o600)
            for number in reversed(range(OLD_LOGS)):
                with suppress(FileNotFoundError):
                    os.replace(f"{log}.{number}", f"{log}.{number + 1}")
