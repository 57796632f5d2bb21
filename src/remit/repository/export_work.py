"""Exports what a run left in its clone from the sandbox, as a commit id, a tree id and a pack of objects."""

import re
from dataclasses import dataclass
from typing import IO

from remit.model.limits import KIB, WORK_BYTES
from remit.repository.clone import Clone
from remit.repository.clone_tree import TREE_SCRIPT
from remit.repository.git import GitFailed, StopCheck, limit_sink
from remit.repository.sandboxed_git import SandboxedGit
from remit.repository.setup_changes import LEAVE_OUT_SCRIPT, SetupRecord
from remit.sandbox.processes.stop_signal import StopSignal

_COUNT_LEFT_BEHIND = r"""
strays=$({ cat "$here/own-tips" "$here/source-tips"; echo "^${head:-$base}"; } |
    git rev-list --count --ignore-missing --stdin 2>/dev/null) || strays=0
stashes=$(grep -c '' "$clone/.git/logs/refs/stash" 2>/dev/null) || stashes=0
if [ -n "$setup" ]; then cat "$setup/submodules" || true; fi >"$here/by-setup-submodules"
submodules=$(list_changed_submodules | grep -vxFf "$here/by-setup-submodules" | head -n 5 | cut -c 42-240 |
    paste -s -d "$tab" -)
"""
_PRINT_WORK = r"""
mixed=$(head -n 5 "$here/mixed" | cut -c 1-200 | paste -s -d "$tab" -)
printf '%s\n' "${head:-$base} $tree $strays $stashes $submodules" "$mixed"
{
    echo "$tree"
    [ -z "$head" ] || echo "$head"
    # Its tree too, as git leaves out a commit's files only if it packs a child of that commit.
    ! git cat-file -e "$base" 2>/dev/null || printf '^%s\n' "$base" "$base^{tree}"
} | git pack-objects --revs --stdout --quiet
"""
_EXPORT_SCRIPT = TREE_SCRIPT + _COUNT_LEFT_BEHIND + LEAVE_OUT_SCRIPT + _PRINT_WORK
"""A script that prints two lines with the first six fields of `ExportedWork`, and then the pack."""
_HEADER = re.compile(rb"([0-9a-f]{40}) ([0-9a-f]{40}) (\d+) (\d+) (.*)\n(.*)\n")
_PRINT_UNCOMMITTED = r"""
git diff-tree -r --name-status "${head:-$base}" "$tree" |
    sed "s/^A$tab/new: /; s/^D$tab/deleted: /; s/^.$tab/changed: /" | cut -c 1-200 >"$here/uncommitted"
head -n 50 "$here/uncommitted"
more=$(tail -n +51 "$here/uncommitted" | grep -c '') && echo "and $more more"
[ -z "$submodules" ] || echo "in submodules, where a change cannot be kept and fails the run: $submodules"
"""
_UNCOMMITTED_SCRIPT = TREE_SCRIPT + _COUNT_LEFT_BEHIND + LEAVE_OUT_SCRIPT + _PRINT_UNCOMMITTED


@dataclass(frozen=True)
class ExportedWork:
    """The state in which a run left its clone."""

    head: str
    """The commit that was checked out."""
    tree: str
    """The tree of the files as they were left, except those that git ignores."""
    unreachable_commits: int
    """How many of the run's commits `head` does not lead to."""
    stashes: int
    changed_submodules: tuple[str, ...]
    """The first few submodules with changed files, or at a commit that their source lacks."""
    mixed_files: tuple[str, ...]
    """The first few files that hold changes of the task's setup too, which could not be taken out."""
    warning: str | None
    """A sentence about files that git could not add, if there were any."""


def export_work(
    clone: Clone,
    setup: SetupRecord,
    sandboxed_git: SandboxedGit,
    pack: IO[bytes],
    stop_signal: StopSignal,
    check: StopCheck,
) -> ExportedWork:
    """Write the run's new objects to `pack`, and leave that file positioned at the start of the pack."""
    stderr = sandboxed_git.run(
        _EXPORT_SCRIPT,
        [clone.folder, clone.commit, *setup],
        limit_sink(pack.write, WORK_BYTES),
        stop_signal,
        check,
        stdin=_list_known(clone),
    )
    pack.seek(0)
    if not (header := _HEADER.fullmatch(pack.readline(8 * KIB) + pack.readline(8 * KIB))):
        raise GitFailed(stderr)
    errors = "\n".join(line for line in stderr.splitlines() if line.startswith("error:"))
    warning = GitFailed(errors).summary if errors else None
    head, tree, strays, stashes, submodules, mixed = (field.decode(errors="replace") for field in header.groups())
    changed_submodules, mixed_files = (tuple(filter(None, paths.split("\t"))) for paths in (submodules, mixed))
    return ExportedWork(head, tree, int(strays), int(stashes), changed_submodules, mixed_files, warning)


def list_uncommitted(
    clone: Clone, setup: SetupRecord, sandboxed_git: SandboxedGit, stop_signal: StopSignal, check: StopCheck
) -> str:
    """Return a line for each of the first files that the work has and its last commit lacks. Raises GitFailed."""
    printed, arguments = bytearray(), [clone.folder, clone.commit, *setup]
    sink = limit_sink(printed.extend, 64 * KIB)
    sandboxed_git.run(_UNCOMMITTED_SCRIPT, arguments, sink, stop_signal, check, stdin=_list_known(clone))
    return printed.decode(errors="replace")


def _list_known(clone: Clone) -> bytes:
    return "".join(f"^{tip}\n" for tip in clone.tips).encode()
