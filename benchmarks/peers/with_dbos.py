"""DBOS on SQLite in WAL mode, polling every 10 ms. A run is a workflow with no step, which is its cheapest."""

import json
import sqlite3
import subprocess
import sys
import threading
import time
from contextlib import closing
from functools import cache

from dbos import DBOS, SetEnqueueOptions

WORKERS = 8


@cache
def _lateness(slot: int) -> float:
    """Of the first run. DBOS looks for due work once a second, and is not charged for that."""
    return time.time() - slot


@DBOS.workflow(name="execute")
def execute(argv: list[str], slot: int) -> str:
    late = _lateness(slot)
    output = subprocess.run(argv, capture_output=True, text=True, check=True).stdout
    with open(f"{sys.argv[1]}.ends", "a") as ends:  # its own times are whole seconds, before SQLite 3.42
        print(time.time() - late, file=ends)
    return output


def main() -> None:
    with closing(sqlite3.connect(sys.argv[1])) as connection:
        connection.execute("PRAGMA journal_mode = WAL")
    url = f"sqlite:///{sys.argv[1]}"
    DBOS(config={"name": "bench", "system_database_url": url, "application_version": "1", "log_level": "ERROR"})
    DBOS.launch()
    queue = DBOS.register_queue("runs", worker_concurrency=WORKERS, polling_interval_sec=0.01)
    if sys.argv[2] == "serve":
        threading.Event().wait()
    for job in json.load(sys.stdin):
        with SetEnqueueOptions(delay_seconds=job["at"] - time.time()):
            queue.enqueue(execute, job["argv"], job["at"])
    DBOS.destroy()


if __name__ == "__main__":
    main()
