"""Starts the process that listens to bots, when there is a bot that nobody listens to.

It has a process of its own so that a server with no two-way channel pays nothing for it, and nor does one that waits
while another listens.
"""

import logging
import os
import subprocess
import sys
import threading
import time
from contextlib import suppress

from remit.config import Config
from remit.config.live import export_fallback_config
from remit.control.session import Session
from remit.model.errors import BadInput
from remit.server.json_log import event
from remit.store import StoreUnavailable

log = logging.getLogger(__name__)

_CHECK_SECONDS = 0.05
"""The least time between two looks at the store, however busy the server is."""
_RESTART_SECONDS = 10
_EXIT_SECONDS = 3


class BotLauncher:
    """Keeps a server's listener process going for as long as it is needed. The server calls `check` now and then."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._process: subprocess.Popen[bytes] | None = None
        self._check_at = 0.0
        self._lock = threading.Lock()

    def check(self) -> None:
        with self._lock:
            if time.monotonic() < self._check_at or (self._process and self._process.poll() is None):
                return
            self._check_at = time.monotonic() + _CHECK_SECONDS
            try:
                if status := self._end_process():
                    self._pause(f"exit status {status}")
                elif self._is_needed():
                    self._start_process()
            except StoreUnavailable:
                pass  # the worker reports that
            except OSError as error:
                self._pause(error.strerror)

    def close(self) -> None:
        """End the process, and start no other. Safe in any thread."""
        with self._lock:
            self._check_at = float("inf")
            self._end_process()

    def _is_needed(self) -> bool:
        session = self._session
        with session.store.read() as tx:
            if not tx.bots.has_pairings(tx.now):
                return False
            from remit.control.bots.listening import find_paired_bots, list_unheard_pairings

            if not (unheard := list_unheard_pairings(tx)):
                return False
            config = session.config
            with suppress(BadInput):
                config = Config.load(session.home)
            return bool(find_paired_bots(tx, session.home, config, unheard))

    def _start_process(self) -> None:
        # It stops when its input ends, which happens however this process dies.
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", "remit.server.bots", self._session.config.log.format],
            env=os.environ | export_fallback_config(self._session.home),
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            start_new_session=True,
        )

    def _end_process(self) -> int | None:
        """Have the process stop if it has not, and return its exit status."""
        process, self._process = self._process, None
        if not process:
            return None
        with process:
            with suppress(subprocess.TimeoutExpired):
                process.communicate(timeout=_EXIT_SECONDS)
            process.kill()
        return process.returncode

    def _pause(self, why: str | None) -> None:
        log.warning(
            "The listener of two-way channels has stopped (%s), and will be started again.", why, extra=event("bot")
        )
        self._check_at = time.monotonic() + _RESTART_SECONDS
