"""What each sandbox offers."""

import os
from typing import Protocol

from remit.model.confinement import Confinement
from remit.model.errors import Refused
from remit.sandbox.access_recorder import AccessRecorder
from remit.sandbox.policy.path_rules import PathRules
from remit.sandbox.policy.system import SHARED_MEMORY, TEMP
from remit.sandbox.processes.child import Child, Launch

LISTENER_TAKEN = "a process above Remit already holds a seccomp listener, and Linux allows only one (EBUSY)"


class SandboxUnavailable(Refused):
    code = "sandbox-unavailable"


class Sandbox(Protocol):
    name: str
    blind_spot: str | None
    """For the receipt, if its witness is not shown each write."""
    has_own_temp: bool
    """Whether it can give a task a /tmp of its own."""
    has_own_shared_memory: bool
    """The same, for /dev/shm."""

    def check(self, confinement: Confinement) -> None:
        """Raise SandboxUnavailable, with the fix, if it cannot hold a run to this."""

    def caveats(self, reach: PathRules) -> list[str]:
        """Where this sandbox gives less than the grant reads as, in sentences for review."""

    def start(self, launch: Launch, witness: AccessRecorder) -> Child:
        """Start the program confined, or raise."""


def own_temp_in(sandbox: Sandbox, temp: str, shared_memory: str) -> dict[str, str]:
    """For each of the machine's folders that this sandbox can cover, the task's own that goes there."""
    places = ((TEMP, temp, sandbox.has_own_temp), (SHARED_MEMORY, shared_memory, sandbox.has_own_shared_memory))
    return {os.path.realpath(seen): own for seen, own, can_cover in places if can_cover and os.path.isdir(seen)}


def takes_no_new_entries(folder: str) -> str:
    """The caveat for a write path that a sandbox has to give entry by entry."""
    return (
        f"Nothing can be created, renamed or removed directly in {folder}, though the files and folders there can "
        "be changed. Give the task a folder inside it for new files."
    )
