"""APScheduler as durable as Remit: SQLite in WAL mode with synchronous FULL, and a history row for each run."""

import json
import sqlite3
import subprocess
import sys
import threading
import time
from datetime import UTC, datetime

from apscheduler.executors.pool import ThreadPoolExecutor
from apscheduler.jobstores.sqlalchemy import SQLAlchemyJobStore
from apscheduler.schedulers.background import BackgroundScheduler
from sqlalchemy import create_engine

WORKERS = 8


def connect() -> sqlite3.Connection:
    connection = sqlite3.connect(sys.argv[1], timeout=30, check_same_thread=False)
    connection.execute("PRAGMA journal_mode = WAL")
    connection.execute("PRAGMA synchronous = FULL")
    return connection


# One connection behind a lock: threads that each had their own would spend their time in SQLite's back-off.
history, history_lock = connect(), threading.Lock()


def execute(argv: list[str], then: list[str] | None = None) -> None:
    output = subprocess.run(argv, capture_output=True, text=True, check=True).stdout
    with history_lock, history:
        history.execute("INSERT INTO history VALUES (?, ?)", (time.time(), output))
    if then:
        scheduler.add_job(
            "__main__:execute", args=[then]
        )  # it has no chains, so the parent stores a job that is due now


def trigger(job: dict) -> dict:
    if job["at"]:
        return {"trigger": "date", "run_date": datetime.fromtimestamp(job["at"], UTC)}
    if job["every"]:
        return {"trigger": "interval", "seconds": job["every"], "start_date": datetime.fromtimestamp(0, UTC)}
    return {"trigger": "cron", "hour": job["daily_at"][0], "minute": job["daily_at"][1]}


def main() -> None:
    global scheduler
    history.execute("CREATE TABLE IF NOT EXISTS history (finished_at, output)")
    scheduler = BackgroundScheduler(
        jobstores={"default": SQLAlchemyJobStore(engine=create_engine(f"sqlite:///{sys.argv[1]}", creator=connect))},
        executors={"default": ThreadPoolExecutor(WORKERS)},
        job_defaults={"misfire_grace_time": None},
        timezone=UTC,
    )
    scheduler.start(paused=sys.argv[2] == "load")
    if sys.argv[2] == "serve":
        threading.Event().wait()
    for job in json.load(sys.stdin):
        scheduler.add_job("__main__:execute", args=[job["argv"], job["then"]], **trigger(job))
    scheduler.shutdown()


if __name__ == "__main__":
    main()
