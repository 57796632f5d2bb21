"""Starts runner processes, talks to them, and ends them."""

import os
import pickle
import socket
import subprocess
import sys
import time
from contextlib import suppress
from multiprocessing.connection import Connection
from multiprocessing.reduction import recv_handle

from remit.engines.scripts.query import ScriptAnswer, ScriptQuery
from remit.model.advice import Command, next_step
from remit.model.ids import new_id
from remit.model.outcome import Outcome, Reason
from remit.runner.code_version import loaded_version
from remit.runner.job import Job, LoginChannel, OwnerQuestion
from remit.sandbox.processes.tree import kill_tree
from remit.scheduler.worker_mark import WORKER_MARK

# A runner needs these to find Python, the sandbox and a model's server. It gets no key this way.
_PASSED_ON = {
    *("PATH", "HOME", "LANG", "LC_ALL", "LC_CTYPE", "XDG_RUNTIME_DIR", "LD_LIBRARY_PATH", "PYTHONUSERBASE"),
    *("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY", "SSL_CERT_FILE", "SSL_CERT_DIR"),
}

NEVER_STARTED = Outcome(
    Reason.UNAVAILABLE,
    "Remit's runner ended before it took the job, as when it is killed or Remit is being upgraded. No work began.",
    advice=next_step("If it happens again, see the server's log, and restart it", Command("service restart")),
)


class Runner:
    """A worker's handle on one runner process. With a `sandbox`, the runner tries that out ahead of its first job."""

    def __init__(self, worker_id: str, sandbox: str | None = None) -> None:
        worker_end, runner_end = socket.socketpair()
        with worker_end, runner_end:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", "remit.runner", str(runner_end.fileno()), sandbox or "", loaded_version()],
                cwd="/",
                env=bare_environment() | {WORKER_MARK: worker_id},
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                pass_fds=[runner_end.fileno()],
                start_new_session=True,
            )
            self._connection = Connection(worker_end.detach())
        self.worker_id = worker_id
        self.idle_since = time.monotonic()
        self._last_sent_a_job = self._died_unread = False

    def fileno(self) -> int:
        return self._connection.fileno()

    def send(self, message: Job | ScriptAnswer | str | None) -> None:
        """Send a job, an answer, or None to cancel the job. If the runner has died, `receive` says so."""
        self._last_sent_a_job = isinstance(message, Job)
        try:
            self._connection.send_bytes(pickle.dumps(message))
        except ConnectionError:
            self._died_unread = True

    def receive(self) -> Outcome | OwnerQuestion | ScriptQuery | Connection | None:
        """Read the runner's message. Return None if it died after taking its job, and NEVER_STARTED if before.

        A connection is the channel on which it will ask for logins.
        """
        self.idle_since = time.monotonic()
        try:
            message: Outcome | OwnerQuestion | ScriptQuery | LoginChannel = self._connection.recv()
            if isinstance(message, LoginChannel):
                return Connection(recv_handle(self._connection))
        except (EOFError, OSError, RuntimeError) as error:  # the last, for a descriptor that did not arrive
            self._died_unread |= isinstance(error, ConnectionResetError)  # as a socket says if data was left in it
            return NEVER_STARTED if self._died_unread and self._last_sent_a_job else None
        return message

    def dismiss(self) -> None:
        """Close the connection, at which the runner ends any job that it has and exits."""
        self._connection.close()

    def kill(self) -> None:
        kill_tree(self._process.pid)

    def has_exited(self, wait: float = 0) -> bool:
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(wait)
        return self._process.returncode is not None


def start_first_runner() -> Runner | None:
    """Start a runner for a worker that is still to be made. If that fails, the worker tries again and reports it."""
    with suppress(OSError):
        return Runner(new_id())
    return None


def find_working_sandbox(preference: str) -> str | None:
    """Return the name of the sandbox that runners here will choose, or None if none works."""
    from remit.sandbox.choose import SandboxUnavailable, choose_sandbox

    try:
        return choose_sandbox(preference).name
    except SandboxUnavailable:
        return None


def bare_environment() -> dict[str, str]:
    """Return the few variables of this process that its helper processes are given."""
    environment = {name: value for name, value in os.environ.items() if name.upper() in _PASSED_ON}
    if python_path := os.environ.get("PYTHONPATH"):
        environment["PYTHONPATH"] = os.pathsep.join(map(os.path.abspath, python_path.split(os.pathsep)))
    return environment
