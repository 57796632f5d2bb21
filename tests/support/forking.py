"""Starts `remit` and its runners by a fork of a process that has their imports, which are most of their cost.

Each is still a child of the test's process, with its own arguments, environment, folder and descriptors, and runs the
real entry point. What such a process starts in turn is started in the usual way. So is everything in a test that is
marked `cold`, as one about imports or memory must be, and in every test with `--cold`.
"""

import inspect
import json
import os
import resource
import signal
import socket
import subprocess
import sys
import threading
from pathlib import Path

from remit.sandbox.processes import libc
from tests.support import template
from tests.support.cli import PROGRAM
from tests.support.model_server import ModelServer

_execute = subprocess.Popen._execute_child
_signature = inspect.signature(_execute)
_PLAIN = {"executable": None, "preexec_fn": None, "close_fds": True, "shell": False, "restore_signals": True}
_PLAIN |= {"gid": None, "gids": None, "uid": None, "umask": -1, "process_group": -1}
_HARMLESS = {"PYTHONDONTWRITEBYTECODE", "PYTHONUNBUFFERED"}


class Template:
    """The handle of a template process, which forks a program on request."""

    def __init__(self, modules):
        self._modules, self._process, self._lock = modules, None, threading.Lock()

    def fork(self, order, descriptors):
        """The new process's id."""
        reader, writer = os.pipe()
        with self._lock, open(reader, "rb") as started:
            if not self._process or self._process.poll() is not None:
                self._start()
            # It is orphaned at birth, and so becomes ours to wait for.
            libc.prctl(libc.PR_SET_CHILD_SUBREAPER, 1)
            try:
                socket.send_fds(self._line, [json.dumps(order).encode()], [*descriptors, writer])
                pid = int(self._line.recv(32))
                assert self._line.recv(32) == b"orphaned"
            except BaseException:
                self.close()  # or the next order would get this one's answer
                raise
            finally:
                os.close(writer)
                libc.prctl(libc.PR_SET_CHILD_SUBREAPER, 0)
            assert started.read() == b"started"
        return pid

    def close(self):
        if self._process:
            self._line.close()
            self._process.kill()
            self._process.wait()

    def _start(self):
        self.close()
        self._line, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        room = " " * template.ROOM
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-P", template.__file__, str(theirs.fileno()), self._modules + room],
                env={"PATH": os.defpath, "LANG": "C.UTF-8", "ROOM": room},
                cwd="/",
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
            )
        assert self._line.recv(32) == b"ready"


_COMMAND = Template("""
    remit.cli.main remit.app remit.control.documents remit.control.tasks.propose remit.control.approval.approve
    remit.scheduler.loop
    remit.store.migrations sqlalchemy.dialects.sqlite typer._adapters platformdirs rich.console rich.table pyseccomp
    remit.store.postgres_setup remit.store.shared_transaction remit.scheduler.dispatch.distributed
    remit.scheduler.file_sync.syncer remit.store.shared_run_files sqlalchemy.dialects.postgresql.psycopg
    remit.cli.commands.add remit.cli.commands.define remit.cli.commands.grants remit.cli.commands.run
    remit.cli.running
    remit.cli.commands.tasks remit.sandbox.linux.bubblewrap remit.sandbox.linux.landlock tree_sitter tree_sitter_bash
""")
_RUNNER_MODULES = """
    remit.runner.attempt remit.sandbox.linux.bubblewrap remit.sandbox.linux.landlock pyseccomp
    remit.runner.code_version remit.runner.preloading remit.runner.cloning remit.repository.store_work
"""
_RUNNER = Template(_RUNNER_MODULES)
_AGENTS_RUNNER = Template(f"""{_RUNNER_MODULES}
    remit.engines.acp.attempt remit.engines.builtin.conversation genai_prices.data pydantic_ai.models.openai
    pydantic_ai.providers.ollama openai.resources.chat remit.engines.builtin.openai_models remit.engines.gateway.relay
    remit.runfiles.undo.changes remit.runfiles.undo.journal
""")


def close():
    for each in (_COMMAND, _RUNNER, _AGENTS_RUNNER):
        each.close()


def execute_child(popen, *arguments):
    """In place of the method of `Popen` that forks and executes."""
    asked = _signature.bind(popen, *arguments).arguments
    is_plain = isinstance(asked["args"], list | tuple) and all(asked[key] == _PLAIN[key] for key in _PLAIN)
    if not (is_plain and (source := _template_for(argv := list(map(os.fsdecode, asked["args"]))))):
        return _execute(popen, *arguments)
    env = {os.fsdecode(k): os.fsdecode(v) for k, v in (os.environ if asked["env"] is None else asked["env"]).items()}
    cwd = Path(asked["cwd"] or ".")
    if not (_starts_alike(argv, env) and cwd.is_dir()):
        return _execute(popen, *arguments)
    streams = [asked["p2cread"], asked["c2pwrite"], asked["errwrite"]]
    passed = {number: number if each == -1 else each for number, each in enumerate(streams)}
    passed |= {each: each for each in asked["pass_fds"]}
    order = {"argv": argv, "env": env, "cwd": str(cwd.absolute()), "numbers": list(passed)}
    popen.pid = source.fork(order | {"new_session": asked["start_new_session"]}, passed.values())
    popen._child_created = True
    popen._close_pipe_fds(*(asked[pipe + end] for pipe in ("p2c", "c2p", "err") for end in ("read", "write")))
    return None


def _template_for(argv):
    if argv[0] == PROGRAM or argv[:3] == [sys.executable, "-m", "remit"]:
        return _COMMAND
    if argv[:4] == [sys.executable, "-P", "-m", "remit.runner"]:
        return _AGENTS_RUNNER if ModelServer.serving else _RUNNER
    return None


def _starts_alike(argv, env):
    """Whether a new interpreter would begin as the template did."""
    read_at_start = {name for name in env if name.startswith(("PYTHON", "LC_", "LD_"))} - _HARMLESS
    is_utf8 = env.get("LANG", "C.UTF-8").lower().endswith(("utf-8", "utf8"))
    fits = len(json.dumps([argv, env])) < template.ROOM
    return fits and is_utf8 and not read_at_start and _inherited() == _AT_FIRST


def _inherited():
    limits = [resource.getrlimit(getattr(resource, name)) for name in dir(resource) if name.startswith("RLIMIT_")]
    status = Path("/proc/self/status").read_text().splitlines()
    ignored = {each for each in signal.valid_signals() if signal.getsignal(each) == signal.SIG_IGN}
    ignored -= {signal.SIGPIPE, signal.SIGXFSZ}  # as every Python does
    return limits, ignored, [line for line in status if line.startswith(("Umask", "Uid", "Gid", "NoNewPrivs"))]


_AT_FIRST = _inherited() if sys.platform == "linux" else None
