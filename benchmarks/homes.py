"""A large home and a small one, alike in all but size, and a way to time the same request against both."""

import atexit
import shutil
import sqlite3
import statistics
import tempfile
import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from functools import cache
from http.client import HTTPConnection
from pathlib import Path

from benchmarks.rounds import verdict
from benchmarks.subjects import Remit, not_due_for_hours

SECOND_TASKS, SECOND_RUNS = 5, 50
ROUNDS = 200
_HISTORY_MICROSECONDS = 30 * 86_400 * 10**6
"""Within retention's age, or the server would remove runs while it is measured."""


@dataclass(frozen=True)
class Filled:
    """A home that has been filled with tasks and runs, and the tokens to ask about it with."""

    remit: Remit
    tasks: int
    """Of the first owner."""
    token: str
    second_token: str
    """Of an owner who has few runs, and the oldest."""


@cache
def homes() -> tuple[Filled, Filled]:
    """The large and the small. They are made once, for every part that asks."""
    root = Path(tempfile.mkdtemp(prefix=".bench-", dir=".")).resolve()
    atexit.register(shutil.rmtree, root)
    return filled(root / "large", 10_000, 1_000_000), filled(root / "small", 100, 100)


def get(port: int, path: str, headers: dict[str, str]) -> Callable[[], bytes]:
    """One request, to be made again and again on one connection."""
    connection = HTTPConnection("127.0.0.1", port)

    def ask() -> bytes:
        connection.request("GET", path, headers=headers)
        response = connection.getresponse()
        if response.status != 200:
            raise SystemExit(f"{path}: {response.status} {response.read()!r}")
        return response.read()

    return ask


def compared(label: str, large: Callable[[], bytes], small: Callable[[], bytes]) -> str:
    """The table's row. The two take turns, as a shared machine's speed drifts."""
    rounds = [(_milliseconds(large), _milliseconds(small)) for _ in range(ROUNDS + 10)][10:]
    ours, base = map(statistics.median, zip(*rounds, strict=True))
    target = f"2 or less: {verdict(ours <= 2 * base)}"
    return f"| {label}, ms | {ours:.1f} | With 100: {base:.1f} | {ours / base:.2f} | {target} |"


def _milliseconds(ask: Callable[[], bytes]) -> float:
    time.sleep(0.002)  # to stay within a token's rate
    began = time.perf_counter()
    ask()
    return 1000 * (time.perf_counter() - began)


def filled(folder: Path, tasks: int, runs: int) -> Filled:
    folder.mkdir()
    first = Remit(folder)
    first.json("user", "add", "second", "--admin")
    second = Remit(folder, token=first.token("loading", "admin", "--user", "second"))
    for owner, task_count, run_count in ((second, SECOND_TASKS, SECOND_RUNS), (first, tasks, runs)):
        owner.load(not_due_for_hours(task_count))
        _copy_run(first.database, owner.json("run", "task-0")["id"], run_count - 1)
    reading = ("reading", "schedule.read")
    return Filled(first, tasks, first.token(*reading), first.token(*reading, "--user", "second"))


def _copy_run(database: Path, run_id: str, copies: int) -> None:
    """A real run and its attempt, dealt out to its owner's tasks in turn."""
    step = _HISTORY_MICROSECONDS // copies
    earlier = "{} - copy.age".format
    with closing(sqlite3.connect(database)) as store, store:
        store.execute("PRAGMA cache_size = -500000")
        store.execute(
            """CREATE TEMP TABLE turns AS SELECT id, grant_id FROM tasks
               WHERE owner = (SELECT owner FROM runs WHERE id = ?) ORDER BY name""",
            [run_id],
        )
        store.execute(
            """CREATE TEMP TABLE copy AS
               WITH RECURSIVE numbers(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < :copies)
               SELECT lower(hex(randomblob(10))) AS id, turns.id AS task_id, grant_id, (:copies + 1 - n) * :step AS age
               FROM numbers CROSS JOIN turns ON turns.rowid = 1 + n % (SELECT count(*) FROM turns)""",
            {"copies": copies, "step": step},
        )
        own = {name: f"copy.{name}" for name in ("id", "task_id", "grant_id")}
        times = {name: earlier(name) for name in ("due_at", "created_at", "started_at", "finished_at")}
        scheduled = {"seq": "NULL", "trigger": "'schedule'", "slot": earlier("due_at")}
        _copy_row(store, "runs", "id", run_id, own | times | scheduled)
        times = {name: earlier(name) for name in ("started_at", "ended_at")}
        _copy_row(store, "attempts", "run_id", run_id, {"run_id": "copy.id", "lease": "copy.id"} | times)


def _copy_row(store: sqlite3.Connection, table: str, key: str, value: str, changed: dict[str, str]) -> None:
    columns = [changed.get(name, f'real."{name}"') for _, name, *_ in store.execute(f"PRAGMA table_info({table})")]
    store.execute(f"CREATE TEMP TABLE real_{table} AS SELECT * FROM {table} WHERE {key} = ?", [value])
    store.execute(f"INSERT INTO {table} SELECT {', '.join(columns)} FROM real_{table} AS real CROSS JOIN copy")
