"""Keeps a program that must outlast a run's commands, such as an MCP server, and ends all of it afterwards.

The keeper is a process between ours and the program. As a subreaper it holds the program's orphans in its own subtree,
which `tree` spares. It ends them when the program exits or its lifeline closes, as it does however we die.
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
"""To exit once its input has closed, and as long again after SIGTERM."""


class Keeper:
    def __init__(
        self, argv: Sequence[str], env: Mapping[str, str], cwd: str, umask: int, *, talk: int, errors: int
    ) -> None:
        """`talk` becomes the program's input and output."""
        self._lifeline, theirs = socket.socketpair()
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", __name__, str(theirs.fileno())],
                stdin=talk,
                stdout=talk,
                stderr=errors,
                pass_fds=[theirs.fileno()],
                umask=umask,
                start_new_session=True,
            )
        tree.spare(self._process.pid)
        # Not as the keeper's own environment, where a variable such as PYTHONHOME would act on the keeper.
        with suppress(ConnectionError):
            self._lifeline.sendall(json.dumps([list(argv), dict(env), cwd]).encode() + b"\n")

    def dismiss(self) -> None:
        self._lifeline.close()

    def wait(self) -> None:
        try:
            self._process.wait(2 * _GRACE_SECONDS + tree.KILL_PATIENCE)
        except subprocess.TimeoutExpired:
            tree.end_tree(self._process.pid)
        tree.stop_sparing(self._process.pid)


def _keep(lifeline: int) -> None:
    tree.become_subreaper()
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(number, lambda *_: None)
    with open(lifeline, "rb", closefd=False) as orders:
        argv, env, cwd = json.loads(orders.readline())
    try:
        program = subprocess.Popen(argv, env=tree.marked(env), cwd=cwd, start_new_session=True)
    except OSError as error:
        sys.exit(f"{error.filename or argv[0]}: {error.strerror}")
    try:
        tree.tie_to_our_life(program.pid)
        while not select([lifeline], [], [], 0.1)[0]:
            if program.pid in tree.reap()[0]:
                return
        if not _exits_in_time(program.pid):
            tree.send(-program.pid, signal.SIGTERM)
            _exits_in_time(program.pid)
    finally:
        tree.end_descendants(program.pid)


def _exits_in_time(pid: int) -> bool:
    deadline = time.monotonic() + _GRACE_SECONDS
    while pid not in tree.reap()[0]:
        if time.monotonic() > deadline:
            return False
        time.sleep(0.01)
    return True


if __name__ == "__main__":
    _keep(int(sys.argv[1]))
