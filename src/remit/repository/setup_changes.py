"""Records what a task's setup has changed in a clone, so that it can be left out of the run's work."""

import re
import tempfile
from typing import NamedTuple

from remit.repository.clone import Clone
from remit.repository.clone_tree import TREE_SCRIPT
from remit.repository.git import GitFailed, StopCheck, limit_sink
from remit.repository.sandboxed_git import SandboxedGit
from remit.sandbox.processes.stop_signal import StopSignal

# Installers' folders are ignored whole: they are large, and programs keep their caches in them.
_CHOOSE_IGNORED = r"""
git --git-dir="$1/.git" ls-tree -r -d --name-only "$4" >tracked-folders
for name in node_modules site-packages __pycache__; do
    grep -qE "(^|/)$name\$" tracked-folders || echo "$name/"
done >"$3/ignored"
"""
# The new files are hidden from the run's own git, so that `git status` is clean and `git add -A` passes them by.
_HIDE_NEW_FILES = r"""
list_changed_submodules >"$setup/submodules"
export GIT_INDEX_FILE="$here/index-before"
git read-tree "$4"
git ls-files --others --exclude-standard >"$here/made"
if [ "$(grep -c '' "$here/made")" -gt 1000 ]; then  # git tries every pattern on every file
    git ls-files --others --exclude-standard --directory --no-empty-directory >"$here/made"
fi
mkdir -p "$clone/.git/info"
{
    printf '\n# Written by setup\n'
    cat "$setup/ignored"
    sed '/^"/d; s/[[*? ]/\\&/g; s|^|/|' "$here/made"
    echo '# End of setup'
} >>"$clone/.git/info/exclude"
mv "$own/objects" "$setup/objects"
echo "${head:-$4} $tree"
"""
_RECORD_LINE = re.compile(rb"([0-9a-f]{40}) ([0-9a-f]{40})\n")

LEAVE_OUT_SCRIPT = r"""
before=$4 setup_head=$5 setup_tree=$6
: >"$here/mixed"

# Print the tree that $1 would be without setup: the files from before it, with what $1 has changed since.
without_setup() {
    export GIT_INDEX_FILE="$here/merge-index"
    git diff-tree -r "$setup_tree" "$1" >"$here/since"
    : >"$here/mixed"
    : >"$here/both"
    awk -F"$tab" -v both="$here/both" '
        { split($1, field, " ") }
        FILENAME == ARGV[1] { original[$2] = field[4]; next }
        { print field[2], field[4] FS $2 }
        $2 in original && field[5] != "D" && field[4] != original[$2] {
            print field[2], field[4], field[3], original[$2], $2 >both
        }
    ' "$here/by-setup" "$here/since" >"$here/entries"
    while read -r mode by_both by_setup original path; do
        if git cat-file blob "$by_both" >"$here/1" && git cat-file blob "$by_setup" >"$here/2" &&
            git cat-file blob "$original" >"$here/3" && git merge-file "$here/1" "$here/2" "$here/3"
        then printf '%s %s\t%s\n' "$mode" "$(git hash-object -w --no-filters "$here/1")" "$path"
        else printf '%s\n' "$path" >>"$here/mixed"
        fi 2>/dev/null
    done <"$here/both" >>"$here/entries"
    git read-tree "$before"
    git update-index --index-info <"$here/entries"
    git write-tree
}
rewritten() { cat "$here/rewritten/$1" 2>/dev/null || echo "$1"; }
has_tree() { [ "$(git rev-parse "$1^{tree}")" = "$(git rev-parse "$2^{tree}")" ]; }

if [ -n "$setup" ] && ! { [ "$setup_head" = "$before" ] && has_tree "$before" "$setup_tree"; }; then
    git diff-tree -r "$setup_tree" "$before" >"$here/by-setup"
    mkdir "$here/rewritten"
    echo "$before" >"$here/rewritten/$setup_head"
    { cat "$here/source-tips"; printf '%s\n' "^$before" "^$setup_head" "${head:-$before}"; } |
        git rev-list --reverse --topo-order --parents --ignore-missing --stdin >"$here/commits"
    while read -r commit parents; do
        own_tree=$(without_setup "$commit")
        set -- $(for parent in $parents; do rewritten "$parent"; done)
        if [ $# = 1 ] && has_tree "$1" "$own_tree" && ! has_tree "$parents" "$commit"; then
            echo "$1"  # it held nothing but setup's changes
        else
            git cat-file commit "$commit" >"$here/commit"
            { echo "tree $own_tree"; [ $# = 0 ] || printf 'parent %s\n' "$@"; tail -n +$(($# + 2)) "$here/commit"; } |
                git hash-object -t commit -w --stdin
        fi >"$here/rewritten/$commit"
    done <"$here/commits"
    head=$(rewritten "${head:-$before}")
    tree=$(without_setup "$tree")
fi
"""
"""A part of a script, to follow `TREE_SCRIPT`, which takes setup's changes out of `$tree` and the commits of `$head`.

The script's last four arguments are a `SetupRecord`. A commit that holds none of those changes keeps its id. The file
`$here/mixed` lists the files in which the work's changes could not be told from setup's.
"""


class SetupRecord(NamedTuple):
    """The state of a clone before and after setup. A task with no setup has an empty one."""

    folder: str = ""
    """Holds the git objects of what setup wrote. The run may change them, which can spoil only its own work."""
    commit_before: str = ""
    commit_after: str = ""
    tree_after: str = ""


def record_setup(
    clone: Clone, commit_before: str, sandboxed_git: SandboxedGit, stop_signal: StopSignal, check: StopCheck
) -> SetupRecord:
    """Record the clone as setup has left it, and have git there ignore the new files. Raises GitFailed."""
    folder, printed = tempfile.mkdtemp(prefix="setup-", dir=sandboxed_git.scratch), bytearray()
    arguments = [clone.folder, clone.commit, folder, commit_before]
    script = _CHOOSE_IGNORED + TREE_SCRIPT + _HIDE_NEW_FILES
    stderr = sandboxed_git.run(script, arguments, limit_sink(printed.extend, 200), stop_signal, check)
    if not (line := _RECORD_LINE.fullmatch(printed)):
        raise GitFailed(stderr)
    return SetupRecord(folder, commit_before, line[1].decode(), line[2].decode())
