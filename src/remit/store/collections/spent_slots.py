"""Time ranges of a task's past whose slots have no run on record, and must still never be fired again.

All of a task's ranges are kept in one row of its audit trail, which says that part of its history is gone.
"""

from collections.abc import Collection, Mapping, Sequence
from datetime import datetime
from itertools import pairwise

from sqlalchemy import bindparam, insert, select, update

from remit.model.access.actor import SCHEDULER
from remit.store.collections.base import Queries
from remit.store.schema import changes

HISTORY_CUT = "history-cut"
"""The `action` of the audit row that holds a task's ranges."""
SlotRange = tuple[datetime, datetime]
"""The first and last slot of a range."""

_MAX_RANGES = 16
"""The most ranges kept for a task.

Beyond this the closest ranges are merged. The widest gaps stay open, such as the one that a clock leaves when it jumps
ahead and is then set right.
"""
_OF_TASKS = select(*changes.c["seq", "task_id", "detail"]).where(
    changes.c.task_id.in_(bindparam("keys")), changes.c.action == HISTORY_CUT
)


class SpentSlotQueries(Queries):
    def get_for_tasks(self, task_ids: Collection[str]) -> dict[str, list[SlotRange]]:
        return {row.task_id: _decode_ranges(row.detail) for row in self._rows_for_keys(_OF_TASKS, task_ids)}

    def add(self, new: Mapping[tuple[str, str], Sequence[SlotRange]], now: datetime) -> None:
        """Add ranges to those on record. `new` is keyed by (owner, task id)."""
        existing = {row.task_id: row for row in self._rows_for_keys(_OF_TASKS, [task_id for _, task_id in new])}
        updates, inserts = [], []
        for (owner, task_id), ranges in new.items():
            if row := existing.get(task_id):
                updates.append({"line": row.seq, "detail": _encode_ranges([*ranges, *_decode_ranges(row.detail)])})
            else:
                entry = {"owner": owner, "task_id": task_id, "actor": SCHEDULER, "action": HISTORY_CUT, "at": now}
                inserts.append(entry | {"detail": _encode_ranges(ranges)})
        self._write(update(changes).where(changes.c.seq == bindparam("line")), updates)
        self._write(insert(changes), inserts)


def _encode_ranges(ranges: Sequence[SlotRange]) -> dict[str, list[list[str]]]:
    return {"slots": [[first.isoformat(), last.isoformat()] for first, last in _merge_ranges(ranges)]}


def _decode_ranges(detail: dict[str, list[list[str]]]) -> list[SlotRange]:
    return [(datetime.fromisoformat(first), datetime.fromisoformat(last)) for first, last in detail["slots"]]


def _merge_ranges(ranges: Sequence[SlotRange]) -> list[SlotRange]:
    """Merge ranges that overlap, and then the closest ones until at most `_MAX_RANGES` remain."""
    disjoint: list[SlotRange] = []
    for first, last in sorted(ranges):
        if disjoint and first <= disjoint[-1][1]:
            disjoint[-1] = (disjoint[-1][0], max(last, disjoint[-1][1]))
        else:
            disjoint.append((first, last))
    by_gap = sorted(range(1, len(disjoint)), key=lambda index: (disjoint[index][0] - disjoint[index - 1][1], index))
    widest_gaps = by_gap[1 - _MAX_RANGES :]
    edges = [0, *sorted(widest_gaps), len(disjoint)]
    return [(disjoint[start][0], disjoint[end - 1][1]) for start, end in pairwise(edges)]
