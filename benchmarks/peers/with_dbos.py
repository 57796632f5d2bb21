"""DBOS on SQLite in WAL mode, polling every 10 ms. A run is a workflow with no step, which is its cheapest."""

import json
import sqlite3
import subprocess
import sys
import threading
import time
from contextlib import closing

from dbos import DBOS, SetEnqueueOptions

WORKERS = 8


@DBOS.workflow(name="execute")
def execute(argv: list[str]) -> str:
    return subprocess.run(argv, capture_output=True, text=True, check=True).stdout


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
            queue.enqueue(execute, job["argv"])
    DBOS.destroy()


if __name__ == "__main__":
    main()
