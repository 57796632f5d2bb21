"""How late a scheduled task starts, with and without a flood of bad requests at the same server."""

import socket
import statistics
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from itertools import cycle
from pathlib import Path

from benchmarks.rounds import verdict
from benchmarks.subjects import Job, Remit

SENDERS = 16
SPELLS = 3
SPELL_SECONDS = 15


def rows() -> list[str]:
    with tempfile.TemporaryDirectory(prefix=".bench-", dir=".") as folder:
        remit = Remit(Path(folder).resolve())
        remit.load([Job(["/bin/date", "+%s.%N"], every=1)])
        requests = _requests(remit.token("flood", "schedule.write"))
        quiet, flooded, answers = [], [], Counter[str]()
        with remit.listening() as port, ThreadPoolExecutor(SENDERS) as pool:
            _ask(port, requests[0])  # which starts the HTTP process
            for _ in range(SPELLS):
                began = time.time()
                time.sleep(SPELL_SECONDS)
                quiet.append((began, began := time.time()))
                senders = [pool.submit(_send, port, requests, began + SPELL_SECONDS) for _ in range(SENDERS)]
                answers = sum((each.result() for each in senders), answers)
                flooded.append((began, time.time()))
            time.sleep(2)
        runs = remit.json("runs", "--limit", "1000")
        other_lines = [line for line in remit.log.read_text().splitlines() if "task-0" not in line]
    print(f"Answers: {dict(answers)}. Lines logged besides the task's: {len(other_lines)}.", file=sys.stderr)
    ours, base = _lateness(runs, flooded), _lateness(runs, quiet)
    label = f"Start lateness under {answers.total() / SPELLS / SPELL_SECONDS:,.0f} bad requests/s"
    median, usual = statistics.median(ours), statistics.median(base)
    target = f"under 25: {verdict(median < 25)}"
    return [
        f"| {label}, median, ms | {median:.1f} | With none: {usual:.1f} | {median / usual:.2f} | {target} |",
        f"| {label}, worst, ms | {max(ours):.1f} | With none: {max(base):.1f} | {max(ours) / max(base):.2f} | |",
    ]


def _lateness(runs: list[dict], spells: list[tuple[float, float]]) -> list[float]:
    """In milliseconds, for each slot within a spell. One that did not run was infinitely late."""
    ran = {_seconds(run["due_at"]): float(run["summary"]) for run in runs if run["status"] == "succeeded"}
    slots = [slot for began, ended in spells for slot in range(int(began) + 1, int(ended) + 1)]
    return [1000 * (ran.get(slot, float("inf")) - slot) for slot in slots]


def _seconds(instant: str) -> float:
    return datetime.fromisoformat(instant).timestamp()


def _requests(token: str) -> list[bytes]:
    def post(path: str, bearer: str, body: bytes, length: int | None = None) -> bytes:
        head = f"POST /api/v1/{path} HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {bearer}\r\n"
        return f"{head}Content-Length: {length or len(body)}\r\n\r\n".encode() + body

    return [
        post("tasks", "", b"{}"),
        post("tasks", "remit_wrong", b"{}"),
        post(f"hooks/{'0' * 20}", "wrong", b"{}"),
        b"\x16\x03 this is not HTTP\r\n\r\n",
        post("tasks", token, b"[" * 5_000),  # malformed, and soon past the owner's rate
        post("tasks", token, b"", length=2**30),
    ]


def _send(port: int, requests: list[bytes], until: float) -> Counter[str]:
    turns, answers = cycle(requests), Counter[str]()
    while time.time() < until:
        answers[_ask(port, next(turns))] += 1
    return answers


def _ask(port: int, request: bytes) -> str:
    """The status."""
    with socket.create_connection(("127.0.0.1", port), timeout=60) as connection:
        connection.sendall(request)
        return connection.recv(65536)[9:12].decode()
