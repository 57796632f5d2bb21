"""A worker's end of one runner process."""

import os
import pickle
import socket
import subprocess
import sys
import time
from contextlib import suppress
from multiprocessing.connection import Connection

from remit.model.outcome import Outcome, Reason
from remit.runner.code_version import loaded_version
from remit.runner.job import Job, Question
from remit.sandbox.processes.tree import end_marked, end_tree

# A runner needs these to find Python, the sandbox and a model's server. It gets no key this way.
_PASSED_ON = {
    *("PATH", "HOME", "LANG", "LC_ALL", "LC_CTYPE", "XDG_RUNTIME_DIR", "LD_LIBRARY_PATH", "PYTHONUSERBASE"),
    *("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY", "SSL_CERT_FILE", "SSL_CERT_DIR"),
}

NEVER_STARTED = Outcome(
    Reason.UNAVAILABLE,
    "Remit's runner ended before it took the job, as when it is killed or Remit is being upgraded. No work began.",
    advice="If it happens again, see the server's log, and restart it: remit service restart",
)


class Runner:
    def __init__(self, worker_id: str, sandbox: str | None = None) -> None:
        ours, theirs = socket.socketpair()
        with ours, theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", "remit.runner", str(theirs.fileno()), sandbox or "", loaded_version()],
                cwd="/",
                env=bare_environment() | {WORKER_MARK: worker_id},
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
                start_new_session=True,
            )
            self._connection = Connection(ours.detach())
        self.idle_since = time.monotonic()
        self._last_sent_a_job = self._died_unread = False

    def fileno(self) -> int:
        return self._connection.fileno()

    def send(self, job: Job | str | None) -> None:
        """Text answers a question, and None cancels the job in hand. `receive` tells if the runner has died."""
        self._last_sent_a_job = isinstance(job, Job)
        try:
            self._connection.send_bytes(pickle.dumps(job))
        except ConnectionError:
            self._died_unread = True

    def receive(self) -> Outcome | Question | None:
        """None if the runner has died after taking its job."""
        self.idle_since = time.monotonic()
        try:
            outcome: Outcome | Question = self._connection.recv()
        except (EOFError, OSError) as error:
            self._died_unread |= isinstance(error, ConnectionResetError)  # as a socket says if data was left in it
            return NEVER_STARTED if self._died_unread and self._last_sent_a_job else None
        return outcome

    def dismiss(self) -> None:
        """It ends any job that it has, then exits."""
        self._connection.close()

    def kill(self) -> None:
        end_tree(self._process.pid)

    def has_exited(self, wait: float = 0) -> bool:
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(wait)
        return self._process.returncode is not None


def sandbox_in_use(preference: str) -> str | None:
    """The one that runners here will choose, if any works."""
    from remit.sandbox.choose import SandboxUnavailable, choose_sandbox

    try:
        return choose_sandbox(preference).name
    except SandboxUnavailable:
        return None


def bare_environment() -> dict[str, str]:
    environment = {name: value for name, value in os.environ.items() if name.upper() in _PASSED_ON}
    if python_path := os.environ.get("PYTHONPATH"):
        environment["PYTHONPATH"] = os.pathsep.join(map(os.path.abspath, python_path.split(os.pathsep)))
    return environment


WORKER_MARK = "REMIT_WORKER_ID"
"""In each runner's environment."""


def end_runners(worker_id: str) -> None:
    """A frozen worker's runners would go on, and an agent's would start new commands."""
    end_marked(f"{WORKER_MARK}={worker_id}")
