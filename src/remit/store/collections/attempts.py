"""Queries on attempts. An attempt that has not ended is "open", and is its worker's lease on the run."""

from collections.abc import Collection, Sequence

from sqlalchemy import bindparam, insert, select, update

from remit.model.outcome import Status
from remit.model.run import Attempt
from remit.store.collections.base import Queries
from remit.store.prepared import PreparedStatement
from remit.store.schema import attempts, runs

_OF_RUNS = select(attempts).where(attempts.c.run_id.in_(bindparam("keys"))).order_by(attempts.c.number)
_OPEN = (
    select(attempts)
    .join(runs, runs.c.id == attempts.c.run_id)
    .where(runs.c.status.in_([Status.RUNNING, Status.WAITING]), attempts.c.ended_at.is_(None))
)
_INSERT = PreparedStatement(insert(attempts))
_END = PreparedStatement(
    update(attempts).where(
        attempts.c.run_id == bindparam("run"), attempts.c.lease == bindparam("held"), attempts.c.ended_at.is_(None)
    )
)


class AttemptQueries(Queries):
    def add(self, new: Sequence[Attempt]) -> None:
        _INSERT.write(self._connection, [vars(attempt) for attempt in new])

    def end(self, ended: Sequence[Attempt]) -> None:
        """Record how these attempts ended. An attempt that has already ended is left unchanged."""
        rows = [
            {"run": attempt.run_id, "held": attempt.lease, "ended_at": attempt.ended_at}
            | {"status": attempt.status, "reason": attempt.reason, "exit_code": attempt.exit_code}
            for attempt in ended
        ]
        _END.write(self._connection, rows)

    def list_for_runs(self, run_ids: Collection[str]) -> list[Attempt]:
        return [Attempt(**row._asdict()) for row in self._rows_for_keys(_OF_RUNS, run_ids)]

    def list_open(self, worker: str | None = None) -> list[Attempt]:
        """Return the attempts that have not ended: one worker's, or else everyone's."""
        query = _OPEN.where(attempts.c.worker == worker) if worker else _OPEN
        return [Attempt(**row._asdict()) for row in self._rows(query)]
