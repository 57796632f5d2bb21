"""The files through which an old worker and its successor talk during a handover.

The old worker has closed the store, so it reports its runs' outcomes and questions here, and reads cancels and answers.
An older and a newer Remit meet in these files, so later releases must keep their format.
"""

import json
import os
import shutil
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from remit.home import Home
from remit.model.outcome import Outcome
from remit.model.run import Attempt
from remit.runfiles.durable import write_private_file
from remit.store.collections.runs import outcome_from_json, outcome_to_json


class HandoverQuestion(NamedTuple):
    """A question that a run has asked its owner, who has `seconds` to answer."""

    number: int
    """Its position among all of the run's questions, from 1."""
    text: str
    seconds: float


class AttemptOrders(NamedTuple):
    """Whether an attempt is cancelled, and the answer to its question. Read from the store or a handover's file."""

    is_cancelled: bool = False
    answer: str | None = None
    questions: int = 0
    """How many questions the run has asked. `answer` is to the last of them."""


class HandoverFiles:
    """Reads and writes the home's `handover/` folder, which has a folder for each old worker."""

    def __init__(self, home: Home) -> None:
        self._folder = home.handover

    def list_workers(self) -> list[str]:
        """Return the ids of the workers that have closed the store for a handover."""
        with suppress(OSError):
            return os.listdir(self._folder)
        return []

    def add_worker(self, worker_id: str) -> None:
        (self._folder / worker_id).mkdir(mode=0o700, parents=True, exist_ok=True)

    def remove_worker(self, worker_id: str) -> None:
        shutil.rmtree(self._folder / worker_id, ignore_errors=True)

    def read_outcome(self, attempt: Attempt) -> Outcome | None:
        return outcome_from_json(data) if (data := self._read(attempt, "outcome")) else None

    def write_outcome(self, attempt: Attempt, outcome: Outcome) -> None:
        self._write(attempt, "outcome", outcome_to_json(outcome))

    def read_question(self, attempt: Attempt) -> HandoverQuestion | None:
        return HandoverQuestion(**data) if (data := self._read(attempt, "question")) else None

    def write_question(self, attempt: Attempt, question: HandoverQuestion) -> None:
        self._write(attempt, "question", question._asdict())

    def read_orders(self, attempt: Attempt) -> AttemptOrders:
        return AttemptOrders(**(self._read(attempt, "orders") or {}))

    def write_orders(self, attempt: Attempt, orders: AttemptOrders) -> None:
        self._write(attempt, "orders", orders._asdict())

    def _read(self, attempt: Attempt, kind: str) -> Any:
        with suppress(FileNotFoundError):
            return json.loads(self._path(attempt, kind).read_bytes())
        return None

    def _write(self, attempt: Attempt, kind: str, data: dict[str, Any]) -> None:
        write_private_file(self._path(attempt, kind), json.dumps(data))

    def _path(self, attempt: Attempt, kind: str) -> Path:
        return self._folder / attempt.worker / f"{attempt.lease}.{kind}"
