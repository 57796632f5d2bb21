"""The schedulers behind one interface. Each serves from a process of its own, with a store on disk."""

import json
import os
import re
import sqlite3
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import islice
from pathlib import Path
from typing import Any

import psutil

SYSTEM_PATH = "/usr/local/bin:/usr/bin:/bin"
_IN_A_MANIFEST = 25_000


@dataclass(frozen=True)
class Job:
    """A command and its schedule, in a form that every scheduler under test can be given."""

    argv: list[str]
    at: int | None = None
    """Once, at this Unix time."""
    every: int | None = None
    """Or at every multiple of this many seconds."""
    daily_at: tuple[int, int] | None = None
    """Or daily, at this hour and minute in UTC."""
    then: list[str] | None = None
    """A command to run after each success."""


def not_due_for_hours(count: int) -> list[Job]:
    hour = datetime.now(UTC).hour
    return [Job(["/bin/true"], daily_at=((hour + 2 + n % 20) % 24, n % 60)) for n in range(count)]


@dataclass(frozen=True)
class Record:
    """A successful run, as its scheduler stored it."""

    finished_at: float
    output: str


class Remit:
    """Remit as a benchmark's subject: a real server, with a home of its own."""

    name = "Remit"

    def __init__(self, folder: Path, sandbox: str | None = None, token: str | None = None, url: str = "") -> None:
        self.database, self.log = folder / "home" / "remit.db", folder / "log"
        self._folder = folder
        self._sandbox = sandbox
        self.variables = os.environ | {"REMIT_HOME": str(folder / "home"), "REMIT_SANDBOX": sandbox or "auto"}
        self.variables |= {"REMIT_TOKEN": token or "", "REMIT_DATABASE_URL": url}
        if sandbox:
            self.variables["PATH"] = SYSTEM_PATH

    def load(self, jobs: list[Job]) -> None:
        """Through the command line, in as many manifests as it takes."""
        tasks = {f"task-{n}": {"shell": job.argv, "schedule": _schedule(job)} for n, job in enumerate(jobs)}
        tasks |= {f"child-{n}": {"shell": job.then, "after": f"task-{n}"} for n, job in enumerate(jobs) if job.then}
        (work := self._folder / "work").mkdir(exist_ok=True)
        manifest = work / "remit.json"
        defaults = {"timezone": "UTC", "permissions": {"unconfined": not self._sandbox}}
        for start in range(0, len(tasks), _IN_A_MANIFEST):
            part = dict(islice(tasks.items(), start, start + _IN_A_MANIFEST))
            manifest.write_text(json.dumps({"defaults": defaults, "tasks": part}, indent=1))
            self.json("apply", str(manifest))
            self.json("approve", "--all", "--yes", "--enable")

    def serve(self) -> subprocess.Popen:
        return self.start("serve", "--port", "0")

    def start(self, *arguments: str) -> subprocess.Popen:
        with self.log.open("wb") as log:
            return subprocess.Popen(
                [sys.executable, "-m", "remit", *arguments], env=self.variables, stdout=log, stderr=log
            )

    @contextmanager
    def listening(self) -> Iterator[int]:
        """Serves, and gives the port."""
        server = self.serve()
        try:
            yield self.wait_for_port(psutil.Process(server.pid))
        finally:
            server.terminate()
            server.wait()

    def wait_for_port(self, server: psutil.Process) -> int:
        while not (found := re.search(r"at http://127\.0\.0\.1:(\d+) ", self.log.read_text())):
            if server.status() == psutil.STATUS_ZOMBIE:
                raise SystemExit(self.log.read_text())
            time.sleep(0.1)
        return int(found[1])

    def token(self, name: str, scope: str, *options: str) -> str:
        return self.json("token", "create", name, "--scope", scope, *options)["token"]

    def finished(self) -> int:
        return _count(self.database, "runs WHERE status = 'succeeded'")

    def records(self) -> list[Record]:
        runs = [run for run in self.json("runs", "--limit", "1000000") if run["status"] == "succeeded"]
        return [Record(datetime.fromisoformat(run["finished_at"]).timestamp(), run["summary"] or "") for run in runs]

    def json(self, *arguments: str) -> Any:
        done = subprocess.run(
            [sys.executable, "-m", "remit", *arguments, "--json"], env=self.variables, capture_output=True
        )
        if done.returncode:
            raise SystemExit(done.stdout + done.stderr)
        return json.loads(done.stdout)


class Peer:
    """Another scheduler as a benchmark's subject, run by its script in `benchmarks/peers`."""

    def __init__(self, folder: Path, name: str) -> None:
        self.name, self._database = name, folder / "jobs.db"
        self._command = [sys.executable, "-m", f"benchmarks.peers.with_{name.lower()}", str(self._database)]
        self._history = "workflow_status WHERE status = 'SUCCESS'" if name == "DBOS" else "history"

    def load(self, jobs: list[Job]) -> None:
        subprocess.run([*self._command, "load"], input=json.dumps([vars(job) for job in jobs]), text=True, check=True)

    def serve(self) -> subprocess.Popen:
        return subprocess.Popen([*self._command, "serve"])

    def finished(self) -> int:
        return _count(self._database, self._history)

    def records(self) -> list[Record]:
        if self.name == "DBOS":
            return [Record(float(end), "") for end in Path(f"{self._database}.ends").read_text().split()]
        with closing(sqlite3.connect(self._database)) as connection:
            return [Record(*row) for row in connection.execute("SELECT finished_at, output FROM history")]


def _schedule(job: Job) -> str:
    if job.at:
        return f"once at {datetime.fromtimestamp(job.at, UTC):%Y-%m-%d %H:%M:%S}"
    return f"every {job.every}s" if job.every else f"{job.daily_at[1]} {job.daily_at[0]} * * *"


def _count(database: Path, rows: str) -> int:
    with closing(sqlite3.connect(database, timeout=30)) as connection:
        return connection.execute(f"SELECT count(*) FROM {rows}").fetchone()[0]
