"""The interface that every sandbox implements."""

import os
from typing import Protocol

from remit.model.confinement import Confinement
from remit.model.errors import Refused
from remit.sandbox.access_recorder import AccessRecorder
from remit.sandbox.policy.path_rules import PathRules
from remit.sandbox.policy.paths import real_path
from remit.sandbox.policy.system import SHARED_MEMORY, TEMP
from remit.sandbox.processes.child import ChildProcess, Launch

LISTENER_TAKEN = "a process above Remit already holds a seccomp listener, and Linux allows only one (EBUSY)"


class SandboxUnavailable(Refused):
    """No sandbox works here, or the chosen one cannot enforce a grant."""

    code = "sandbox-unavailable"


class Sandbox(Protocol):
    """A way to confine a program to a grant."""

    name: str
    blind_spot: str | None
    """A warning for the receipt if this sandbox cannot show Remit each write. None if it can."""
    has_own_temp: bool
    """Whether the sandbox can give a task a private /tmp."""
    has_own_shared_memory: bool
    """Whether the sandbox can give a task a private /dev/shm."""

    def check(self, confinement: Confinement) -> None:
        """Raise SandboxUnavailable, with the fix, if this sandbox cannot enforce the confinement."""

    def caveats(self, path_rules: PathRules) -> list[str]:
        """Return sentences for the review, which say where this sandbox differs from what the grant seems to give."""

    def start(self, launch: Launch, recorder: AccessRecorder) -> ChildProcess:
        """Start the program confined. Raises AttemptEnded or NotRunnable."""


def private_temp_mounts(sandbox: Sandbox, temp: str, shared_memory: str) -> dict[str, str]:
    """Map /tmp and /dev/shm to the task's private folders, as far as this sandbox can mount those over them."""
    candidates = ((TEMP, temp, sandbox.has_own_temp), (SHARED_MEMORY, shared_memory, sandbox.has_own_shared_memory))
    return {
        real_path(shared): private for shared, private, can_mount in candidates if can_mount and os.path.isdir(shared)
    }


def no_new_entries_caveat(folder: str) -> str:
    """Return the caveat for a write path that a sandbox has to grant entry by entry."""
    return (
        f"Nothing can be created, renamed or removed directly in {folder}, though the files and folders there can "
        "be changed. Give the task a folder inside it for new files."
    )
