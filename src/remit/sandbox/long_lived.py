"""Runs a program that outlasts a run's commands, such as an MCP server, and kills all of its processes afterwards.

This module also runs as a guardian process, between the runner and the program. As a subreaper, the guardian adopts the
program's orphans, which keeps them in a subtree that `tree` leaves out when it cleans up after a command. The guardian
kills them when the program exits or the control socket closes, as it does however the runner dies.
"""

import json
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from select import select

from remit.sandbox.processes import tree

_GRACE_SECONDS = 1.0
"""How long the program has to exit once it is asked to stop, and again after SIGTERM."""


class LongLivedProcess:
    """Starts a program under a guardian process, and stops it."""

    def __init__(
        self, argv: Sequence[str], env: Mapping[str, str], cwd: str, umask: int, *, stdio: int, errors: int
    ) -> None:
        """The descriptor `stdio` becomes the program's stdin and stdout."""
        self._control_socket, guardian_end = socket.socketpair()
        with guardian_end:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", __name__, str(guardian_end.fileno())],
                stdin=stdio,
                stdout=stdio,
                stderr=errors,
                pass_fds=[guardian_end.fileno()],
                umask=umask,
                start_new_session=True,
            )
        tree.exclude_subtree(self._process.pid)
        # Sent as a message: in the guardian's own environment, a variable such as PYTHONHOME would affect it.
        with suppress(ConnectionError):
            self._control_socket.sendall(json.dumps([list(argv), dict(env), cwd]).encode() + b"\n")

    def request_stop(self) -> None:
        """Tell the guardian to end the program, without waiting."""
        self._control_socket.close()

    def wait(self) -> None:
        """Wait for the guardian to exit, and kill its whole tree if that takes too long."""
        try:
            self._process.wait(2 * _GRACE_SECONDS + tree.KILL_TIMEOUT_SECONDS)
        except subprocess.TimeoutExpired:
            tree.kill_tree(self._process.pid)
        tree.stop_excluding(self._process.pid)


def _run_guardian(control_socket: int) -> None:
    """Start the program that the runner describes, and kill its tree once it exits or the control socket closes."""
    tree.become_subreaper()
    for signal_number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(signal_number, lambda *_: None)
    with open(control_socket, "rb", closefd=False) as control:
        argv, env, cwd = json.loads(control.readline())
    try:
        program = subprocess.Popen(argv, env=tree.with_tree_marker(env), cwd=cwd, start_new_session=True)
    except OSError as error:
        sys.exit(f"{error.filename or argv[0]}: {error.strerror}")
    try:
        tree.kill_group_when_we_die(program.pid)
        while not select([control_socket], [], [], 0.1)[0]:
            if program.pid in tree.reap()[0]:
                return
        if not _wait_for_exit(program.pid):
            tree.send_signal(-program.pid, signal.SIGTERM)
            _wait_for_exit(program.pid)
    finally:
        tree.kill_descendants(program.pid)


def _wait_for_exit(pid: int) -> bool:
    """Return whether the child exits within the grace period."""
    deadline = time.monotonic() + _GRACE_SECONDS
    while pid not in tree.reap()[0]:
        if time.monotonic() > deadline:
            return False
        time.sleep(0.01)
    return True


if __name__ == "__main__":
    _run_guardian(int(sys.argv[1]))
