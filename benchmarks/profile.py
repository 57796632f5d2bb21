"""Where the processors' time goes in a burst, beside what bare spawning takes."""

import os
import statistics
import tempfile
import time
from pathlib import Path

import psutil

from benchmarks.measures import load_burst, serving, wait_for_runs
from benchmarks.subjects import Remit

RUNS = {None: 5_000, "bubblewrap": 1_000, "landlock": 1_000}
"""Enough that the 10 ms in which the kernel reports a process's time does not show."""
_PARTS = ("the server", "its runners", "the commands and their sandbox", "idle, or the kernel's own")


def rows() -> list[str]:
    table = []
    for sandbox in RUNS:
        medians = map(statistics.median, zip(*(_shares(sandbox) for _ in range(3)), strict=True))
        said = ", ".join(f"{part} {share:.2f}" for part, share in zip(_PARTS, medians, strict=True))
        table.append(f"| Processor time of a run, {sandbox or 'unconfined'}, ms | {said} | | | |")
    return table


def _shares(sandbox: str | None) -> list[float]:
    with tempfile.TemporaryDirectory(prefix=".bench-", dir=".") as folder:
        slot = load_burst(remit := Remit(Path(folder).resolve(), sandbox), RUNS[sandbox])
        with serving(remit) as server:
            time.sleep(slot - time.time() - 0.1)
            before = _seconds_used(server)
            wait_for_runs(remit, RUNS[sandbox])
            used = [after - earlier for after, earlier in zip(_seconds_used(server), before, strict=True)]
        whole = os.cpu_count() * (max(record.finished_at for record in remit.records()) - slot)
    return [1000 * seconds / RUNS[sandbox] for seconds in (*used, whole - sum(used))]


def _seconds_used(server: psutil.Process) -> tuple[float, float, float]:
    runners = [each.cpu_times() for each in server.children()]
    return sum(server.cpu_times()[:2]), sum(sum(each[:2]) for each in runners), sum(sum(each[2:4]) for each in runners)
