"""Importing and applying 10,000 tasks against 1,000: the whole command, each time into a new home."""

import json
import statistics
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from benchmarks.rounds import verdict
from benchmarks.subjects import Remit

LARGE, SMALL = 10_000, 1_000
ROUNDS = 3
MOST_RATIO = 12


def rows() -> list[str]:
    return [
        _row("Importing a crontab of 10,000 jobs", _crontab, "import", "crontab"),
        _row("Importing 10,000 JSON jobs in chains", _chained_jobs, "import", "openclaw-scheduler"),
        _row("Applying a manifest of 10,000 tasks", _manifest, "apply"),
    ]


def _row(label: str, text_of: Callable[[int], str], *command: str) -> str:
    """The two sizes take turns, as a shared machine's speed drifts."""
    rounds = [[_seconds(command, text_of, count) for count in (LARGE, SMALL)] for _ in range(ROUNDS)]
    large, small = map(statistics.median, zip(*rounds, strict=True))
    target = f"ratio {MOST_RATIO} or less: {verdict(large <= MOST_RATIO * small)}"
    return f"| {label}, s | {large:.1f} | With 1,000: {small:.1f} | {large / small:.2f} | {target} |"


def _seconds(command: tuple[str, ...], text_of: Callable[[int], str], count: int) -> float:
    with tempfile.TemporaryDirectory(prefix=".bench-", dir=".") as name:
        folder = Path(name).resolve()
        remit, file = Remit(folder), folder / "jobs.yaml"
        file.write_text(text_of(count))
        remit.json("list")  # making the store is not part of it
        began = time.perf_counter()
        remit.json(*command, str(file))
        seconds = time.perf_counter() - began
        if (made := len(remit.json("list"))) != count:
            raise SystemExit(f"remit {' '.join(command)} made {made} tasks of {count}.")
        return seconds


def _cron(number: int) -> str:
    return f"{number % 60} {number // 60 % 24} {1 + number // 1440} * *"


def _crontab(count: int) -> str:
    return "".join(f"{_cron(n)} /usr/local/bin/report --shop {n} >> report.log 2>&1\n" for n in range(count))


def _chained_jobs(count: int) -> str:
    def job(n: int) -> dict[str, str]:
        trigger = {"parent_id": f"job-{n - 1}", "trigger_on": "success"} if n % 4 else {"schedule_cron": _cron(n)}
        return {"id": f"job-{n}", "session_target": "shell", "payload_message": f"report --shop {n}"} | trigger

    return json.dumps([job(n) for n in range(count)], indent=2)


def _manifest(count: int) -> str:
    tasks = (f"  task-{n}:\n    schedule: {_cron(n)}\n    shell: report --shop {n}\n" for n in range(count))
    return "tasks:\n" + "".join(tasks)
