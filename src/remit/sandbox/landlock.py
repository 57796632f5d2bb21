"""Confinement with no namespaces: Landlock for files, seccomp for the rest, and a supervisor for the gaps."""

# ruff: noqa: E402
import sys

assert sys.platform == "linux"

import os
import signal
from contextlib import suppress
from functools import partial

from py_landlock import LandlockError, RulesetFd, get_abi_version, restrict_self

from remit.model.confinement import Confinement
from remit.model.outcome import AttemptEnded, Reason
from remit.sandbox import libc
from remit.sandbox.backstops import set_backstops
from remit.sandbox.child import Child, Launch
from remit.sandbox.filters import denials
from remit.sandbox.port import SandboxUnavailable
from remit.sandbox.probe import why_broken
from remit.sandbox.reach import Access, Reach
from remit.sandbox.ruleset import Ruleset
from remit.sandbox.supervised import NEEDS, Filter, Supervised, spawn_by_fork
from remit.sandbox.supervisor.loop import Supervisor, landlock_traps
from remit.sandbox.witness import Witness

OLDEST_ABI = 2
"""Before it, no file could be moved from one folder to another."""
SIGNAL_SCOPE_ABI = 6

_FIX = "it needs Linux 5.19 or later, with landlock in the lsm= boot parameter"


def working_landlock(abi: int | None = None) -> "Landlock":
    """With `abi`, use no more than a kernel of that Landlock version would offer."""
    try:
        offered = get_abi_version()
    except LandlockError:
        raise SandboxUnavailable(f"Landlock is not available: {_FIX}.") from None
    if (abi := offered if abi is None else min(abi, offered)) < OLDEST_ABI:
        raise SandboxUnavailable(f"Landlock ABI {abi} is too old to hold a run: {_FIX}.")
    if problem := why_broken(sandbox := Landlock(abi)):
        raise SandboxUnavailable(f"Landlock does not work here ({problem}): {NEEDS}.")
    return sandbox


class Landlock:
    name = "landlock"
    blind_spot: str | None = None

    def __init__(self, abi: int) -> None:
        self.abi = abi

    def check(self, confinement: Confinement) -> None:
        """It can hold a run to any grant."""

    def caveats(self, reach: Reach) -> list[str]:
        return [
            f"A program created in {folder}, or in a new folder there, cannot be executed by the command that made "
            "it, and named pipes cannot be created there. Folders that were already there have no such limit."
            for folder, throughout in sorted(Ruleset(reach).split.items())
            if throughout < Access.READ and reach.access(folder) is Access.WRITE
        ]

    def start(self, launch: Launch, witness: Witness) -> Child:
        try:
            return self._start(launch, witness, Ruleset(witness.reach))
        except (LandlockError, OSError) as error:
            raise AttemptEnded(Reason.SANDBOX_UNAVAILABLE, f"Landlock could not be set up: {error}") from None

    def _start(self, launch: Launch, witness: Witness, ruleset: Ruleset) -> Child:
        any_host, listens = witness.permissions.any_host, launch.loopback.may_listen
        traps = landlock_traps(
            any_host=any_host, listens=listens, signals=self.abi < SIGNAL_SCOPE_ABI, split=ruleset.falls_short
        )
        filters = Filter(traps), Filter(denials(any_host=any_host, listens=listens, namespaces=False))
        rules = ruleset.create(self.abi)
        try:
            started = spawn_by_fork(launch, partial(_confine, os.getpid(), launch.processes, rules, *filters))
        finally:
            os.close(rules)
        return Supervised(*started, partial(Supervisor, witness=witness, loopback=launch.loopback, ruleset=ruleset))


def _confine(parent: int, processes: int | None, rules: RulesetFd, traps: Filter, denied: Filter) -> int:
    set_backstops(os.getpid(), processes)
    # With this set, no program can get back the capabilities that are dropped, not even for root.
    libc.prctl(libc.PR_SET_NO_NEW_PRIVS, 1)
    with suppress(OSError):  # at the first unknown capability, or at once without CAP_SETPCAP
        for capability in range(64):
            libc.prctl(libc.PR_CAPBSET_DROP, capability)
    libc.drop_capabilities()
    libc.prctl(libc.PR_SET_PDEATHSIG, signal.SIGKILL)
    if os.getppid() != parent:
        os._exit(1)
    restrict_self(rules, None)
    listener = traps.listen()
    denied.load()
    return listener
