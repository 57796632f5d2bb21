"""Try the stated limits, at each and one past it, in a process with a cap on memory and on processor time.

    python -m tests.limits [PART OF A NAME ...]

All of them take several minutes, and 2 GiB of the temporary folder. The tests try the limits that are not here.
"""

import os
import resource
import sys
import tempfile
import traceback
from pathlib import Path

from remit.model.errors import RemitError
from remit.model.limits import MIB
from tests.limits import bodies, clones, imports, logs, manifests, models, runs
from tests.support.world import World


def passes(limit, amount):
    with tempfile.TemporaryDirectory(prefix="remit-limits-") as folder:
        print(f"{limit.name:<38} {amount:>13,}", end=" ", flush=True)
        if not (child := os.fork()):
            try:
                _try(limit, amount, Path(folder).resolve())
                os._exit(0)
            except BaseException:
                traceback.print_exc()
                os._exit(1)
        _, status, used = os.wait4(child, 0)
    verdict = "ok" if status == 0 else "FAILED" if os.WIFEXITED(status) else "KILLED"
    print(f"{used.ru_utime + used.ru_stime:6.1f} s {used.ru_maxrss // 1024:5} MiB  {verdict}", flush=True)
    return status == 0


def _try(limit, amount, root):
    os.environ.clear()
    os.environ.update(HOME=str(root / "work"), TZ="UTC", PATH="/usr/bin:/bin")
    world = World(root)
    os.chdir(world.work)
    resource.setrlimit(resource.RLIMIT_DATA, (limit.mib * MIB,) * 2)
    resource.setrlimit(resource.RLIMIT_CPU, (limit.seconds,) * 2)
    try:
        said = limit.attempt(world, amount)
    except RemitError as error:
        said = error.message
    assert len(said or "") < 10_000, f"The message has {len(said):,} characters."
    if limit.words:
        assert limit.words in (said or "") if amount > limit.most else said is None, said


def main(parts):
    limits = [each for part in (manifests, imports, runs, clones, models, bodies, logs) for each in part.LIMITS]
    if not (chosen := [each for each in limits if any(part in each.name for part in parts or [""])]):
        sys.exit("No limit has such a name.")
    results = [passes(each, each.most + past) for each in chosen for past in ((0, 1) if each.words else (0,))]
    sys.exit(0 if all(results) else f"{results.count(False)} of {len(results)} failed.")


main(sys.argv[1:])
