"""What is measured, the same way for each scheduler."""

import statistics
import time
from collections.abc import Iterator
from contextlib import contextmanager

import psutil

from benchmarks.subjects import Job, Peer, Remit, not_due_for_hours

Subject = Remit | Peer

WORKERS = 8
BURST_TASKS = 1_000
BYSTANDERS = 10_000
LATENESS_SLOTS = 30
CHAIN_SLOTS = 30
LEAD_SECONDS, LEAD_FOR_EACH = 8, 0.002


@contextmanager
def serving(subject: Subject) -> Iterator[psutil.Process]:
    server = subject.serve()
    try:
        yield psutil.Process(server.pid)
    finally:
        server.terminate()
        server.wait()


def load_burst(subject: Subject, count: int) -> int:
    """Gives the slot."""
    slot = int(time.time() + LEAD_SECONDS + count * LEAD_FOR_EACH)
    subject.load([Job(["/bin/true", str(number)], at=slot) for number in range(count)])
    if slot - time.time() < 3:
        raise SystemExit("Loading took so long that the server would start late. Raise LEAD_SECONDS.")
    return slot


def burst(subject: Subject, count: int = BURST_TASKS) -> float:
    """Runs a second, from the slot to the last stored result."""
    slot = load_burst(subject, count)
    with serving(subject):
        wait_for_runs(subject, count)
    return count / (max(record.finished_at for record in subject.records()) - slot)


def lateness(subject: Subject) -> float:
    """Milliseconds, of a task that reads the clock as it starts, among many that are not due for hours."""
    subject.load(not_due_for_hours(BYSTANDERS))
    subject.load([Job(["/bin/date", "+%s.%N"], every=2)])
    with serving(subject):
        wait_for_runs(subject, LATENESS_SLOTS + 2)
    # The first slots may have come due before the server was up.
    starts = sorted(float(record.output) for record in subject.records())[2:]
    return 1000 * statistics.median(start % 2 for start in starts)


def wait_for_runs(subject: Subject, runs: int) -> None:
    deadline = time.monotonic() + 300
    while subject.finished() < runs:
        if time.monotonic() > deadline:
            raise SystemExit(f"{subject.name} finished {subject.finished()} of {runs} runs.")
        time.sleep(0.7)


def chain(subject: Subject) -> float:
    """From the last thing that a parent does to the first that its child does: each reads the clock."""
    clock = ["/bin/date", "+%s.%N"]
    subject.load([Job(clock, every=1, then=clock)])
    with serving(subject):
        wait_for_runs(subject, 2 * (CHAIN_SLOTS + 2))
    readings = sorted(float(record.output) for record in subject.records())[4:]
    gaps = [later - earlier for earlier, later in zip(readings[::2], readings[1::2], strict=False)]
    return 1000 * statistics.median(gaps)
