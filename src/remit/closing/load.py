"""Reads what the gate weighs a start against."""

from remit.config import Config
from remit.model.gate import Load
from remit.model.outcome import Status
from remit.model.run import Run
from remit.model.task import Task
from remit.store import Transaction


def load_for(tx: Transaction, task: Task, run: Run | None, config: Config) -> Load:
    """For one of its queued runs, or for a new one."""
    definition, live = task.definition, tx.runs.live_of(task.id)
    older = live[: next((place for place, each in enumerate(live) if run and each.id == run.id), len(live))]
    starts, spent = tx.starts.of_task(task.id, tx.now) if definition.is_metered else (0, 0.0)
    return Load(
        running=sum(each.attempts > 0 for each in live if not run or each.id != run.id),
        is_behind=any(each.status is Status.QUEUED and (each.start_at or tx.now) <= tx.now for each in older),
        pool_is_full=bool(pool := definition.pool)
        and tx.queue.executing_in(pool or "") >= config.pool_size(pool or ""),
        starts=starts,
        spent=spent,
        spent_by_all=tx.starts.cost_of_all(tx.now) if definition.is_agent else 0.0,
        budget_of_all=config.budget.day,
    )
