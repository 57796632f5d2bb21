"""The Landlock sandbox: Landlock for files, seccomp for the rest, and a supervisor for the gaps. No namespaces."""

# ruff: noqa: E402
import sys

assert sys.platform == "linux"

from py_landlock import LandlockError, get_abi_version

from remit.model.confinement import Confinement
from remit.model.outcome import AttemptEnded, Reason
from remit.sandbox.access_recorder import AccessRecorder
from remit.sandbox.linux.launcher.client import Launcher
from remit.sandbox.linux.ruleset import RENAME_ABI, LandlockRuleset
from remit.sandbox.linux.supervised import REQUIREMENTS, start_supervised
from remit.sandbox.policy.path_rules import Access, PathRules
from remit.sandbox.port import SandboxUnavailable
from remit.sandbox.probe import probe_sandbox
from remit.sandbox.processes import tree
from remit.sandbox.processes.child import ChildProcess, Launch

_FIX = "it needs Linux 5.19 or later, with landlock in the lsm= boot parameter"


def usable_abi(maximum: int | None) -> int:
    """Return the kernel's Landlock ABI version, capped at `maximum`, or 0 if the kernel has no Landlock."""
    try:
        offered: int = get_abi_version()
    except LandlockError:
        return 0
    return offered if maximum is None else min(maximum, offered)


def load_landlock(abi: int | None = None) -> "LandlockSandbox":
    """Return the sandbox once a test command has run in it. Raises SandboxUnavailable.

    `abi` caps the version of Landlock that is used, to imitate an older kernel.
    """
    if not (abi := usable_abi(abi)):
        raise SandboxUnavailable(f"Landlock is not available: {_FIX}.")
    if abi < RENAME_ABI:
        raise SandboxUnavailable(f"Landlock ABI {abi} is too old to hold a run: {_FIX}.")
    if problem := (sandbox := LandlockSandbox(abi)).probe():
        raise SandboxUnavailable(f"Landlock does not work here ({problem}): {REQUIREMENTS}.")
    return sandbox


class LandlockSandbox:
    """Implements `port.Sandbox` with Landlock. Given the path of `bwrap`, it uses namespaces too."""

    name = "landlock"
    blind_spot: str | None = None

    def __init__(self, abi: int, bwrap: str | None = None) -> None:
        self.abi, self._bwrap, self._launcher = abi, bwrap, Launcher(bwrap)
        self.has_own_temp = self.has_own_shared_memory = bwrap is not None

    def probe(self) -> str | None:
        """Run a test command, and return what went wrong, or None if it works."""
        problem = probe_sandbox(self)
        if problem or not tree.is_subreaper():  # only a runner goes on to start commands
            self._launcher.stop()
        return problem

    def check(self, confinement: Confinement) -> None:
        """Accept every confinement, since this sandbox can enforce any grant."""

    def caveats(self, path_rules: PathRules) -> list[str]:
        return [
            f"A program created in {folder}, or in a new folder there, cannot be executed by the command that made "
            "it. Folders that were already there have no such limit."
            for folder, common_access in sorted(self._build_ruleset(path_rules).split_folders.items())
            if common_access < Access.READ
            and path_rules.access(folder) is Access.WRITE
            and not path_rules.is_private(folder)
        ]

    def start(self, launch: Launch, recorder: AccessRecorder) -> ChildProcess:
        try:
            return start_supervised(launch, recorder, self._build_ruleset(recorder.path_rules), self._launcher)
        except (LandlockError, OSError) as error:
            what = "bubblewrap" if self._bwrap else "Landlock"
            raise AttemptEnded(Reason.SANDBOX_UNAVAILABLE, f"{what} could not be set up: {error}") from None

    def _build_ruleset(self, path_rules: PathRules) -> LandlockRuleset:
        return LandlockRuleset(path_rules, self.abi, has_mounts=self._bwrap is not None)
