"""Remit on PostgreSQL: beside bare Procrastinate, and with one worker beside four."""

import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, closing
from functools import partial
from importlib.metadata import version
from pathlib import Path

from benchmarks.rounds import in_turn, row
from benchmarks.subjects import Job, Remit
from tests.support.postgres import Postgres

BURST, ROUNDS = 1_000, 3
SLEEPERS, SLEEP_SECONDS, PLACES = 128, 2, 4
_STARTED_TOGETHER = 4
_LEAD_SECONDS, _LEAD_FOR_EACH = 5, 0.007


class Cluster(ExitStack):
    """A scheduler that runs nothing itself, and workers. Each has a home of its own."""

    def __init__(self, postgres: Postgres, folder: Path) -> None:
        super().__init__()
        self._postgres, self._folder, self.url = postgres, folder, postgres.empty_database()
        self.processes: list[subprocess.Popen] = []
        self.first = self._node()
        self.first.json("list")
        (self.first.database.parent / "config.toml").write_text("[scheduler]\nworkers = 0\n")
        self.callback(self._stop)

    def start(self, workers: int, places: int) -> None:
        self.processes.append(self.first.serve())
        self.add_workers(workers, places)

    def add_workers(self, count: int, places: int) -> None:
        for started in range(0, count, _STARTED_TOGETHER):
            nodes = [self._node() for _ in range(min(_STARTED_TOGETHER, count - started))]
            self.processes += (new := [node.start("worker", "--workers", str(places)) for node in nodes])
            for node, process in zip(nodes, new, strict=True):
                while "Working" not in node.log.read_text():
                    if process.poll() is not None:
                        raise SystemExit(node.log.read_text())
                    time.sleep(0.1)

    def load_burst(self, argv: list[str], count: int) -> int:
        slot = int(time.time() + _LEAD_SECONDS + count * _LEAD_FOR_EACH)
        self.first.load([Job(argv, at=slot)] * count)
        if slot - time.time() < 1:
            raise SystemExit("Loading took until the slot. Raise _LEAD_SECONDS.")
        return slot

    def seconds_to_finish(self, slot: int, count: int) -> float:
        since = f"SELECT count(*), max(finished_at) / 1e6 FROM runs WHERE status = 'succeeded' AND slot = {slot}000000"
        return _last_of(self._postgres, self.url, since, count) - slot

    def value(self, query: str) -> float:
        return float(self._postgres.execute(query, self.url)[0][0])

    def _node(self) -> Remit:
        return Remit(Path(tempfile.mkdtemp(dir=self._folder)), url=self.url)

    def _stop(self) -> None:
        for step in (subprocess.Popen.terminate, subprocess.Popen.wait):
            list(map(step, self.processes))


def beside_procrastinate() -> list[str]:
    with closing(Postgres(durable=True)) as postgres:
        subjects = {
            "Remit": lambda folder: BURST / _seconds(postgres, folder, ["/bin/true"], BURST, 1, 8),
            "Procrastinate": lambda _: _bare_rate(postgres),
        }
        ours, theirs = in_turn(subjects, ROUNDS).values()
    return [
        row(f"{BURST:,} on PostgreSQL, runs/s", ours, f"Procrastinate {version('procrastinate')}", theirs, least=0.6)
    ]


def scaling() -> list[str]:
    with closing(Postgres(durable=True)) as postgres:

        def rate(workers: int, folder: Path) -> float:
            return SLEEPERS / _seconds(postgres, folder, ["/bin/sleep", str(SLEEP_SECONDS)], SLEEPERS, workers, PLACES)

        four, one = in_turn({"Four": partial(rate, 4), "One": partial(rate, 1)}, 1).values()
    return [row("Sleeping tasks on four workers, runs/s", four, "On one", one, least=3.5)]


def _seconds(postgres: Postgres, folder: Path, argv: list[str], count: int, workers: int, places: int) -> float:
    with Cluster(postgres, folder) as cluster:
        cluster.start(workers, places)
        return cluster.seconds_to_finish(cluster.load_burst(argv, count), count)


def _bare_rate(postgres: Postgres) -> float:
    """From when its jobs are enqueued, as Remit's is from when they come due."""
    command = [sys.executable, "-m", "benchmarks.peers.with_procrastinate", url := postgres.empty_database()]
    subprocess.run([*command, "create"], check=True)
    with subprocess.Popen([*command, "work"], stderr=subprocess.DEVNULL) as worker:
        try:
            time.sleep(3)
            subprocess.run([*command, str(BURST)], check=True)
            events = "SELECT count(*), extract(epoch FROM {}(at)) FROM procrastinate_events WHERE type = '{}'".format
            last = _last_of(postgres, url, events("max", "succeeded"), BURST)
        finally:
            worker.terminate()
    return BURST / (last - _last_of(postgres, url, events("min", "deferred"), BURST))


def _last_of(postgres: Postgres, url: str, query: str, count: int) -> float:
    deadline = time.monotonic() + 300
    while (found := postgres.execute(query, url)[0])[0] < count:
        if time.monotonic() > deadline:
            raise SystemExit(f"Only {found[0]} of {count} finished.")
        time.sleep(1)
    return float(found[1])
