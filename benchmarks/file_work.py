"""Real file work in each sandbox, beside the same work bare, in sandbox-runtime and in nono.

The script reads the clock itself, so no subject is charged for its start. An agent is charged for what Remit does after
the script too, since that is when undo's record is finished.
"""

import os
import random
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import AbstractContextManager, closing
from functools import partial
from itertools import pairwise
from pathlib import Path
from unittest.mock import patch

import nono_py

from benchmarks.peers.sandboxes import NONO, SRT, SRT_PATH, install_srt, nono_rights, srt_prefix
from benchmarks.rounds import in_turn, row
from benchmarks.subjects import SYSTEM_PATH
from tests.support.model_server import ModelServer, call, finish
from tests.support.world import World

ROUNDS = 7
FILES = 1_500
STEPS = {
    "git clone": "git clone -q --no-hardlinks source out/clone",
    "tar": "mkdir out/unpacked; tar xf source.tar --no-same-owner -C out/unpacked",
    "cp": "cp -a out/unpacked out/copy",
    "rsync": "rsync -a source/tree/ out/mirror",
    "rm": "rm -rf out/clone out/unpacked out/copy",
    "SQLite commits": "sqlite3 out/shop.db < commits.sql",
    "appends": f"n=0; while [ $((n += 1)) -le {FILES * 10 // 3} ]; do echo $n >> out/log; done",
}
SCRIPT = "\n".join(["date +%s.%N", *(f"{step}\ndate +%s.%N" for step in STEPS.values())])
_TARGETS = {
    ("settled", "bubblewrap"): 1.1,
    ("settled", "landlock"): 1.5,
    **{("watched", sandbox): 2 for sandbox in ("bubblewrap", "landlock")},
    **{("an agent with undo", sandbox): 2.5 for sandbox in ("bubblewrap", "landlock")},
}

Readings = list[float]
Furnish = Callable[[Path], None]


def rows() -> list[str]:
    """With SQLite's own setting, and then with no wait for the disk, which is the worst case for watching."""
    return [*_rows("File work", "FULL"), *_rows("File work with no syncs", "OFF")]


def _rows(label: str, synchronous: str) -> list[str]:
    install_srt()
    remit = {"settled": partial(_shell, settled=True), "watched": _shell, "an agent with undo": _agent}
    subjects: dict[str, Callable[[Path, Furnish], Readings]] = {
        "bare": _bare,
        SRT: _in_srt,
        NONO: _in_nono,
        **{f"{how}, {sandbox}": partial(remit[how], sandbox=sandbox) for how, sandbox in _TARGETS},
    }
    steps: dict[str, list[list[float]]] = {name: [] for name in subjects}

    def measure(name: str, folder: Path) -> float:
        readings = subjects[name](folder, partial(_furnish, synchronous=synchronous))
        steps[name].append([1000 * (later - earlier) for earlier, later in pairwise(readings)])
        return 1000 * (readings[-1] - readings[0])

    totals = in_turn({name: partial(measure, name) for name in subjects}, ROUNDS)
    for name, rounds in steps.items():
        medians = zip((*STEPS, "afterwards"), map(statistics.median, zip(*rounds, strict=True)), strict=False)
        print(f"{name}:", ", ".join(f"{step} {ms:.0f}" for step, ms in medians), file=sys.stderr)
    targets = {f"{how}, {sandbox}": most for (how, sandbox), most in _TARGETS.items()}
    return [
        row(f"{label}, {name}, ms", totals[name], "Bare", totals["bare"], most=targets.get(name))
        for name in list(subjects)[1:]
    ]


def _furnish(work: Path, synchronous: str) -> None:
    chance = random.Random(1)
    for number in range(FILES):
        (file := work / f"source/tree/part-{number // 25}/file-{number}.txt").parent.mkdir(parents=True, exist_ok=True)
        file.write_text(chance.randbytes(chance.randrange(100, 4000)).hex())
    commits = "INSERT INTO orders VALUES (random());\n" * (FILES * 4 // 3)
    (work / "commits.sql").write_text(f"PRAGMA synchronous = {synchronous}; CREATE TABLE orders (id);\n{commits}")
    commit = "git -c user.name=Bench -c user.email=bench@example.com commit -qm all"
    script = f"mkdir -p out; tar cf source.tar -C source tree; cd source; git init -q; git add .; {commit}; git gc -q"
    subprocess.run(["sh", "-ec", script], cwd=work, env=_environment(work), check=True)
    os.sync()


def _environment(work: Path) -> dict[str, str]:
    return {"PATH": SYSTEM_PATH, "HOME": str(work), "LANG": "C.UTF-8"}


def _readings(printed: str | bytes, work: Path) -> Readings:
    """Once the work is seen to have been done."""
    made = sum(len(files) for _, _, files in os.walk(work / "out/mirror"))
    if made != FILES or len(words := printed.split()) != len(STEPS) + 1:
        raise SystemExit(f"The work was not done: {printed!r}")
    return list(map(float, words))


def _bare(work: Path, furnish: Furnish, *wrapper: str | Path, path: str = SYSTEM_PATH) -> Readings:
    furnish(work)
    (work / "job.sh").write_text(SCRIPT)
    command, environment = [*wrapper, "sh", "-e", "job.sh"], _environment(work) | {"PATH": path}
    return _readings(subprocess.run(command, cwd=work, env=environment, stdout=subprocess.PIPE).stdout, work)


def _in_srt(work: Path, furnish: Furnish) -> Readings:
    return _bare(work, furnish, *srt_prefix(work), path=SRT_PATH)


def _in_nono(work: Path, furnish: Furnish) -> Readings:
    furnish(work)
    rights = nono_rights(work)
    done = nono_py.sandboxed_exec(rights, ["/bin/sh", "-ec", SCRIPT], str(work), env=list(_environment(work).items()))
    return _readings(done.stdout, work)


def _shell(folder: Path, furnish: Furnish, sandbox: str, *, settled: bool = False) -> Readings:
    with _as_owner(folder, sandbox), closing((world := World(folder)).store):
        furnish(world.work)
        world.enabled(confined=True, shell=f"rm -rf out/*; sync\n{SCRIPT}", permissions={"write": ["out"]})
        for _ in range(1 + settled):
            world.minute()
        receipt = world.runs()[-1]
    if (receipt["status"], receipt["watched"]) != ("succeeded", not settled):
        raise SystemExit(f"It was {receipt['status']}, and watched is {receipt['watched']}. {receipt['message']}")
    return _readings(receipt["summary"], world.work)


def _agent(folder: Path, furnish: Furnish, sandbox: str) -> Readings:
    steps = call("shell", command=f"set -e\n{SCRIPT}"), finish()
    with _as_owner(folder, sandbox), closing((world := World(folder)).store), ModelServer(*steps) as model:
        furnish(world.work)
        world.configure(model.provider("scripted"))
        world.approved(confined=True, prompt="Work.", model="scripted:any", permissions={"write": ["out"]})
        with world.serving():
            world.fire()
            deadline = time.monotonic() + 120
            while len(model.requests) < 2 and time.monotonic() < deadline:
                time.sleep(0.01)
            while not (receipt := world.runs()[-1])["finished_at"]:
                time.sleep(0.01)
            ended = time.time()
    if receipt["status"] != "succeeded" or not receipt["undo"] or receipt["undo"]["partial"]:
        raise SystemExit(f"It was {receipt['status']}, and its undo is {receipt['undo']}. {receipt['message']}")
    return [*_readings(model.requests[-1].results[-1], world.work), ended]


def _as_owner(folder: Path, sandbox: str) -> AbstractContextManager[object]:
    (folder / "user").mkdir()
    return patch.dict(os.environ, HOME=str(folder / "user"), PATH=SYSTEM_PATH, REMIT_SANDBOX=sandbox)
