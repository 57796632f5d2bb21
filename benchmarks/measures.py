"""What is measured, the same way for each scheduler."""

import statistics
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime

import psutil

from benchmarks.subjects import APScheduler, Job, Remit

Subject = Remit | APScheduler

WORKERS = 8
BURST_TASKS = 1_000
IDLE_TASKS = 10_000
IDLE_SECONDS = 60
LATENESS_SLOTS = 30
CHAIN_SLOTS = 30
LEAD_SECONDS = 10


@contextmanager
def serving(subject: Subject) -> Iterator[psutil.Process]:
    server = subject.serve()
    try:
        yield psutil.Process(server.pid)
    finally:
        server.terminate()
        server.wait()


def burst(subject: Subject) -> dict[str, float]:
    """From the slot to the last stored result."""
    slot = int(time.time()) + LEAD_SECONDS
    subject.load([Job(["/bin/true", str(number)], at=slot) for number in range(BURST_TASKS)])
    if slot - time.time() < 3:
        raise SystemExit("Loading took so long that the server would start late. Raise LEAD_SECONDS.")
    with serving(subject):
        _wait_for(subject, BURST_TASKS)
    return {"rate": BURST_TASKS / (max(record.finished_at for record in subject.records()) - slot)}


def idle_and_lateness(subject: Subject) -> dict[str, float]:
    """With many tasks enabled, none due for hours; then with one more, which reads the clock as it starts."""
    hour = datetime.now(UTC).hour
    subject.load([Job(["/bin/true"], daily_at=((hour + 2 + n % 20) % 24, n % 60)) for n in range(IDLE_TASKS)])
    with serving(subject) as server:
        time.sleep(5)
        before = _cpu_seconds(server)
        time.sleep(IDLE_SECONDS)
        cpu = 100 * (_cpu_seconds(server) - before) / IDLE_SECONDS
        memory = sum(each.memory_info().rss for each in _tree(server)) / 2**20
    subject.load([Job(["/bin/date", "+%s.%N"], every=2)])
    with serving(subject):
        _wait_for(subject, LATENESS_SLOTS + 2)
    # The first slots may have come due before the server was up.
    starts = sorted(float(record.output) for record in subject.records())[2:]
    return {"cpu": cpu, "memory": memory, "lateness": 1000 * statistics.median(start % 2 for start in starts)}


def _wait_for(subject: Subject, runs: int) -> None:
    deadline = time.monotonic() + 300
    while subject.finished() < runs:
        if time.monotonic() > deadline:
            raise SystemExit(f"{subject.name} finished {subject.finished()} of {runs} runs.")
        time.sleep(0.7)


def _tree(server: psutil.Process) -> list[psutil.Process]:
    return [server, *server.children(recursive=True)]


def _cpu_seconds(server: psutil.Process) -> float:
    return sum(sum(each.cpu_times()[:4]) for each in _tree(server))


def chain(subject: Subject) -> dict[str, float]:
    """From the last thing that a parent does to the first that its child does: each reads the clock."""
    clock = ["/bin/date", "+%s.%N"]
    subject.load([Job(clock, every=1, then=clock)])
    with serving(subject):
        _wait_for(subject, 2 * (CHAIN_SLOTS + 2))
    readings = sorted(float(record.output) for record in subject.records())[4:]
    gaps = [later - earlier for earlier, later in zip(readings[::2], readings[1::2], strict=False)]
    return {"chain": 1000 * statistics.median(gaps)}
