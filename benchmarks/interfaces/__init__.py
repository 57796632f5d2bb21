"""Each feature through each interface, on a small input and on one ten times as large."""

import tempfile
from pathlib import Path

from benchmarks.interfaces import chat, commands, jobs, polling, served
from benchmarks.interfaces.stores import make_stores


def rows() -> list[str]:
    with tempfile.TemporaryDirectory(prefix=".bench-", dir=".") as name:
        root = Path(name).resolve()
        stores = make_stores(root)
        return [
            *served.rows(stores),
            *commands.rows(stores),
            *chat.rows(root),
            *jobs.rows(root),
            *polling.rows(root),
        ]
