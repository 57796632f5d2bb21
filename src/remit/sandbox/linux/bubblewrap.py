"""The bubblewrap sandbox: Landlock and seccomp inside namespaces, for a private /tmp, loopback and process ids."""

# ruff: noqa: E402
import sys

assert sys.platform == "linux"

import os
import shutil

from remit.sandbox.linux.landlock import LandlockSandbox, usable_abi
from remit.sandbox.linux.supervised import REQUIREMENTS
from remit.sandbox.policy.path_rules import PathRules
from remit.sandbox.port import SandboxUnavailable


def load_bubblewrap(abi: int | None = None) -> "BubblewrapSandbox":
    """Return the sandbox once a test command has run in it. Raises SandboxUnavailable.

    `abi` caps the version of Landlock that is used, to imitate an older kernel.
    """
    if not (program := shutil.which("bwrap")):
        raise SandboxUnavailable("bubblewrap is not installed: install the bubblewrap package.")
    if not (abi := usable_abi(abi)):
        raise SandboxUnavailable("bubblewrap needs Landlock inside it: add landlock to the lsm= boot parameter.")
    if problem := (sandbox := BubblewrapSandbox(abi, os.path.abspath(program))).probe():
        raise SandboxUnavailable(
            f"bubblewrap does not work here ({problem}): it must be up to date, and allowed to create user namespaces; "
            f"{REQUIREMENTS}."
        )
    return sandbox


class BubblewrapSandbox(LandlockSandbox):
    """The Landlock sandbox, with each command in namespaces of its own, inside a user namespace from bubblewrap."""

    name = "bubblewrap"

    def caveats(self, path_rules: PathRules) -> list[str]:
        """Also warn of granted files that have another owner. Only root can map other users into a user namespace."""
        permissions, own_ids = path_rules.confinement.authority.permissions, (os.geteuid(), os.getegid())
        granted = (path for path in (*permissions.read, *permissions.write) if os.path.exists(path))
        foreign = [path for path in granted if ((status := os.stat(path)).st_uid, status.st_gid) != own_ids]
        if not (foreign and own_ids[0]):
            return super().caveats(path_rules)
        return [
            *super().caveats(path_rules),
            f"{foreign[0]} has another owner or group, which a run under bubblewrap sees as nobody. If a copy or an "
            'archive must keep it, set `use = "landlock"` under [sandbox] in config.toml.',
        ]
