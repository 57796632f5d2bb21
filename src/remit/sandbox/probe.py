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
_TIMEOUT_SECONDS = 30
_OLDEST_KERNEL = (5, 14)
"""The first Linux in which a supervisor can answer a call with a descriptor, as it does for every socket."""


def probe_sandbox(sandbox: Sandbox) -> str | None:
    """Run a test command in a supervised sandbox, and return what went wrong, or None if it works.

    This waits only for its own child, so it is safe in a process that has others.
    """
    if kernel_version() < _OLDEST_KERNEL:
        return f"this is Linux {os.uname().release}"
    return probe_in_temp_folder(_probe_writes, sandbox)


def probe_in_temp_folder(probe: Callable[[Sandbox, str], str | None], sandbox: Sandbox) -> str | None:
    """Call `probe` with a temporary folder, and return the problem that it returns or raises."""
    try:
        with tempfile.TemporaryDirectory(prefix="remit-probe-") as folder:
            return probe(sandbox, os.path.realpath(folder))
    except (AttemptEnded, NotRunnable, OSError) as error:
        return str(error).rstrip(".")


def _probe_writes(sandbox: Sandbox, folder: str) -> str | None:
    """Check that an allowed write works, and that a refused one is recorded."""
    os.mkdir(private := f"{folder}/own")
    recorder = recorder_with_no_grant(workspace=private, remit_home=private, private=private)
    problem = run_probe_command(sandbox, ("/bin/sh", "-ec", _SCRIPT), recorder)
    return problem or (None if recorder.refusals else "a refused write went unseen")


def recorder_with_no_grant(*, workspace: str, remit_home: str, private: str) -> AccessRecorder:
    """Return a recorder for a run that has no permissions."""
    authority = Authority(Permissions(), os.defpath, (), user_home="")
    return AccessRecorder(PathRules(Confinement(authority, workspace, remit_home, (private,))))


def run_probe_command(sandbox: Sandbox, argv: tuple[str, ...], recorder: AccessRecorder) -> str | None:
    """Run a command in the sandbox. Return its output if it fails, and None if it succeeds."""
    folder = recorder.path_rules.confinement.workspace
    with ExitStack() as cleanup:
        reader, writer = os.pipe()
        cleanup.callback(os.close, reader)
        with open(writer, "wb") as output, open(os.devnull, "rb") as stdin:
            launch = Launch(argv[0], argv, {"PATH": os.defpath}, folder, stdin.fileno(), output.fileno())
            child = sandbox.start(launch, recorder)
        cleanup.callback(child.close)
        printed, poll = b"", select.poll()
        poll.register(reader, select.POLLIN)
        while (ready := poll.poll(_TIMEOUT_SECONDS * 1000)) and (chunk := os.read(reader, CHUNK_BYTES)):
            printed += chunk
        if not ready:
            os.killpg(child.pid, signal.SIGKILL)
        status = os.waitpid(child.pid, 0)[1]
        child.raise_if_sandbox_failed()
    return (printed.decode(errors="replace").strip() or "a test command did not finish") if status else None
