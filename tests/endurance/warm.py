"""Takes `forking` one level further down: a server that was forked also forks its runners and its HTTP child.

Each is still the child of the process that asked for it, and runs the real entry point. Only the imports are spared,
which are most of the cost of a kill.
"""

import gc
import os
import runpy
import socket
import subprocess
import sys
from contextlib import closing, contextmanager
from functools import partial
from importlib import import_module
from pathlib import Path
from traceback import extract_tb
from unittest.mock import patch

from tests.support import forking, template
from tests.support.cli import PROGRAM

_MODULES = f"""{forking._RUNNER_MODULES} remit.cli.main remit.cli.commands.serve remit.cli.commands.run
    remit.cli.running typer._adapters
    remit.control.tasks.propose remit.control.approval.approve sqlalchemy.dialects.sqlite rich.console
    rich.table platformdirs remit.server.listener remit.api.app remit.channels.send anyio._backends._asyncio """
_WORKERS = ("serve", "tick", "run")


class _Root(forking.Template):
    """The first template process, from which the servers and commands are forked."""

    def _start(self):
        self._line, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        room = " " * template.ROOM
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-m", __name__, str(theirs.fileno()), self._modules + room],
                env={"PATH": os.defpath, "LANG": "C.UTF-8", "ROOM": room},
                cwd=Path(__file__).parents[2],
                stdin=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
            )
        assert self._line.recv(32) == b"ready"


class _Copy(forking.Template):
    """Of this process, as it is before its command has begun. It leaves when this process does."""

    def __init__(self):
        super().__init__("")
        self._line, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        if not os.fork():
            self._line.close()
            template.take_identity(["template"], dict(os.environ))
            sys.argv[1:] = str(theirs.detach()), ""
            _be_template()
        theirs.close()
        self._is_ready = False

    def _start(self):
        self._is_ready = self._is_ready or self._line.recv(32) == b"ready"


@contextmanager
def _forked_from(source, is_wanted):
    with (
        patch.object(subprocess.Popen, "_execute_child", forking.execute_child),
        patch.object(forking, "_template_for", lambda argv: source if is_wanted(argv) else None),
    ):
        yield


@contextmanager
def warm_starts(*, with_agent):
    root = _Root(_MODULES + (forking._AGENTS_RUNNER._modules if with_agent else ""))
    with closing(root), _forked_from(root, lambda argv: argv[0] == PROGRAM):
        yield


def _be_template():
    try:
        runpy.run_path(template.__file__, run_name="__main__")
    except ConnectionError as error:
        # Unless it is the program's own, it means that whoever asked for the program has been killed.
        if any(frame.name == template.run.__name__ for frame in extract_tb(error.__traceback__)):
            raise
    sys.exit()


def _command(main):
    if sys.argv[1] not in _WORKERS:
        return main()
    with _forked_from(_Copy(), lambda argv: argv[3:4] in (["remit.runner"], ["remit.server"])):
        return main()


if __name__ == "__main__":
    gc.disable()  # until the template has all its imports
    cli = import_module("remit.cli.main")
    cli.main = partial(_command, cli.main)
    _be_template()
