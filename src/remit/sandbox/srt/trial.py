"""Tries what a run must not be able to do. On macOS nothing else has ever checked that."""

import os
import shutil
import socket
import tempfile

from remit.model.confinement import Confinement
from remit.model.outcome import AttemptEnded
from remit.model.permissions import Permissions
from remit.model.request import Authority
from remit.sandbox.child import NotRunnable
from remit.sandbox.choose import Sandbox
from remit.sandbox.probe import try_command
from remit.sandbox.reach import Reach
from remit.sandbox.srt.runtime import SHELL
from remit.sandbox.variables import LOOPBACK
from remit.sandbox.witness import Witness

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


def why_broken(sandbox: Sandbox) -> str | None:
    try:
        with tempfile.TemporaryDirectory(prefix="remit-probe-") as made, socket.create_server((LOOPBACK, 0)) as server:
            folder = os.path.realpath(made)
            workspace, home = f"{folder}/work", f"{folder}/work/remit"
            os.makedirs(f"{home}/own")
            with open(f"{folder}/file", "w") as file:
                file.write("text\n")
            for each in (workspace, home):
                shutil.copy(file.name, each)
            authority = Authority(Permissions(), os.defpath, (), user_home="")
            witness = Witness(Reach(Confinement(authority, workspace, home, private=(f"{home}/own",))))
            return try_command(sandbox, (SHELL, "-ec", _SCRIPT, LOOPBACK, str(server.getsockname()[1])), witness)
    except (AttemptEnded, NotRunnable, OSError) as error:
        return str(error).rstrip(".")
