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
submodules=$(sort -u "$here/submodules" | while IFS= read -r path; do
    if [ -e "$path/.git" ]; then git diff-files --name-only --ignore-submodules=none -- "$path"
    elif [ -d "$path" ] && [ -n "$(git ls-files --stage -- "$path" | grep ^160000)" ]; then ls -A "./$path" | head -n 1
    fi
done 2>/dev/null | grep -c '') || submodules=0
"""
_PRINT_WORK = r"""
mixed=$(head -n 5 "$here/mixed" | cut -c 1-200 | paste -s -d "$tab" -)
printf '%s\n' "${head:-$base} $tree $strays $stashes $submodules $mixed"
{
    echo "$tree"
    [ -z "$head" ] || echo "$head"
    # Its tree too, as git leaves out a commit's files only if it packs a child of that commit.
    ! git cat-file -e "$base" 2>/dev/null || printf '^%s\n' "$base" "$base^{tree}"
} | git pack-objects --revs --stdout --quiet
"""
_EXPORT_SCRIPT = TREE_SCRIPT + _COUNT_LEFT_BEHIND + LEAVE_OUT_SCRIPT + _PRINT_WORK
"""A script that prints one line with the first six fields of `ExportedWork`, and then the pack."""
_HEADER_LINE = re.compile(rb"([0-9a-f]{40}) ([0-9a-f]{40}) (\d+) (\d+) (\d+) (.*)\n")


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
    changed_submodules: int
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
    known = "".join(f"^{tip}\n" for tip in clone.tips).encode()
    stderr = sandboxed_git.run(
        _EXPORT_SCRIPT,
        [clone.folder, clone.commit, *setup],
        limit_sink(pack.write, WORK_BYTES),
        stop_signal,
        check,
        stdin=known,
    )
    pack.seek(0)
    if not (header := _HEADER_LINE.fullmatch(pack.readline(8 * KIB))):
        raise GitFailed(stderr)
    errors = "\n".join(line for line in stderr.splitlines() if line.startswith("error:"))
    warning = GitFailed(errors).summary if errors else None
    head, tree, strays, stashes, submodules, mixed = (field.decode(errors="replace") for field in header.groups())
    mixed_files = tuple(filter(None, mixed.split("\t")))
    return ExportedWork(head, tree, int(strays), int(stashes), int(submodules), mixed_files, warning)
