"""Starts a new server in this one's place: on SIGHUP, on `remit service restart`, and when Remit's files change."""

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
from remit.config.live import handed_down
from remit.home import Home
from remit.model.errors import Refused
from remit.model.worker import Role
from remit.operations.service.log_rotation import rotate_log
from remit.operations.service.restart_pipes import DRAINING, GIVE_UP_PORT, RESTART, RestartPipe, servers_in
from remit.runner.code_version import CodeWatch, version_on_disk
from remit.server import waiter
from remit.server.json_log import event
from remit.server.predecessor import VARIABLE, predecessor
from remit.store.identity import get_file_identity

log = logging.getLogger(__name__)

_SETTLE_SECONDS = 1.0
"""How long the files must stay as they are before an installation counts as finished."""
_RETRY_SECONDS = 10.0
_START_SECONDS = 120.0
"""How long a new server has to start serving, or to ask for the store. An upgrade of the store is not timed."""


@dataclass
class Server:
    """What a handover needs of the running server. Its functions are called from another thread."""

    stand_down: Callable[[], None]
    """Give up the schedule and the port, and finish the runs in hand."""
    leave_store: Callable[[], None]
    """Finish them without the store. It returns once that is closed."""
    stop_listening: Callable[[], None]
    port: Callable[[], tuple[int, str, int | None] | None]


class Handover:
    def __init__(self, home: Home, role: Role, arguments: Sequence[str]) -> None:
        """`arguments` make `remit` start a server like this one."""
        self._home, self._role = home, role
        self._command = [sys.executable, "-P", "-m", "remit", *arguments]
        self._predecessor = predecessor()
        # Only the first server's process is known to whoever started it, so that one makes the lifeline.
        self._own_end: socket.socket | None = None
        self._servers_end: socket.socket | None = None
        if not self._predecessor:
            self._own_end, self._servers_end = socket.socketpair()
        self._home_identity = get_file_identity(home.lock_file)
        self._config = handed_down(home)
        self._code = CodeWatch()
        self._pipe: RestartPipe | None = None
        self._successor: subprocess.Popen[bytes] | None = None
        self._waiter: list[str] = []
        self._is_stopping = self._is_over = False
        self._retry_at = -math.inf
        self.if_no_terminal = waiter.without_terminal()
        self.has_handed_over = False

    def is_outdated(self) -> bool:
        """Whether Remit's files have changed since this server started."""
        if (has_changed := self._code.has_changed()) and self._pipe:
            self._pipe.wake()
        return has_changed

    @contextmanager
    def watching(self, server: Server) -> Iterator[None]:
        """For as long as this server is at work. It tells the one before that it can stand down."""
        self._pipe = RestartPipe(self._home, self._role)
        (thread := threading.Thread(target=self._watch, args=(server, self._pipe), name="handover")).start()
        if self._predecessor:
            self._predecessor.say_serving()
            if self._predecessor.was_hung_up:
                self._pipe.request()
        try:
            yield
        finally:
            self._is_over = True
            self._pipe.wake()
            thread.join()
            self._pipe.close()
            self._pipe = None

    def hear(self, meaning: str) -> None:
        """Take note of a signal, and pass it on to any later servers. Safe in a signal handler."""
        if meaning == "stop":  # closing the terminal after Ctrl-C is no wish to cancel the runs
            self._is_stopping, self.if_no_terminal = True, "ignore"
        if self._own_end and self._successor:
            waiter.pass_on(self._successor.pid, meaning if self.has_handed_over or meaning == "stop" else "ignore")
        if self._pipe:
            self._pipe.request() if meaning == "restart" else self._pipe.wake()

    def end(self) -> None:
        """After a clean stop, or any end that follows a handover. The first server's process does not return then."""
        if self._predecessor and not self.has_handed_over:
            self._predecessor.say_stopped()
        elif self._own_end and self._servers_end and self.has_handed_over:
            if not self._successor:
                raise Refused(f"The new {self._noun} has died, and no other would start.", code="restart-failed")
            self._servers_end.close()
            self._become_waiter(self._own_end.detach(), self._successor.pid)

    def _become_waiter(self, lifeline: int, group: int) -> NoReturn:
        sys.stdout.flush()
        signal.pthread_sigmask(signal.SIG_BLOCK, waiter.SIGNALS)
        os.set_inheritable(lifeline, True)
        with suppress(OSError):  # which would only cost the memory that a fresh interpreter gives back
            if all(map(os.path.exists, (self._waiter[0], self._waiter[-1]))):
                os.execv(self._waiter[0], [*self._waiter, str(lifeline), str(group), self.if_no_terminal])
        sys.exit(waiter.wait(lifeline, group, self.if_no_terminal))

    def _watch(self, server: Server, pipe: RestartPipe) -> None:
        while not self._is_over:
            asked = pipe.wait(_SETTLE_SECONDS if self.has_handed_over else worker_wakeup.BEAT_SECONDS)
            rotate_log(self._home)
            self._config = handed_down(self._home)
            if self._is_stopping:
                pipe.rename(DRAINING)
                if GIVE_UP_PORT in asked:
                    server.stop_listening()
                    pipe.withdraw()
            elif not self._is_over and (why := self._reason_to_start(RESTART in asked)):
                log.info("%s Starting a new %s.", why, self._noun, extra=event("restarting"))
                self._hand_over(server, pipe)

    def _reason_to_start(self, is_asked: bool) -> str | None:
        if not self._is_in_own_home():
            return None
        if is_asked and not self.has_handed_over:
            return "A restart was asked for."
        if time.monotonic() < self._retry_at:
            return None
        if self.has_handed_over:
            # A service manager sees only this process, and would not notice until its runs had ended.
            has_died = (not self._successor or self._successor.poll()) and not servers_in(self._home, self._role)
            return f"The new {self._noun} has died." if has_died else None
        if not self._code.has_changed(worker_wakeup.BEAT_SECONDS):
            return None
        seen = None
        while seen != (seen := version_on_disk()) and not (self._is_over or self._is_stopping):
            time.sleep(_SETTLE_SECONDS)
        return None if self._is_over or self._is_stopping else "Remit's files have changed."

    def _is_in_own_home(self) -> bool:
        with suppress(Refused):
            return get_file_identity(self._home.lock_file) == self._home_identity
        return False

    def _hand_over(self, server: Server, pipe: RestartPipe) -> None:
        version = version_on_disk()
        try:
            failure = self._start_successor(server)
        except OSError as error:
            failure = f"{self._command[0]}: {error.strerror}."
        if failure is None:
            assert self._successor
            self.has_handed_over = True
            if self._is_stopping or version != version_on_disk():  # it may have loaded a mixture
                self._successor.send_signal(signal.SIGTERM if self._is_stopping else signal.SIGHUP)
            server.stand_down()
            pipe.withdraw()
            return
        self._successor, self._retry_at = None, time.monotonic() + _RETRY_SECONDS
        if not self._is_stopping:
            pipe.report(failure)
            log.warning("The new %s did not start. %s", self._noun, failure, extra=event("restart-failed"))

    def _start_successor(self, server: Server) -> str | None:
        """None once it is serving. Otherwise it has ended, and this says why."""
        ours, theirs = socket.socketpair()
        with ours, ours.makefile("rb", buffering=0) as lines:
            with theirs:
                successor = self._spawn(theirs.fileno(), server.port())
            patience: float | None = _START_SECONDS
            while select.select([ours], [], [], patience)[0] and (line := lines.readline()):
                message: dict[str, Any] = json.loads(line)
                if message["word"] == "serving":
                    self._waiter = message["waiter"]
                    return None
                if message["word"] == "failed":
                    successor.wait()
                    return str(message["why"])
                server.leave_store()
                ours.sendall(b"\n")
                patience = None
        with suppress(subprocess.TimeoutExpired):
            return f"It ended with status {successor.wait(_SETTLE_SECONDS)}, and the log has its last words."
        successor.kill()
        successor.wait()
        return f"It was not ready after {_START_SECONDS:g} s."

    def _spawn(self, link: int, port: tuple[int, str, int | None] | None) -> subprocess.Popen[bytes]:
        lifeline = self._servers_end.fileno() if self._servers_end else self._predecessor and self._predecessor.lifeline
        assert isinstance(lifeline, int)
        given = {VARIABLE: json.dumps({"link": link, "lifeline": lifeline, "port": port})}
        # A restart is for the config's sake, and fails on a typo. After an upgrade the schedule must go on.
        given |= self._config if self._code.has_changed() or self.has_handed_over else {}
        # It inherits this thread's mask, and so is not killed by a hang-up that comes before it is ready.
        before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGHUP])
        try:
            self._successor = subprocess.Popen(
                self._command,
                env=os.environ | given,
                stdin=subprocess.DEVNULL,
                pass_fds=[link, lifeline, *(port[:1] if port else ())],
                start_new_session=not self._predecessor,  # all later servers share a group, for signals to be passed to
            )
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, before)
        return self._successor

    @property
    def _noun(self) -> str:
        return "worker" if self._role is Role.WORKER else "server"
