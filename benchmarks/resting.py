"""What Remit costs when it has nothing to do: an idle server with a large store, and a command's start."""

import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from http.client import HTTPConnection
from pathlib import Path

import psutil

from benchmarks.homes import filled
from benchmarks.measures import serving
from benchmarks.rounds import in_turn, row, verdict
from benchmarks.subjects import Job, Remit
from remit.home import Home
from remit.runfiles.locks import folder_lock
from remit.runfiles.retention_cursor import RetentionCursor
from remit.server import launcher

TASKS, RUNS, IDLE_SECONDS = 100_000, 1_000_000, 120
LISTED = 10


def idle() -> list[str]:
    with tempfile.TemporaryDirectory(prefix=".bench-", dir=".") as folder:
        cpu, memory = _at_rest(filled(Path(folder, "idle").resolve(), TASKS, RUNS).remit)
    label = f"Idle with {TASKS:,} tasks and {RUNS:,} runs"
    return [
        f"| {label}, % of a core | {cpu:.2f} | | | Under 0.2: {verdict(cpu < 0.2)} |",
        f"| {label}, MiB | {memory:.0f} | | | Under 120: {verdict(memory < 120)} |",
    ]


def _at_rest(remit: Remit) -> tuple[float, float]:
    """Two quiet minutes, and retention's hourly review spread over its hour."""
    home = Home(remit.database.parent)
    with serving(remit) as server:
        with_http = _use_http_and_leave(remit, server)
        # The runs were put there behind its back, so it has first to measure them all.
        _wait_for_retention(home, lambda cursor: cursor.measured >= RUNS)
        time.sleep(5)
        before = _cpu_seconds(server)
        time.sleep(IDLE_SECONDS)
        quiet = (_cpu_seconds(server) - before) / IDLE_SECONDS

        before, began = _cpu_seconds(server), time.monotonic()
        with folder_lock(home.root / "runs"):
            replace(RetentionCursor.read(home), reviewed=0.0).write(home)
        _wait_for_retention(home, lambda cursor: cursor.reviewed)
        review = _cpu_seconds(server) - before - quiet * (time.monotonic() - began)
        print(f"With the HTTP process: {with_http:.0f} MiB.", file=sys.stderr)
        print(f"Quiet: {100 * quiet:.3f}%. A review: {review:.2f} s.", file=sys.stderr)
        return 100 * (quiet + review / 3600), _resident_mib(server)


def _use_http_and_leave(remit: Remit, server: psutil.Process) -> float:
    """Ask for a page and for the API's tasks, and wait as long as the HTTP process may stay. Gives the MiB in use."""
    port, token = remit.wait_for_port(server), remit.token("idle", "schedule.read")
    with closing(HTTPConnection("127.0.0.1", port)) as connection:
        for path in ("/", "/api/v1/tasks"):
            connection.request("GET", path, headers={"Authorization": f"Bearer {token}"})
            connection.getresponse().read()
    in_use = _resident_mib(server)
    time.sleep(launcher.IDLE_SECONDS)
    return in_use


def _resident_mib(server: psutil.Process) -> float:
    return sum(each.memory_info().rss for each in _tree(server)) / 2**20


def _wait_for_retention(home: Home, is_done: Callable[[RetentionCursor], object]) -> None:
    while not ((cursor := RetentionCursor.read(home)) and is_done(cursor) and not cursor.chores):
        time.sleep(1)


def commands() -> list[str]:
    with tempfile.TemporaryDirectory(prefix=".bench-", dir=".") as folder:
        (remit := Remit(Path(folder).resolve())).load([Job(["/bin/true"], daily_at=(9, n)) for n in range(LISTED)])
        program, environment = Path(sys.executable).with_name("remit"), remit.variables

        def milliseconds(*argv: str | Path) -> float:
            began = time.perf_counter()
            subprocess.run(argv, env=environment, capture_output=True, check=True)
            return 1000 * (time.perf_counter() - began)

        peer = "import sqlalchemy"
        argvs = {
            "list": (program, "list"),
            "why": (program, "why", "task-0"),
            "run": (program, "run", "task-0"),
            "apply": (program, "apply", Path(folder, "work", "remit.json")),
            "help": (program, "--help"),
            peer: (sys.executable, "-c", peer),
        }
        figures = in_turn({name: lambda _, argv=argv: milliseconds(*argv) for name, argv in argvs.items()}, 21)
    return [
        row("`remit list`, ms", figures["list"], f"`{peer}`", figures[peer], most=1.7),
        *(row(f"`remit {name}`, ms", figures[name], f"`{peer}`", figures[peer]) for name in ("why", "run", "apply")),
        row("`remit --help`, ms", figures["help"], f"`{peer}`", figures[peer], most=1),
    ]


def _tree(server: psutil.Process) -> list[psutil.Process]:
    return [server, *server.children(recursive=True)]


def _cpu_seconds(server: psutil.Process) -> float:
    return sum(sum(each.cpu_times()[:4]) for each in _tree(server))
