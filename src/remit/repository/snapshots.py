"""Records the files in a clone, so that what a check then writes there can be taken back."""

import tempfile

from remit.repository.sandboxed_git import SandboxedGit
from remit.sandbox.processes.stop_signal import StopSignal

# Git works in a repository of its own, so it reads none of the run's settings, and leaves the run's index alone.
_PRELUDE = """
clone=$1 own=$2
add_all() { cd "$clone"; git -c advice.addEmbeddedRepo=false add --all --ignore-errors || [ $? = 1 ]; }
"""
_TAKE = """
git init --quiet --bare --template= "$own"
export GIT_DIR="$own" GIT_WORK_TREE="$clone"
echo "$clone/.git/objects" >"$own/objects/info/alternates"
git config lfs.storage "$clone/.git/lfs"
mkdir "$own/info"
for file in index info/exclude; do
    if [ -f "$clone/.git/$file" ]; then cp -p "$clone/.git/$file" "$own/$file"; fi
done
add_all
git write-tree >"$own/tree"
"""
_RESTORE = """
export GIT_DIR="$own" GIT_WORK_TREE="$clone"
add_all
git read-tree --reset -u "$(cat "$own/tree")"
"""


class CloneSnapshot:
    """The files in a clone that git does not ignore, as they are when this is constructed. Raises GitFailed."""

    def __init__(self, folder: str, git: SandboxedGit, stop_signal: StopSignal) -> None:
        self._git, self._stop_signal = git, stop_signal
        self._arguments = (folder, tempfile.mkdtemp(prefix="snapshot-", dir=git.scratch))
        self._run(_TAKE)

    def restore(self) -> None:
        """Put back the files that have changed or gone, and remove the new ones."""
        self._run(_RESTORE)

    def _run(self, script: str) -> None:
        self._git.run(_PRELUDE + script, self._arguments, lambda _: None, self._stop_signal, lambda: None)
