"""Chooses which of a command's system calls are trapped for the supervisor.

Each trap costs time. A *watched* run has all of its file calls trapped. An unwatched one has only the calls that the
supervisor must check or emulate.
"""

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
from remit.sandbox.linux.ruleset import RENAME_ABI, SIGNAL_SCOPE_ABI, LandlockRuleset
from remit.sandbox.linux.seccomp import SyscallRule
from remit.sandbox.linux.supervisor import processes, shared_ipc
from remit.sandbox.linux.supervisor.signatures import (
    AT_EMPTY_PATH,
    AT_SYMLINK_NOFOLLOW,
    SIGNATURES,
    FileOperation,
    SyscallSignature,
)

ASSIST_FILES, ASSIST_LISTINGS, ASSIST_RENAMES = "files", "listings", "renames"
"""The groups of calls that the supervisor may have to emulate. A run that needs ASSIST_FILES is always watched.

These strings are stored with runs.
"""

_INSPECTIONS = (FileOperation.STAT, FileOperation.ACCESS, FileOperation.READ_LINK)


class TrapSet(NamedTuple):
    """Everything that decides which calls are trapped. It is the key by which compiled filters are cached."""

    is_watched: bool
    assists: frozenset[str]
    has_journal: bool
    has_mounts: bool
    has_own_pids: bool
    scopes_signals: bool
    emulates_writes: bool
    """The supervisor creates some of the run's files and folders, and so has to change their modes and times too."""
    emulates_lookups: bool
    """The kernel would not find some of the run's files, or would find a placeholder."""
    traps_execve: bool
    """The run is unwatched and a refusal would fail it: see `unwatched.py`."""

    @classmethod
    def for_run(cls, ruleset: LandlockRuleset, recorder: AccessRecorder) -> Self:
        """Choose the traps for a command. This marks the run as watched if it needs emulation throughout."""
        traps, path_rules, view = recorder.traps, ruleset.path_rules, ruleset.path_rules.view
        needs = {ASSIST_LISTINGS: ruleset.needs_listing_emulation, ASSIST_RENAMES: ruleset.abi < RENAME_ABI}
        assists = traps.assists | {group for group, is_needed in needs.items() if is_needed}
        traps.is_watched |= (
            ruleset.needs_write_emulation or ASSIST_FILES in assists or bool(path_rules.confinement.placeholders)
        )
        return cls(
            traps.is_watched,
            frozenset(() if traps.is_watched else assists),
            recorder.journal is not None,
            ruleset.has_mounts,
            ruleset.has_mounts and not path_rules.confinement.authority.permissions.processes,
            ruleset.abi >= SIGNAL_SCOPE_ABI,
            ruleset.needs_write_emulation,
            bool(view.redirected or path_rules.confinement.placeholders)
            or any(map(path_rules.is_granted_by_name, view.host_entries)),
            recorder.fails_on_refusal and not traps.is_watched,
        )


@cache
def compile_traps(trap_set: TrapSet) -> bytes:
    """Return the BPF program that traps these calls."""
    files = [
        SyscallRule(signature.syscall, tuple(conditions))
        for signature in SIGNATURES
        for conditions in _trap_conditions(signature, trap_set)
    ]
    others = [
        *map(SyscallRule, ("socket", "connect", "bind", "listen")),
        SyscallRule("sendto", (Arg(4, NE, 0),)),
        *([SyscallRule("execve")] if trap_set.traps_execve else ()),
        *processes.process_trap_rules(
            watched=trap_set.is_watched, own_pids=trap_set.has_own_pids, scoped=trap_set.scopes_signals
        ),
        *(() if trap_set.has_mounts else map(SyscallRule, shared_ipc.SYSCALLS)),
    ]
    return seccomp.compile_notify_filter([*files, *others])


def _trap_conditions(signature: SyscallSignature, trap_set: TrapSet) -> Iterator[Collection[Arg]]:
    """Yield each set of conditions on a call's arguments under which it is trapped. An empty set means always."""
    operation, flags_index = signature.operation, signature.flags_index
    if operation in _INSPECTIONS:
        yield from _inspection_trap_conditions(signature, trap_set)
    elif operation is FileOperation.CHANGE_METADATA:
        # Changes through a descriptor mostly go untrapped: a refused one is rare, and the mount refuses it anyway. But
        # the undo journal must see a new mode.
        changes_mode = trap_set.has_journal and signature.syscall in ("fchmod", "fsetxattr")
        if not trap_set.has_mounts or (
            trap_set.is_watched and (trap_set.emulates_writes or trap_set.emulates_lookups or changes_mode)
        ):
            yield ()
        elif trap_set.is_watched and signature.target.path is not None:
            yield (Arg(signature.target.path, NE, 0),)
    elif trap_set.is_watched or (signature.destination and ASSIST_RENAMES in trap_set.assists):
        is_open = operation is FileOperation.OPEN and flags_index is not None
        yield (Arg(flags_index, MASKED_EQ, os.O_PATH, 0),) if is_open and not trap_set.emulates_lookups else ()
    elif operation is FileOperation.OPEN and flags_index is not None and ASSIST_LISTINGS in trap_set.assists:
        yield (Arg(flags_index, MASKED_EQ, os.O_DIRECTORY | os.O_PATH, os.O_DIRECTORY),)


def _inspection_trap_conditions(signature: SyscallSignature, trap_set: TrapSet) -> Iterator[Collection[Arg]]:
    """Yield the conditions under which `stat`, `access` or `readlink` is trapped.

    Their answers can mislead: namespaces hide other processes and the host's /tmp, and a read-only mount says that
    nothing is writable.
    """
    flags_index = signature.flags_index
    if trap_set.is_watched and trap_set.emulates_lookups:
        yield () if flags_index is None else (Arg(flags_index, MASKED_EQ, AT_EMPTY_PATH, 0),)
    elif not trap_set.has_mounts or signature.operation is FileOperation.READ_LINK or signature.fixed_flags:
        return
    elif trap_set.is_watched:
        # Programs that walk a tree follow no links, and so go untrapped. A script's `test` does follow them.
        yield () if flags_index is None else (Arg(flags_index, MASKED_EQ, AT_EMPTY_PATH | AT_SYMLINK_NOFOLLOW, 0),)
    elif signature.operation is FileOperation.ACCESS:
        yield (Arg(signature.next_argument, MASKED_EQ, os.W_OK, os.W_OK),)
