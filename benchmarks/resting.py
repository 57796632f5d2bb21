"""What Remit costs when it has nothing to do: an idle server with a large store, and a command's start."""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil

from benchmarks.homes import filled
from benchmarks.measures import serving
from benchmarks.rounds import in_turn, row, verdict
from benchmarks.subjects import Job, Remit

TASKS, RUNS, SETTLING_SECONDS, IDLE_SECONDS = 100_000, 1_000_000, 45, 120
LISTED = 10


def idle() -> list[str]:
    with tempfile.TemporaryDirectory(prefix=".bench-", dir=".") as folder:
        remit = filled(Path(folder, "idle").resolve(), TASKS, RUNS, days=30).remit
        with serving(remit) as server:
            while "Serving" not in remit.log.read_text():
                time.sleep(1)
            time.sleep(SETTLING_SECONDS)
            before = _cpu_seconds(server)
            time.sleep(IDLE_SECONDS)
            cpu = 100 * (_cpu_seconds(server) - before) / IDLE_SECONDS
            memory = sum(each.memory_info().rss for each in _tree(server)) / 2**20
    label = f"Idle with {TASKS:,} tasks and {RUNS:,} runs"
    return [
        f"| {label}, % of a core | {cpu:.2f} | | | Under 0.2: {verdict(cpu < 0.2)} |",
        f"| {label}, MiB | {memory:.0f} | | | Under 120: {verdict(memory < 120)} |",
    ]


def commands() -> list[str]:
    with tempfile.TemporaryDirectory(prefix=".bench-", dir=".") as folder:
        (remit := Remit(Path(folder).resolve())).load([Job(["/bin/true"], daily_at=(9, n)) for n in range(LISTED)])
        program, environment = Path(sys.executable).with_name("remit"), remit.variables

        def milliseconds(*argv: str | Path) -> float:
            began = time.perf_counter()
            subprocess.run(argv, env=environment, stdout=subprocess.DEVNULL, check=True)
            return 1000 * (time.perf_counter() - began)

        peer = "import sqlalchemy"
        argvs = {"list": (program, "list"), "help": (program, "--help"), peer: (sys.executable, "-c", peer)}
        figures = in_turn({name: lambda _, argv=argv: milliseconds(*argv) for name, argv in argvs.items()}, 21)
    return [
        row("`remit list`, ms", figures["list"], f"`{peer}`", figures[peer], most=1.7),
        row("`remit --help`, ms", figures["help"], f"`{peer}`", figures[peer], most=1),
    ]


def _tree(server: psutil.Process) -> list[psutil.Process]:
    return [server, *server.children(recursive=True)]


def _cpu_seconds(server: psutil.Process) -> float:
    return sum(sum(each.cpu_times()[:4]) for each in _tree(server))
