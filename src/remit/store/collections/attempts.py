"""Attempts. An open one is a lease, held by its worker."""

from collections.abc import Collection, Sequence

from sqlalchemy import bindparam, insert, select, update

from remit.model.outcome import Status
from remit.model.run import Attempt
from remit.store.collections.base import Repository
from remit.store.prepared import Prepared
from remit.store.schema import attempts, runs

_OF_RUNS = select(attempts).where(attempts.c.run_id.in_(bindparam("keys"))).order_by(attempts.c.number)
_OPEN = (
    select(attempts)
    .join(runs, runs.c.id == attempts.c.run_id)
    .where(runs.c.status.in_([Status.RUNNING, Status.WAITING]), attempts.c.ended_at.is_(None))
)
_INSERT = Prepared(insert(attempts))
_END = Prepared(
    update(attempts).where(
        attempts.c.run_id == bindparam("run"), attempts.c.lease == bindparam("held"), attempts.c.ended_at.is_(None)
    )
)


class Attempts(Repository):
    def add(self, new: Sequence[Attempt]) -> None:
        _INSERT.write(self._connection, [vars(attempt) for attempt in new])

    def end(self, ended: Sequence[Attempt]) -> None:
        rows = [
            {"run": one.run_id, "held": one.lease, "ended_at": one.ended_at}
            | {"status": one.status, "reason": one.reason, "exit_code": one.exit_code}
            for one in ended
        ]
        _END.write(self._connection, rows)

    def of_runs(self, run_ids: Collection[str]) -> list[Attempt]:
        return [Attempt(**row._asdict()) for row in self._rows_for(_OF_RUNS, run_ids)]

    def open(self, worker: str | None = None) -> list[Attempt]:
        wanted = _OPEN.where(attempts.c.worker == worker) if worker else _OPEN
        return [Attempt(**row._asdict()) for row in self._rows(wanted)]
