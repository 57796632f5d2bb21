"""Takes what a run left in its clone out of the sandbox, as two ids and a pack of objects."""

import re
from dataclasses import dataclass
from typing import IO

from remit.model.limits import WORK_BYTES
from remit.repository.cell import Cell
from remit.repository.clone import Clone
from remit.repository.git import Check, GitFailed, bounded
from remit.sandbox.watch import Watch

_GATHER = """
clone=$1 base=$2 own=$PWD/own
head=$(git --git-dir="$clone/.git" rev-parse --quiet --verify 'HEAD^{commit}' 2>/dev/null) || head=
# From here on git works in a repository of its own, so it reads none of the run's settings, hooks or locks.
git init --quiet --bare --template= "$own"
export GIT_DIR="$own" GIT_WORK_TREE="$clone"
if [ -d "$clone/.git/objects" ]; then echo "$clone/.git/objects" >"$own/objects/info/alternates"; fi
mkdir "$own/info"
for file in index shallow info/exclude; do
    if [ -f "$clone/.git/$file" ]; then cp -p "$clone/.git/$file" "$own/$file"; fi
done
cd "$clone"
if [ ! -f "$own/index" ] || ! git ls-files >/dev/null 2>&1; then
    rm -f "$own/index"
    git read-tree "${head:-$base}" 2>/dev/null || true
fi
git -c core.fsmonitor=false -c advice.addEmbeddedRepo=false add --all --ignore-errors || [ $? = 1 ]
tree=$(git write-tree)
echo "${head:-$base} $tree"
{ echo "$tree"; [ -z "$head" ] || echo "$head"; ! git cat-file -e "$base" 2>/dev/null || echo "^$base"; } |
    git pack-objects --revs --stdout --quiet
"""
_IDS = re.compile(rb"([0-9a-f]{40}) ([0-9a-f]{40})\n")


@dataclass(frozen=True)
class Gathered:
    head: str
    tree: str
    """Its files as they were left, but for those that git ignores."""
    complaint: str | None


def gather(clone: Clone, cell: Cell, pack: IO[bytes], watch: Watch, check: Check) -> Gathered:
    """Leaves the file at the start of the pack."""
    said = cell.run(_GATHER, [clone.folder, clone.commit], bounded(pack.write, WORK_BYTES), watch, check)
    pack.seek(0)
    if not (ids := _IDS.fullmatch(pack.read(82))):
        raise GitFailed(said)
    errors = "\n".join(line for line in said.splitlines() if line.startswith("error:"))
    return Gathered(ids[1].decode(), ids[2].decode(), GitFailed(errors).quoted if errors else None)
