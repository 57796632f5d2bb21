"""Reads the running work and the day's spending that the gate weighs a start against."""

from remit.config import Config
from remit.model.rules.gate import GateLoad
from remit.model.run import Run
from remit.model.task import Task
from remit.store import Transaction
from remit.store.collections.node_limits import NodeLimits


def read_gate_load(tx: Transaction, task: Task, run: Run | None, config: Config) -> GateLoad:
    """Read the load for one of a task's queued runs, or for a new run if `run` is None.

    In a shared store, the smallest pool size and budget that any node states apply.
    """
    definition = task.definition
    running, is_behind, has_trial = tx.queue.get_overlap(task.id, run.id if run else None, tx.now)
    starts, spent = tx.starts.get_day_totals(task.id, tx.now) if definition.is_metered else (0, 0.0)
    pool, stated = definition.pool, [get_stated_limits(config)]
    stated += tx.node_limits.list_current(tx.now) if tx.is_shared and (pool or definition.is_agent) else []
    sizes = [limits.pools[pool] for limits in stated if pool and pool in limits.pools]
    return GateLoad(
        running=running,
        is_behind=is_behind,
        has_trial=has_trial,
        pool_is_full=pool is not None
        and tx.queue.count_executing_in_pool(pool) >= min(sizes, default=config.pool_size(pool)),
        starts=starts,
        spent=spent,
        spent_by_all=tx.starts.sum_day_cost(tx.now) if definition.is_agent else 0.0,
        budget_of_all=min((limits.day_budget for limits in stated if limits.day_budget), default=config.budget.day),
    )


def get_stated_limits(config: Config) -> NodeLimits:
    """Return the limits that this node's config sets. A default is left out, so that it gives way to another node's."""
    return NodeLimits(config.pools, config.budget.day if "day" in config.budget.model_fields_set else None)
