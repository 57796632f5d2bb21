"""Remit on PostgreSQL: beside bare Procrastinate, and with one worker beside four."""

import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from importlib.metadata import version
from pathlib import Path

from benchmarks.subjects import Job, Remit
from tests.support.postgres import Postgres

BURST, ROUNDS = 2_000, 3
SLEEPERS, SLEEP_SECONDS, PLACES = 128, 2, 4
_LEAD_SECONDS = 12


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
        for _ in range(count):
            self.processes.append((node := self._node()).start("worker", "--workers", str(places)))
            while "Working" not in node.log.read_text():
                if self.processes[-1].poll() is not None:
                    raise SystemExit(node.log.read_text())
                time.sleep(0.1)

    def load_burst(self, argv: list[str], count: int, prefix: str = "burst") -> int:
        slot = int(time.time()) + _LEAD_SECONDS
        self.first.load([Job(argv, at=slot)] * count, prefix)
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


@contextmanager
def server_and_folder() -> Iterator[tuple[Postgres, Path]]:
    with closing(Postgres(durable=True)) as postgres, tempfile.TemporaryDirectory(prefix=".bench-", dir=".") as folder:
        yield postgres, Path(folder).resolve()


def beside_procrastinate() -> list[str]:
    with server_and_folder() as (postgres, folder):
        rounds = [
            (BURST / _seconds(postgres, folder, ["/bin/true"], BURST, 1, 8), _bare_rate(postgres))
            for _ in range(ROUNDS)
        ]
    print(rounds, file=sys.stderr)
    ratio, (ours, theirs) = (
        statistics.median(a / b for a, b in rounds),
        map(statistics.median, zip(*rounds, strict=True)),
    )
    peer, verdict = f"Procrastinate {version('procrastinate')}: {theirs:.0f}", "met" if ratio >= 0.6 else "MISSED"
    return [f"| {BURST:,} on PostgreSQL, runs/s | {ours:.0f} | {peer} | {ratio:.2f} | ratio 0.6 or more: {verdict} |"]


def scaling() -> list[str]:
    with server_and_folder() as (postgres, folder):
        argv = ["/bin/sleep", str(SLEEP_SECONDS)]
        one, four = (_seconds(postgres, folder, argv, SLEEPERS, workers, PLACES) for workers in (1, 4))
    target = f"ratio 3.5 or more: {'met' if one / four >= 3.5 else 'MISSED'}"
    return [
        f"| {SLEEPERS} sleepers on four workers, s | {four:.1f} | On one: {one:.1f} | {one / four:.2f} | {target} |"
    ]


def _seconds(postgres: Postgres, folder: Path, argv: list[str], count: int, workers: int, places: int) -> float:
    with Cluster(postgres, folder) as cluster:
        cluster.start(workers, places)
        return cluster.seconds_to_finish(cluster.load_burst(argv, count), count)


def _bare_rate(postgres: Postgres) -> float:
    """From when its jobs are enqueued, as Remit's is from when they come due."""
    command = [sys.executable, "-m", "benchmarks.bare_procrastinate", url := postgres.empty_database()]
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
