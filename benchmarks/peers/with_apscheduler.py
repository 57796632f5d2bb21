"""APScheduler as durable as Remit: SQLite in WAL mode with synchronous FULL, and a history row for each run."""

import json
import sys
import threading
from datetime import UTC, datetime

from apscheduler.executors.pool import ThreadPoolExecutor
from apscheduler.jobstores.sqlalchemy import SQLAlchemyJobStore
from apscheduler.schedulers.background import BackgroundScheduler
from sqlalchemy import create_engine

from benchmarks.peers.history import WORKERS, connect, run_and_record


def execute(argv: list[str], then: list[str] | None = None) -> None:
    run_and_record(argv)
    if then:  # it has no chains, so the parent stores a job that is due now
        scheduler.add_job("__main__:execute", args=[then])


def trigger(job: dict) -> dict:
    if job["at"]:
        return {"trigger": "date", "run_date": datetime.fromtimestamp(job["at"], UTC)}
    if job["every"]:
        return {"trigger": "interval", "seconds": job["every"], "start_date": datetime.fromtimestamp(0, UTC)}
    return {"trigger": "cron", "hour": job["daily_at"][0], "minute": job["daily_at"][1]}


def main() -> None:
    global scheduler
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
