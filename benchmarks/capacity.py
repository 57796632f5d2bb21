"""What a deployment is sized by: 100,000 enabled tasks on PostgreSQL, with one worker and then with a hundred."""

import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from pathlib import Path

import psutil
import psycopg

from benchmarks.cluster import BURST, Cluster
from benchmarks.subjects import not_due_for_hours
from tests.support.postgres import Postgres

TASKS, WORKERS, IDLE_SECONDS = 100_000, 100, 20
_APPLIED = 1_000
_COPY = """
    INSERT INTO {0} SELECT copy.* FROM {0} AS original, generate_series(2, {2}) AS n,
    LATERAL jsonb_populate_record(original, jsonb_build_object({1})) AS copy;
""".format
_ANOTHER = "'{0}', left(md5({0} || n), 20)".format
_COPIES = "".join(
    _COPY(table, ", ".join(changes), TASKS // _APPLIED)
    for table, *changes in (
        ("tasks", _ANOTHER("id"), _ANOTHER("grant_id"), "'name', name || '-' || n, 'held_name', name || '-' || n"),
        ("revisions", _ANOTHER("task_id")),
        ("grants", _ANOTHER("id"), _ANOTHER("task_id"), "'seq', nextval('grants_seq_seq')"),
    )
)
_BRING_FORWARD = """
    WITH moved AS (
        UPDATE tasks SET next_run_at = {slot}000000
        WHERE id IN (SELECT id FROM tasks WHERE state = 'enabled' ORDER BY id LIMIT {count}) RETURNING id
    )
    UPDATE revisions SET definition = regexp_replace(definition, '"schedule":"[^"]*"', '"schedule":"{schedule}"')
    WHERE task_id IN (SELECT id FROM moved)
""".format
_SIZE = "SELECT sum(pg_total_relation_size(name)) FROM unnest('{runs,attempts}'::regclass[]) AS name"
_CONNECTIONS = "SELECT count(*) FROM pg_stat_activity WHERE application_name = 'remit'"


def rows() -> list[str]:
    with (
        closing(Postgres(durable=True)) as postgres,
        tempfile.TemporaryDirectory(prefix=".bench-", dir=".") as folder,
        Cluster(postgres, Path(folder).resolve()) as cluster,
    ):
        cluster.first.load(not_due_for_hours(_APPLIED))
        postgres.execute(_COPIES, cluster.url)
        size = cluster.value("SELECT pg_database_size(current_database())")
        cluster.start(1, 8)
        rate, turn = _burst(postgres, cluster)
        figures = {
            f"{TASKS:,} tasks in the database, MB": size / 1e6,
            "One worker: runs/s": rate,
            "One worker: the writers' turn, ms a run": turn,
            "A run in the database, without its files, bytes": cluster.value(_SIZE) / BURST,
        }
        cluster.add_workers(WORKERS - 1, 1)
        scheduler, *workers = (psutil.Process(each.pid) for each in cluster.processes)
        database = [(server := psutil.Process(postgres.pid)), *server.children()]
        before = [_cpu_seconds(each) for each in (workers, database, [scheduler])]
        with _sampling_the_turn(cluster.url) as samples:
            time.sleep(IDLE_SECONDS)
        used = [_cpu_seconds(each) - was for each, was in zip((workers, database, [scheduler]), before, strict=True)]
        figures |= {
            f"{WORKERS} idle workers: the writers' turn, % of the time": 100 * sum(samples) / len(samples),
            f"{WORKERS} idle workers: connections": cluster.value(_CONNECTIONS),
            f"{WORKERS} idle workers: the database, % of a core": 100 * used[1] / IDLE_SECONDS,
            "An idle worker, % of a core": 100 * used[0] / IDLE_SECONDS / WORKERS,
            "An idle worker, MiB": workers[-1].memory_info().rss / 2**20,
            "The idle scheduler, % of a core": 100 * used[2] / IDLE_SECONDS,
            "The idle scheduler, MiB": scheduler.memory_info().rss / 2**20,
            f"{WORKERS} workers: runs/s": _burst(postgres, cluster)[0],
        }
    return [f"| {label} | {value:,.4g} | | | |" for label, value in figures.items()]


def _burst(postgres: Postgres, cluster: Cluster) -> tuple[float, float]:
    """Of daily tasks that are made one-shots."""
    slot = int(time.time()) + 8
    schedule = f"once at {datetime.fromtimestamp(slot, UTC):%Y-%m-%d %H:%M:%S}"
    postgres.execute(_BRING_FORWARD(slot=slot, schedule=schedule, count=BURST), cluster.url)
    time.sleep(slot - time.time())
    with _sampling_the_turn(cluster.url) as samples:
        seconds = cluster.seconds_to_finish(slot, BURST)
    return BURST / seconds, 1000 * (time.time() - slot) * sum(samples) / len(samples) / BURST


@contextmanager
def _sampling_the_turn(url: str) -> Iterator[list[bool]]:
    """Whether any writer had its turn, 50 times a second."""
    samples: list[bool] = []
    done = threading.Event()

    def sample() -> None:
        with psycopg.connect(url, autocommit=True) as connection:
            while not done.wait(0.02):
                samples.append(connection.execute("SELECT FROM pg_locks WHERE locktype = 'advisory'").rowcount > 0)

    (sampler := threading.Thread(target=sample)).start()
    try:
        yield samples
    finally:
        done.set()
        sampler.join()


def _cpu_seconds(processes: list[psutil.Process]) -> float:
    return sum(sum(each.cpu_times()[:2]) for each in processes if each.is_running())
