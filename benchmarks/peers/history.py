"""A row for each run, for the peers that keep none: SQLite in WAL mode with synchronous FULL, as Remit's store is."""

import sqlite3
import subprocess
import sys
import threading
import time

WORKERS = 8


def connect() -> sqlite3.Connection:
    connection = sqlite3.connect(sys.argv[1], timeout=30, check_same_thread=False)
    connection.execute("PRAGMA journal_mode = WAL")
    connection.execute("PRAGMA synchronous = FULL")
    return connection


# One connection behind a lock: threads that each had their own would spend their time in SQLite's back-off.
_history, _lock = connect(), threading.Lock()
_history.execute("CREATE TABLE IF NOT EXISTS history (finished_at, output)")


def run_and_record(argv: list[str]) -> None:
    output = subprocess.run(argv, capture_output=True, text=True, check=True).stdout
    with _lock, _history:
        _history.execute("INSERT INTO history VALUES (?, ?)", (time.time(), output))
