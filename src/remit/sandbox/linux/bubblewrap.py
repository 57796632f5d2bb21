"""Confinement by Landlock inside bubblewrap's namespaces, which give a run its own /tmp, loopback and processes."""

# ruff: noqa: E402
import sys

assert sys.platform == "linux"

import os
import shutil

from remit.sandbox.linux.landlock import Landlock, offered_abi
from remit.sandbox.linux.supervised import NEEDS
from remit.sandbox.policy.path_rules import PathRules
from remit.sandbox.port import SandboxUnavailable
from remit.sandbox.probe import why_broken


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

    def caveats(self, reach: PathRules) -> list[str]:
        """Only root can show other users and groups in a user namespace."""
        permissions, own = reach.confinement.authority.permissions, (os.geteuid(), os.getegid())
        granted = (path for path in (*permissions.read, *permissions.write) if os.path.exists(path))
        foreign = [path for path in granted if ((status := os.stat(path)).st_uid, status.st_gid) != own]
        if not (foreign and own[0]):
            return super().caveats(reach)
        return [
            *super().caveats(reach),
            f"{foreign[0]} has another owner or group, which a run under bubblewrap sees as nobody. If a copy or an "
            'archive must keep it, set `use = "landlock"` under [sandbox] in config.toml.',
        ]
