"""`make bench`, or `make bench ARGS=burst` for one part."""

import compileall
import math
import os
import platform
import statistics
import sys
import tempfile
from collections import defaultdict
from importlib.metadata import version
from pathlib import Path

import remit
from benchmarks import measures
from benchmarks.subjects import APScheduler, Remit

PARTS = {"burst": (measures.burst, 7), "idle": (measures.idle_and_lateness, 1)}
"""Each part, and how many rounds it takes the median of."""
ROWS = {
    "rate": ("1,000 due at once, runs/s", "at least 0.7 times", lambda _, ratio: ratio >= 0.7),
    "lateness": ("Start lateness, median, ms", "under 25", lambda ours, _: ours < 25),
    "cpu": ("Idle with 10,000 tasks, % CPU", "under 0.5", lambda ours, _: ours < 0.5),
    "memory": ("Idle with 10,000 tasks, MiB", "under 120", lambda ours, _: ours < 120),
}


def main() -> None:
    # An installed Remit has its bytecode, as the peer does.
    compileall.compile_dir(Path(remit.__file__).parent, quiet=1)
    figures = defaultdict(list)
    for measure, rounds in (PARTS[name] for name in sys.argv[1:] or PARTS):
        for subject in (Remit, APScheduler) * rounds:
            # Not the temp folder, which is often in memory, where a commit costs nothing.
            with tempfile.TemporaryDirectory(prefix=".bench-", dir=".") as folder:
                for key, value in measure(subject(Path(folder).resolve())).items():
                    print(f"{subject.name} {key}: {value:.2f}", file=sys.stderr)
                    figures[key, subject].append(value)
    print(f"\n{os.cpu_count()} cores, Linux {platform.release()}, Python {platform.python_version()}\n")
    print(f"| Measure | Remit | APScheduler {version('apscheduler')} | Ratio | Target |\n|---|---|---|---|---|")
    for key, (label, target, is_met) in ROWS.items():
        if figures[key, Remit]:
            ours, theirs = figures[key, Remit], figures[key, APScheduler]
            # Each round is compared with the peer's next to it, as a shared machine's speed drifts.
            ratio = statistics.median(a / b if b else math.nan for a, b in zip(ours, theirs, strict=True))
            verdict = "met" if is_met(statistics.median(ours), ratio) else "MISSED"
            cells = [f"{statistics.median(each):.3g}" for each in (ours, theirs)]
            print(
                "|",
                " | ".join([label, *cells, "-" if math.isnan(ratio) else f"{ratio:.2f}", f"{target}: {verdict}"]),
                "|",
            )


main()
