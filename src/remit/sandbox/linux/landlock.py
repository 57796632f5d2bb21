"""Confinement by Landlock for files, seccomp for the rest, and a supervisor for the gaps. It needs no namespaces."""

# ruff: noqa: E402
import sys

assert sys.platform == "linux"

from py_landlock import LandlockError, get_abi_version

from remit.model.confinement import Confinement
from remit.model.outcome import AttemptEnded, Reason
from remit.sandbox.access_recorder import AccessRecorder
from remit.sandbox.linux.ruleset import RENAME_ABI, Ruleset
from remit.sandbox.linux.supervised import NEEDS, start_supervised
from remit.sandbox.policy.path_rules import Access, PathRules
from remit.sandbox.port import SandboxUnavailable
from remit.sandbox.probe import why_broken
from remit.sandbox.processes.child import Child, Launch

_FIX = "it needs Linux 5.19 or later, with landlock in the lsm= boot parameter"


def offered_abi(most: int | None) -> int:
    """The version of Landlock to use, which is 0 if the kernel has none."""
    try:
        offered: int = get_abi_version()
    except LandlockError:
        return 0
    return offered if most is None else min(most, offered)


def working_landlock(abi: int | None = None) -> "Landlock":
    """With `abi`, use no more than a kernel of that Landlock version would offer."""
    if not (abi := offered_abi(abi)):
        raise SandboxUnavailable(f"Landlock is not available: {_FIX}.")
    if abi < RENAME_ABI:
        raise SandboxUnavailable(f"Landlock ABI {abi} is too old to hold a run: {_FIX}.")
    if problem := why_broken(sandbox := Landlock(abi)):
        raise SandboxUnavailable(f"Landlock does not work here ({problem}): {NEEDS}.")
    return sandbox


class Landlock:
    name = "landlock"
    blind_spot: str | None = None

    def __init__(self, abi: int, bwrap: str | None = None) -> None:
        self.abi, self._bwrap = abi, bwrap
        self.has_own_temp = self.has_own_shared_memory = bwrap is not None

    def check(self, confinement: Confinement) -> None:
        """It can hold a run to any grant."""

    def caveats(self, reach: PathRules) -> list[str]:
        return [
            f"A program created in {folder}, or in a new folder there, cannot be executed by the command that made "
            "it. Folders that were already there have no such limit."
            for folder, throughout in sorted(self._ruleset(reach).split.items())
            if throughout < Access.READ and reach.access(folder) is Access.WRITE and not reach.is_private(folder)
        ]

    def start(self, launch: Launch, witness: AccessRecorder) -> Child:
        try:
            return start_supervised(launch, witness, self._ruleset(witness.reach), self._bwrap)
        except (LandlockError, OSError) as error:
            what = "bubblewrap" if self._bwrap else "Landlock"
            raise AttemptEnded(Reason.SANDBOX_UNAVAILABLE, f"{what} could not be set up: {error}") from None

    def _ruleset(self, reach: PathRules) -> Ruleset:
        return Ruleset(reach, self.abi, has_mounts=self._bwrap is not None)
