"""Confinement by Landlock inside bubblewrap's namespaces, which give a run its own /tmp, loopback and processes."""

# ruff: noqa: E402
import sys

assert sys.platform == "linux"

import os
import shutil

from remit.sandbox.landlock import Landlock, offered_abi
from remit.sandbox.port import SandboxUnavailable
from remit.sandbox.probe import why_broken
from remit.sandbox.supervised import NEEDS


def working_bubblewrap(abi: int | None = None) -> "Bubblewrap":
    """With `abi`, use no more than a kernel of that Landlock version would offer."""
    if not (program := shutil.which("bwrap")):
        raise SandboxUnavailable("bubblewrap is not installed: install the bubblewrap package.")
    if not (abi := offered_abi(abi)):
        raise SandboxUnavailable("bubblewrap needs Landlock inside it: add landlock to the lsm= boot parameter.")
    if problem := why_broken(sandbox := Bubblewrap(abi, os.path.abspath(program))):
        raise SandboxUnavailable(
            f"bubblewrap does not work here ({problem}): it must be up to date, and allowed to create user namespaces; "
            f"{NEEDS}."
        )
    return sandbox


class Bubblewrap(Landlock):
    name = "bubblewrap"
