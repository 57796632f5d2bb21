"""`make bench`, or `make bench ARGS=burst` for one part."""

import compileall
import math
import os
import platform
import statistics
import sys
import tempfile
from collections import defaultdict
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

import remit
from benchmarks import agents, bare, capacity, cluster, flood, gateway, importing, lists, measures, overview
from benchmarks.subjects import APScheduler, Remit

Measure = Callable[[Path], dict[str, float]]


class Part(NamedTuple):
    ours: Measure
    theirs: Measure
    peer: str
    rounds: int


def _beside_apscheduler(measure: Callable, rounds: int) -> Part:
    peer = f"APScheduler {version('apscheduler')}"
    return Part(lambda folder: measure(Remit(folder)), lambda folder: measure(APScheduler(folder)), peer, rounds)


def _beside_bare(sandbox: str) -> Part:
    def ours(folder: Path) -> dict[str, float]:
        return {sandbox: measures.burst(Remit(folder, sandbox))["rate"]}

    return Part(ours, lambda folder: bare.rate(folder, sandbox), "The bare sandbox", 5)


PARTS = {
    "burst": _beside_apscheduler(measures.burst, 7),
    "idle": _beside_apscheduler(measures.idle_and_lateness, 1),
    "chain": _beside_apscheduler(measures.chain, 1),
    "bubblewrap": _beside_bare("bubblewrap"),
    "landlock": _beside_bare("landlock"),
}
OWN_PARTS: dict[str, Callable[[], list[str]]] = {
    "lists": lists.rows,
    "overview": overview.rows,
    "flood": flood.rows,
    "agents": agents.rows,
    "gateway": gateway.rows,
    "importing": importing.rows,
    "procrastinate": cluster.beside_procrastinate,
    "scaling": cluster.scaling,
    "capacity": capacity.rows,
}
"""These make their own rows."""
ROWS = {
    "rate": ("1,000 unconfined at once, runs/s", "ratio 0.7 or more", lambda _, ratio: ratio >= 0.7),
    "lateness": ("Start lateness, median, ms", "under 25", lambda ours, _: ours < 25),
    "chain": ("From parent to child, median, ms", "under 50", lambda ours, _: ours < 50),
    "cpu": ("Idle with 10,000 tasks, % CPU", "under 0.5", lambda ours, _: ours < 0.5),
    "memory": ("Idle with 10,000 tasks, MiB", "under 120", lambda ours, _: ours < 120),
    "bubblewrap": ("1,000 in bubblewrap, runs/s", "ratio 0.5 or more", lambda _, ratio: ratio >= 0.5),
    "landlock": ("1,000 in Landlock, runs/s", "ratio 0.5 or more", lambda _, ratio: ratio >= 0.5),
}


def _rows(part: Part) -> list[str]:
    figures = defaultdict(list)
    for name, measure in (("Remit", part.ours), (part.peer, part.theirs)) * part.rounds:
        # Not the temp folder, which is often in memory, where a commit costs nothing.
        with tempfile.TemporaryDirectory(prefix=".bench-", dir=".") as folder:
            for key, value in measure(Path(folder).resolve()).items():
                print(f"{name} {key}: {value:.2f}", file=sys.stderr)
                figures[key, name].append(value)
    rows = []
    for key, (label, target, is_met) in ROWS.items():
        if ours := figures[key, "Remit"]:
            theirs = figures[key, part.peer]
            # Each round is compared with the peer's next to it, as a shared machine's speed drifts.
            ratio = statistics.median(a / b if b else math.nan for a, b in zip(ours, theirs, strict=True))
            verdict = "met" if is_met(statistics.median(ours), ratio) else "MISSED"
            mine, peers = (f"{statistics.median(each):.4g}" for each in (ours, theirs))
            shown = "-" if math.isnan(ratio) else f"{ratio:.2f}"
            rows.append(f"| {label} | {mine} | {part.peer}: {peers} | {shown} | {target}: {verdict} |")
    return rows


def main() -> None:
    # An installed Remit has its bytecode, as the peer does.
    compileall.compile_dir(Path(remit.__file__).parent, quiet=1)
    names = sys.argv[1:] or [*PARTS, *OWN_PARTS]
    rows = [row for name in names for row in (OWN_PARTS[name]() if name in OWN_PARTS else _rows(PARTS[name]))]
    print(f"\n{os.cpu_count()} cores, Linux {platform.release()}, Python {platform.python_version()}\n")
    print("| Measure | Remit | Peer | Ratio | Target |", "|---|---|---|---|---|", *rows, sep="\n")


main()
