"""Finds out whether a sandbox works here in the only reliable way: by running a command in it."""

import os
import select
import signal
import tempfile
from collections.abc import Callable
from contextlib import ExitStack

from remit.model.access.permissions import Permissions
from remit.model.confinement import Confinement
from remit.model.outcome import AttemptEnded
from remit.model.request import Authority
from remit.sandbox.access_recorder import AccessRecorder
from remit.sandbox.policy.path_rules import PathRules
from remit.sandbox.policy.system import kernel_version
from remit.sandbox.port import Sandbox
from remit.sandbox.processes.child import Launch, NotRunnable
from remit.sandbox.processes.streams import CHUNK_BYTES

_SCRIPT = "true 2> /dev/null > ../unseen || : > probe; if command -v chmod > /dev/null; then chmod 600 probe; fi"
_PATIENCE = 30
_OLDEST_KERNEL = (5, 14)
"""The first in which a supervisor can answer a call with a descriptor, as it does for every socket."""


def why_broken(sandbox: Sandbox) -> str | None:
    """Waits for its own child alone, so it is safe in a process that has others."""
    if kernel_version() < _OLDEST_KERNEL:
        return f"this is Linux {os.uname().release}"
    return in_a_folder(_try, sandbox)


def in_a_folder(trial: Callable[[Sandbox, str], str | None], sandbox: Sandbox) -> str | None:
    """What went wrong in a trial, which is given a temporary folder."""
    try:
        with tempfile.TemporaryDirectory(prefix="remit-probe-") as folder:
            return trial(sandbox, os.path.realpath(folder))
    except (AttemptEnded, NotRunnable, OSError) as error:
        return str(error).rstrip(".")


def _try(sandbox: Sandbox, folder: str) -> str | None:
    os.mkdir(own := f"{folder}/own")
    witness = with_no_grant(workspace=own, remit_home=own, private=own)
    problem = try_command(sandbox, ("/bin/sh", "-ec", _SCRIPT), witness)
    return problem or (None if witness.refusals else "a refused write went unseen")


def with_no_grant(*, workspace: str, remit_home: str, private: str) -> AccessRecorder:
    authority = Authority(Permissions(), os.defpath, (), user_home="")
    return AccessRecorder(PathRules(Confinement(authority, workspace, remit_home, (private,))))


def try_command(sandbox: Sandbox, argv: tuple[str, ...], witness: AccessRecorder) -> str | None:
    """What it said, if it failed."""
    folder = witness.reach.confinement.workspace
    with ExitStack() as cleanup:
        reader, writer = os.pipe()
        cleanup.callback(os.close, reader)
        with open(writer, "wb") as output, open(os.devnull, "rb") as stdin:
            launch = Launch(argv[0], argv, {"PATH": os.defpath}, folder, stdin.fileno(), output.fileno())
            child = sandbox.start(launch, witness)
        cleanup.callback(child.close)
        said, poll = b"", select.poll()
        poll.register(reader, select.POLLIN)
        while (ready := poll.poll(_PATIENCE * 1000)) and (chunk := os.read(reader, CHUNK_BYTES)):
            said += chunk
        if not ready:
            os.killpg(child.pid, signal.SIGKILL)
        status = os.waitpid(child.pid, 0)[1]
        child.confirm()
    return (said.decode(errors="replace").strip() or "a test command did not finish") if status else None
