"""The stretches of a task's past whose slots have no run on record, and must still never be fired again.

They are one line of the task's audit trail, which says that part of its history is gone.
"""

from collections.abc import Collection, Mapping, Sequence
from datetime import datetime
from itertools import pairwise

from sqlalchemy import bindparam, insert, select, update

from remit.model.access.actor import SCHEDULER
from remit.store.collections.base import Repository
from remit.store.schema import changes

SPENT = "history-cut"
Stretch = tuple[datetime, datetime]

_MOST = 16
"""The widest gaps stay open, such as the one that a clock leaves when it jumps ahead and is then set right."""
_OF_TASKS = select(*changes.c["seq", "task_id", "detail"]).where(
    changes.c.task_id.in_(bindparam("keys")), changes.c.action == SPENT
)


class SpentSlots(Repository):
    def of(self, task_ids: Collection[str]) -> dict[str, list[Stretch]]:
        return {row.task_id: _read(row.detail) for row in self._rows_for(_OF_TASKS, task_ids)}

    def add(self, new: Mapping[tuple[str, str], Sequence[Stretch]], now: datetime) -> None:
        """By owner and task."""
        known = {row.task_id: row for row in self._rows_for(_OF_TASKS, [task_id for _, task_id in new])}
        longer, first = [], []
        for (owner, task_id), stretches in new.items():
            if row := known.get(task_id):
                longer.append({"line": row.seq, "detail": _written([*stretches, *_read(row.detail)])})
            else:
                line = {"owner": owner, "task_id": task_id, "actor": SCHEDULER, "action": SPENT, "at": now}
                first.append(line | {"detail": _written(stretches)})
        self._write(update(changes).where(changes.c.seq == bindparam("line")), longer)
        self._write(insert(changes), first)


def _written(stretches: Sequence[Stretch]) -> dict[str, list[list[str]]]:
    return {"slots": [[first.isoformat(), last.isoformat()] for first, last in _joined(stretches)]}


def _read(detail: dict[str, list[list[str]]]) -> list[Stretch]:
    return [(datetime.fromisoformat(first), datetime.fromisoformat(last)) for first, last in detail["slots"]]


def _joined(stretches: Sequence[Stretch]) -> list[Stretch]:
    apart: list[Stretch] = []
    for first, last in sorted(stretches):
        if apart and first <= apart[-1][1]:
            apart[-1] = (apart[-1][0], max(last, apart[-1][1]))
        else:
            apart.append((first, last))
    widest = sorted(range(1, len(apart)), key=lambda at: (apart[at][0] - apart[at - 1][1], at))[1 - _MOST :]
    edges = [0, *sorted(widest), len(apart)]
    return [(apart[start][0], apart[end - 1][1]) for start, end in pairwise(edges)]
