"""The old server's side of a handover, in which a server starts a successor and then finishes its own runs.

A handover begins on SIGHUP, on `remit service restart`, and when Remit's files change. The successor inherits the
listening socket. `predecessor` is the successor's side, and `waiter` is what the first server's process becomes.
"""

import json
import logging
import math
import os
import select
import signal
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any, NoReturn

from remit import worker_wakeup
from remit.config.live import export_fallback_config
from remit.home import Home
from remit.model.errors import Refused
from remit.model.worker import Role
from remit.operations.service.log_rotation import rotate_log
from remit.operations.service.restart_pipes import DRAINING, GIVE_UP_PORT, RESTART, RestartPipe, list_server_pipes
from remit.runner.code_version import CodeWatch, version_on_disk
from remit.server import waiter
from remit.server.json_log import event
from remit.server.predecessor import HANDOVER_VARIABLE, get_predecessor
from remit.store.identity import get_file_identity

log = logging.getLogger(__name__)

_SETTLE_SECONDS = 1.0
"""How long the files must stay as they are before an installation counts as finished."""
_RETRY_SECONDS = 10.0
_START_SECONDS = 120.0
"""How long a new server has to start serving, or to ask for the store. An upgrade of the store is not timed."""


@dataclass
class ServerControls:
    """The callbacks by which a handover controls the running server. They are called from another thread."""

    stand_down: Callable[[], None]
    """Gives up the schedule and the port, and finishes the runs in hand."""
    leave_store: Callable[[], None]
    """Goes on with the runs in hand without the store, and returns once the store is closed."""
    stop_listening: Callable[[], None]
    port: Callable[[], tuple[int, str, int | None] | None]
    """Returns the listening socket's descriptor, with the host and port that were asked for, if there is one."""


class Handover:
    """Watches for a reason to restart, starts the successor, and makes this server stand down once it serves.

    The *lifeline* is a socket pair between the first server's process and all later servers, by which each side learns
    that the other has ended.
    """

    def __init__(self, home: Home, role: Role, arguments: Sequence[str]) -> None:
        """`arguments` are the arguments to `remit` that start a server like this one."""
        self._home, self._role = home, role
        self._command = [sys.executable, "-P", "-m", "remit", *arguments]
        self._predecessor = get_predecessor()
        # Only the first server's process is known to whoever started it, so that one makes the lifeline.
        self._lifeline_own_end: socket.socket | None = None
        self._lifeline_servers_end: socket.socket | None = None
        if not self._predecessor:
            self._lifeline_own_end, self._lifeline_servers_end = socket.socketpair()
        self._home_identity = get_file_identity(home.lock_file)
        self._config_variables = export_fallback_config(home)
        self._code_watch = CodeWatch()
        self._pipe: RestartPipe | None = None
        self._successor: subprocess.Popen[bytes] | None = None
        self._waiter_command: list[str] = []
        self._is_stopping = self._is_watch_over = False
        self._retry_at = -math.inf
        self.if_no_terminal = waiter.interpret_hangup_without_terminal()
        self.has_handed_over = False

    def is_outdated(self) -> bool:
        """Whether Remit's files have changed since this server started."""
        if (has_changed := self._code_watch.has_changed()) and self._pipe:
            self._pipe.wake()
        return has_changed

    @contextmanager
    def watching(self, server: ServerControls) -> Iterator[None]:
        """Watch for restarts on a thread for the length of the block, and tell any predecessor to stand down."""
        self._pipe = RestartPipe(self._home, self._role)
        (thread := threading.Thread(target=self._watch, args=(server, self._pipe), name="handover")).start()
        if self._predecessor:
            self._predecessor.report_serving()
            if self._predecessor.was_hung_up:
                self._pipe.request()
        try:
            yield
        finally:
            self._is_watch_over = True
            self._pipe.wake()
            thread.join()
            self._pipe.close()
            self._pipe = None

    def handle_signal(self, meaning: str) -> None:
        """Act on a signal that means `stop`, `restart` or `ignore`, and pass it on to any later servers.

        This is safe to call in a signal handler.
        """
        if meaning == "stop":  # closing the terminal after Ctrl-C must not cancel the runs
            self._is_stopping, self.if_no_terminal = True, "ignore"
        if self._lifeline_own_end and self._successor:
            waiter.forward_signal(
                self._successor.pid, meaning if self.has_handed_over or meaning == "stop" else "ignore"
            )
        if self._pipe:
            self._pipe.request() if meaning == "restart" else self._pipe.wake()

    def end(self) -> None:
        """Finish this server's part, after a clean stop or after any end that follows a handover.

        In the first server's process this does not return after a handover, since the process becomes the waiter.
        """
        if self._predecessor and not self.has_handed_over:
            self._predecessor.report_stopped()
        elif self._lifeline_own_end and self._lifeline_servers_end and self.has_handed_over:
            if not self._successor:
                raise Refused(f"The new {self._noun} has died, and no other would start.", code="restart-failed")
            self._lifeline_servers_end.close()
            self._become_waiter(self._lifeline_own_end.detach(), self._successor.pid)

    def _become_waiter(self, lifeline: int, group: int) -> NoReturn:
        """Replace this process with the successor's `waiter` script or, failing that, run the waiter here."""
        sys.stdout.flush()
        signal.pthread_sigmask(signal.SIG_BLOCK, waiter.SIGNALS)
        os.set_inheritable(lifeline, True)
        with suppress(OSError):  # the exec only saves memory, so its failure does no harm
            if all(map(os.path.exists, (self._waiter_command[0], self._waiter_command[-1]))):
                os.execv(
                    self._waiter_command[0], [*self._waiter_command, str(lifeline), str(group), self.if_no_terminal]
                )
        sys.exit(waiter.wait(lifeline, group, self.if_no_terminal))

    def _watch(self, server: ServerControls, pipe: RestartPipe) -> None:
        while not self._is_watch_over:
            requests = pipe.wait(_SETTLE_SECONDS if self.has_handed_over else worker_wakeup.BEAT_SECONDS)
            rotate_log(self._home)
            self._config_variables = export_fallback_config(self._home)
            if self._is_stopping:
                pipe.rename(DRAINING)
                if GIVE_UP_PORT in requests:
                    server.stop_listening()
                    pipe.withdraw()
            elif not self._is_watch_over and (why := self._find_restart_reason(RESTART in requests)):
                log.info("%s Starting a new %s.", why, self._noun, extra=event("restarting"))
                self._hand_over(server, pipe)

    def _find_restart_reason(self, is_asked: bool) -> str | None:
        """Return why a successor should be started now, as a sentence for the log, or None."""
        if not self._is_in_own_home():
            return None
        if is_asked and not self.has_handed_over:
            return "A restart was asked for."
        if time.monotonic() < self._retry_at:
            return None
        if self.has_handed_over:
            # A service manager sees only this process, and would not notice until its runs had ended.
            has_died = (not self._successor or self._successor.poll()) and not list_server_pipes(self._home, self._role)
            return f"The new {self._noun} has died." if has_died else None
        if not self._code_watch.has_changed_while_idle():
            return None
        seen = None
        while seen != (seen := version_on_disk()) and not (self._is_watch_over or self._is_stopping):
            time.sleep(_SETTLE_SECONDS)
        return None if self._is_watch_over or self._is_stopping else "Remit's files have changed."

    def _is_in_own_home(self) -> bool:
        """Whether the home is still the one that this server started in, and has not been removed or replaced."""
        with suppress(Refused):
            return get_file_identity(self._home.lock_file) == self._home_identity
        return False

    def _hand_over(self, server: ServerControls, pipe: RestartPipe) -> None:
        version = version_on_disk()
        try:
            failure = self._start_successor(server)
        except OSError as error:
            failure = f"{self._command[0]}: {error.strerror}."
        if failure is None:
            assert self._successor
            self.has_handed_over = True
            if self._is_stopping or version != version_on_disk():  # it may have loaded files of two versions
                self._successor.send_signal(signal.SIGTERM if self._is_stopping else signal.SIGHUP)
            server.stand_down()
            pipe.withdraw()
            return
        self._successor, self._retry_at = None, time.monotonic() + _RETRY_SECONDS
        if not self._is_stopping:
            pipe.report(failure)
            log.warning("The new %s did not start. %s", self._noun, failure, extra=event("restart-failed"))

    def _start_successor(self, server: ServerControls) -> str | None:
        """Start a successor and wait for it. Returns None once it is serving, or else the reason why it ended."""
        own_end, child_end = socket.socketpair()
        with own_end, own_end.makefile("rb", buffering=0) as lines:
            with child_end:
                successor = self._spawn(child_end.fileno(), server.port())
            timeout: float | None = _START_SECONDS
            while select.select([own_end], [], [], timeout)[0] and (line := lines.readline()):
                message: dict[str, Any] = json.loads(line)
                if message["word"] == "serving":
                    self._waiter_command = message["waiter"]
                    return None
                if message["word"] == "failed":
                    successor.wait()
                    return str(message["why"])
                server.leave_store()
                own_end.sendall(b"\n")
                timeout = None
        with suppress(subprocess.TimeoutExpired):
            return f"It ended with status {successor.wait(_SETTLE_SECONDS)}, and the log has its last words."
        successor.kill()
        successor.wait()
        return f"It was not ready after {_START_SECONDS:g} s."

    def _spawn(self, link: int, port: tuple[int, str, int | None] | None) -> subprocess.Popen[bytes]:
        lifeline = (
            self._lifeline_servers_end.fileno()
            if self._lifeline_servers_end
            else self._predecessor and self._predecessor.lifeline
        )
        assert isinstance(lifeline, int)
        variables = {HANDOVER_VARIABLE: json.dumps({"link": link, "lifeline": lifeline, "port": port})}
        # A restart is for the config's sake, and fails on a typo. After an upgrade the schedule must go on.
        variables |= self._config_variables if self._code_watch.has_changed() or self.has_handed_over else {}
        # The successor inherits this signal mask, and so is not killed by a SIGHUP that comes before it is ready.
        old_mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGHUP])
        try:
            self._successor = subprocess.Popen(
                self._command,
                env=os.environ | variables,
                stdin=subprocess.DEVNULL,
                pass_fds=[link, lifeline, *(port[:1] if port else ())],
                start_new_session=not self._predecessor,  # later servers share a group, to forward signals to
            )
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, old_mask)
        return self._successor

    @property
    def _noun(self) -> str:
        return "worker" if self._role is Role.WORKER else "server"
