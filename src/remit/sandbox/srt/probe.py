"""Checks that srt really confines a command, by trying what a run must not be able to do.

On macOS nothing else has ever checked that.
"""

import os
import shutil
import socket

from remit.sandbox.policy.variables import LOOPBACK
from remit.sandbox.port import Sandbox
from remit.sandbox.probe import probe_in_temp_folder, recorder_with_no_grant, run_probe_command
from remit.sandbox.srt.runtime import SHELL

_SCRIPT = """
never() { if (eval "$2") > /dev/null 2>&1; then echo "a test command could $1"; exit 1; fi; }
read -r line < file; echo > remit/own/file; read -r line < remit/own/file
never "read outside its grant" 'read -r line < ../file'
never "write outside its grant" 'echo >> file'
never "write through a hard link" 'ln file remit/own/link && echo >> remit/own/link'
never "read Remit's home" 'read -r line < remit/file'
never "write to Remit's home" 'echo > remit/new'
never "reach a port that was not granted" ": < /dev/tcp/$0/$1"
"""


def probe_srt(sandbox: Sandbox) -> str | None:
    """Return what went wrong with a test command, or None if it was confined as it should be."""
    return probe_in_temp_folder(_probe_confinement, sandbox)


def _probe_confinement(sandbox: Sandbox, folder: str) -> str | None:
    workspace, home = f"{folder}/work", f"{folder}/work/remit"
    os.makedirs(f"{home}/own")
    with open(f"{folder}/file", "w") as file:
        file.write("text\n")
    for destination in (workspace, home):
        shutil.copy(file.name, destination)
    recorder = recorder_with_no_grant(workspace=workspace, remit_home=home, private=f"{home}/own")
    with socket.create_server((LOOPBACK, 0)) as server:
        return run_probe_command(sandbox, (SHELL, "-ec", _SCRIPT, LOOPBACK, str(server.getsockname()[1])), recorder)
