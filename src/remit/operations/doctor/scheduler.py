"""Doctor's check that a scheduler is running, and that nothing keeps due runs from starting."""

from collections.abc import Iterator
from datetime import timedelta

from remit import worker_wakeup
from remit.control import halt
from remit.control.queries.workers import load_fleet
from remit.model.advice import Command, linked_step
from remit.model.messages.wording import format_count, format_seconds
from remit.model.task import State
from remit.model.worker import Role
from remit.operations.doctor.findings import Finding, Installation, Verdict, failure, ok, split_problem_and_fix, warning
from remit.operations.service import install as service
from remit.transitions.late_runs import MORE_PLACES, explain_draining, find_late_runs, get_ready_time

_OVERDUE = timedelta(minutes=5)
"""How late a slot may be. A `tick` from cron leaves no sign of life between its turns, except that no slot is later."""
_HOW_TO_START = linked_step("Run `remit serve`, or have the system keep it running", Command("service install"))


def check_scheduler(installation: Installation) -> Iterator[Finding]:
    home = installation.home
    if not (session := installation.session):
        yield warning("No scheduler is running.", _HOW_TO_START)
        return
    with session.store.read() as tx:
        workers, halted = tx.workers.list_all(), tx.halts.get_current()
        task_counts = tx.metrics.count_tasks_by_state(None)
        lateness = tx.now - (tx.metrics.get_earliest_slot(None) or tx.now)
        fleet, waiting = load_fleet(tx, None), find_late_runs(tx)[0]
    overdue = f"a slot fell due {format_seconds(lateness.total_seconds())} ago" if lateness > _OVERDUE else None
    service_status = service.get_status(home)
    if worker_wakeup.has_server(home, workers):
        if overdue:
            yield failure(f"A scheduler is alive, yet {overdue}.", Command("service restart"))
        elif waiting and not fleet.unserved:
            waited = format_seconds((tx.now - get_ready_time(waiting[0].run)).total_seconds())
            longest = f"{waiting[0].run.task} has waited {waited}"
            yield warning(f"Runs are late: {longest} for a free place.", MORE_PLACES)
        else:
            yield ok(f"A scheduler is alive, with {format_count(task_counts[State.ENABLED], 'enabled task')}.")
    elif worker_wakeup.is_draining(home, workers):
        yield failure(*explain_draining(workers))
    elif any(worker.role is Role.SERVE and worker_wakeup.is_present(home, worker) for worker in workers):
        yield failure("The scheduler is frozen.", "If Ctrl-Z stopped it, type `fg` there. Otherwise restart it.")
    elif installation.loaded_config and not installation.loaded_config.scheduler.workers:
        yield warning("Nothing runs, since `workers` is 0.", f"Raise it under [scheduler] in {home.config}.")
    elif service_status.installed and not service_status.is_worker:
        fix = linked_step(f"See why with `{service_status.log}`, and then start it", Command("service install"))
        yield failure("The service is installed, but no scheduler is running.", fix)
    elif overdue:
        yield failure(f"No scheduler is running, and {overdue}.", _HOW_TO_START)
    else:
        yield warning("No scheduler is running, so only `remit tick` and `remit run` start anything.", _HOW_TO_START)
    if service_status.is_worker and not service_status.running:
        fix = linked_step(
            f"See why with `{service_status.log}`, and then start it", Command("service install", options="--worker")
        )
        yield failure("This node's worker is installed as a service, but is not running.", fix)
    for unserved in fleet.unserved:
        if not unserved.label and worker_wakeup.is_draining(home, workers):
            continue
        # With no label, it is only what a machine that cron drives looks like between two ticks.
        yield Finding(Verdict.FAILURE if unserved.label else Verdict.WARNING, unserved.problem, unserved.fix)
    for message in service_status.warnings:
        yield warning(*split_problem_and_fix(message, Command("service status")))
    if halted:
        yield warning(halt.describe_halt(halted), Command("halt", options="--lift"))
    if stopped := task_counts[State.NEEDS_ATTENTION]:
        yield warning(
            f"Stopped, in need of attention: {format_count(stopped, 'task')}.",
            linked_step("The owner is told why", Command("inbox")),
        )
