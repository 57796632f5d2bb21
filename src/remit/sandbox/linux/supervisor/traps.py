"""Chooses which system calls of a command are trapped."""

# ruff: noqa: E402
import sys

assert sys.platform == "linux"

import os
from collections.abc import Collection, Iterator
from functools import cache
from typing import NamedTuple, Self

from pyseccomp import MASKED_EQ, NE, Arg

from remit.sandbox.access_recorder import AccessRecorder
from remit.sandbox.linux import seccomp
from remit.sandbox.linux.ruleset import RENAME_ABI, SIGNAL_SCOPE_ABI, Ruleset
from remit.sandbox.linux.seccomp import Rule
from remit.sandbox.linux.supervisor import processes, shared_ipc
from remit.sandbox.linux.supervisor.signatures import (
    AT_EMPTY_PATH,
    AT_SYMLINK_NOFOLLOW,
    SIGNATURES,
    Operation,
    Signature,
)

FILES, LISTINGS, RENAMES = "files", "listings", "renames"
"""The groups of calls that the supervisor may have to make for a run. A run that needs FILES is always watched."""

_LOOKS = (Operation.STAT, Operation.ACCESS, Operation.READ_LINK)


class TrapSet(NamedTuple):
    is_watched: bool
    assists: frozenset[str]
    keeps_undo: bool
    has_mounts: bool
    has_own_pids: bool
    scopes_signals: bool
    misses_writes: bool
    """The supervisor makes some of the run's files and folders, and so has to change their modes and times too."""
    misses_paths: bool
    """The kernel would not find some of the run's files, or would find a placeholder."""
    sees_starts: bool

    @classmethod
    def of(cls, ruleset: Ruleset, witness: AccessRecorder) -> Self:
        """A run that the supervisor must help throughout is marked as watched."""
        traps, reach, view = witness.traps, ruleset.reach, ruleset.reach.view
        needs = {LISTINGS: ruleset.misses_listings, RENAMES: ruleset.abi < RENAME_ABI}
        assists = traps.assists | {group for group, is_needed in needs.items() if is_needed}
        traps.is_watched |= ruleset.misses_writes or FILES in assists or bool(reach.confinement.placeholders)
        return cls(
            traps.is_watched,
            frozenset(() if traps.is_watched else assists),
            witness.recorder is not None,
            ruleset.has_mounts,
            ruleset.has_mounts and not reach.confinement.authority.permissions.processes,
            ruleset.abi >= SIGNAL_SCOPE_ABI,
            ruleset.misses_writes,
            bool(view.redirected or reach.confinement.placeholders) or any(map(reach.is_granted_by_name, view.real)),
            witness.is_judged and not traps.is_watched,
        )


@cache
def compile_traps(chosen: TrapSet) -> bytes:
    files = [Rule(each.call, tuple(tests)) for each in SIGNATURES for tests in _when_trapped(each, chosen)]
    others = [
        *map(Rule, ("socket", "connect", "bind", "listen")),
        Rule("sendto", (Arg(4, NE, 0),)),
        *([Rule("execve")] if chosen.sees_starts else ()),
        *processes.rules(watched=chosen.is_watched, own_pids=chosen.has_own_pids, scoped=chosen.scopes_signals),
        *(() if chosen.has_mounts else map(Rule, shared_ipc.CALLS)),
    ]
    return seccomp.traps([*files, *others])


def _when_trapped(signature: Signature, chosen: TrapSet) -> Iterator[Collection[Arg]]:
    """Each set of tests of the call's arguments under which it is trapped."""
    operation, flags_at = signature.operation, signature.flags_at
    if operation in _LOOKS:
        yield from _when_look_is_trapped(signature, chosen)
    elif operation is Operation.CHANGE:
        # A descriptor of a file that may not be changed is rare, and the mount refuses it. Undo must see a new mode.
        changes_mode = chosen.keeps_undo and signature.call in ("fchmod", "fsetxattr")
        if not chosen.has_mounts or (
            chosen.is_watched and (chosen.misses_writes or chosen.misses_paths or changes_mode)
        ):
            yield ()
        elif chosen.is_watched and signature.name.path is not None:
            yield (Arg(signature.name.path, NE, 0),)
    elif chosen.is_watched or (signature.second and RENAMES in chosen.assists):
        is_open = operation is Operation.OPEN and flags_at is not None
        yield (Arg(flags_at, MASKED_EQ, os.O_PATH, 0),) if is_open and not chosen.misses_paths else ()
    elif operation is Operation.OPEN and flags_at is not None and LISTINGS in chosen.assists:
        yield (Arg(flags_at, MASKED_EQ, os.O_DIRECTORY | os.O_PATH, os.O_DIRECTORY),)


def _when_look_is_trapped(signature: Signature, chosen: TrapSet) -> Iterator[Collection[Arg]]:
    """Namespaces hide other processes and the machine's /tmp, and a read-only mount would say "not writable"."""
    flags_at = signature.flags_at
    if chosen.is_watched and chosen.misses_paths:
        yield () if flags_at is None else (Arg(flags_at, MASKED_EQ, AT_EMPTY_PATH, 0),)
    elif not chosen.has_mounts or signature.operation is Operation.READ_LINK or signature.fixed_flags:
        return
    elif chosen.is_watched:
        # Programs that walk a tree follow no links, and so go untrapped. A script's `test` does follow them.
        yield () if flags_at is None else (Arg(flags_at, MASKED_EQ, AT_EMPTY_PATH | AT_SYMLINK_NOFOLLOW, 0),)
    elif signature.operation is Operation.ACCESS:
        yield (Arg(signature.next_argument, MASKED_EQ, os.W_OK, os.W_OK),)
