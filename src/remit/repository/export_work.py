"""Exports what a run left in its clone from the sandbox, as a commit id, a tree id and a pack of objects."""

import re
from dataclasses import dataclass
from typing import IO

from remit.model.limits import WORK_BYTES
from remit.repository.clone import Clone
from remit.repository.git import GitFailed, StopCheck, limit_sink
from remit.repository.sandboxed_git import SandboxedGit
from remit.sandbox.processes.stop_signal import StopSignal

_EXPORT_SCRIPT = r"""
clone=$1 base=$2 here=$PWD own=$PWD/own tab=$(printf '\t')
cat >source-tips
head=$(git --git-dir="$clone/.git" rev-parse --quiet --verify 'HEAD^{commit}' 2>/dev/null) || head=
{
    git --git-dir="$clone/.git" for-each-ref --format='%(objectname)' refs/heads || true
    sed -n 's/.*[[:space:]]checkout: moving from \([0-9a-f]\{40\}\) to .*/\1/p' "$clone/.git/logs/HEAD" || true
} >own-tips 2>/dev/null
# From here on git works in a repository of its own, so it reads none of the run's settings, hooks or locks.
git init --quiet --bare --template= "$own"
export GIT_DIR="$own" GIT_WORK_TREE="$clone"
if [ -d "$clone/.git/objects" ]; then echo "$clone/.git/objects" >"$own/objects/info/alternates"; fi
git config core.quotePath false
mkdir "$own/info"
for file in index shallow info/exclude; do
    if [ -f "$clone/.git/$file" ]; then cp -p "$clone/.git/$file" "$own/$file"; fi
done
cd "$clone"
if [ ! -f "$own/index" ] || ! git ls-files >/dev/null 2>&1; then
    rm -f "$own/index"
    git read-tree "${head:-$base}" 2>/dev/null || true
fi

# Git would keep only a pointer to a repository that the run made. It takes the folder for a plain one once the index
# has a file there, so each gets one that `add` then finds missing. Submodules stay pointers.
git add --update --ignore-errors 2>/dev/null || true
{
    git ls-tree -r "$base" | grep ^160000 | cut -f2
    git config --file .gitmodules --get-regexp '\.path$' | sed 's/^submodule\..*\.path //'
} >"$here/submodules" 2>/dev/null
git ls-files --stage | grep ^160000 | cut -f2 | grep -vxFf "$here/submodules" |
    sed "s/^/0 $base$tab/" | git update-index --index-info
last=
while nested=$(git ls-files --others --exclude-standard | grep -E '/"?$') && [ "$nested" != "$last" ]; do
    last=$nested
    printf '%s\n' "$nested" | sed -E "s|/(\"?)\$|/.remit-placeholder\1|; s|^|100644 $base$tab|" |
        git update-index --index-info
done
git -c core.fsmonitor=false -c advice.addEmbeddedRepo=false add --all --ignore-errors || [ $? = 1 ]

# Attributes can have `add` change the line ends of a file that nobody touched.
git diff-index --cached --diff-filter=M "${head:-$base}" 2>/dev/null | grep '^:100... 100' >"$here/changed" || true
cut -f2 "$here/changed" | git hash-object --no-filters --stdin-paths 2>/dev/null | paste -d' ' - "$here/changed" |
    sed -n 's/^\([0-9a-f]\{40\}\) :[0-7]* \([0-7]*\) \1 [0-9a-f]* M/\2 \1/p' | git update-index --index-info

tree=$(git write-tree)
strays=$({ cat "$here/own-tips" "$here/source-tips"; echo "^${head:-$base}"; } |
    git rev-list --count --ignore-missing --stdin 2>/dev/null) || strays=0
stashes=$(grep -c '' "$clone/.git/logs/refs/stash" 2>/dev/null) || stashes=0
submodules=$(sort -u "$here/submodules" | while IFS= read -r path; do
    if [ -e "$path/.git" ]; then git diff-files --name-only --ignore-submodules=none -- "$path"
    elif [ -d "$path" ] && [ -n "$(git ls-files --stage -- "$path" | grep ^160000)" ]; then ls -A "./$path" | head -n 1
    fi
done 2>/dev/null | grep -c '') || submodules=0
echo "${head:-$base} $tree $strays $stashes $submodules"
{
    echo "$tree"
    [ -z "$head" ] || echo "$head"
    # Its tree too, as git leaves out a commit's files only if it packs a child of that commit.
    ! git cat-file -e "$base" 2>/dev/null || printf '^%s\n' "$base" "$base^{tree}"
} | git pack-objects --revs --stdout --quiet
"""
"""A script that prints one line with the first five fields of `ExportedWork`, and then the pack."""
_HEADER_LINE = re.compile(rb"([0-9a-f]{40}) ([0-9a-f]{40}) (\d+) (\d+) (\d+)\n")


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
    warning: str | None
    """A sentence about files that git could not add, if there were any."""


def export_work(
    clone: Clone, sandboxed_git: SandboxedGit, pack: IO[bytes], stop_signal: StopSignal, check: StopCheck
) -> ExportedWork:
    """Write the run's new objects to `pack`, and leave that file positioned at the start of the pack."""
    known = "".join(f"^{tip}\n" for tip in clone.tips).encode()
    stderr = sandboxed_git.run(
        _EXPORT_SCRIPT,
        [clone.folder, clone.commit],
        limit_sink(pack.write, WORK_BYTES),
        stop_signal,
        check,
        stdin=known,
    )
    pack.seek(0)
    if not (header := _HEADER_LINE.fullmatch(pack.readline(200))):
        raise GitFailed(stderr)
    errors = "\n".join(line for line in stderr.splitlines() if line.startswith("error:"))
    warning = GitFailed(errors).summary if errors else None
    return ExportedWork(header[1].decode(), header[2].decode(), int(header[3]), int(header[4]), int(header[5]), warning)
