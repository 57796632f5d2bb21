"""Reconciles a restored store with the present, for `remit restore` and `remit resettle`.

Whatever the store had still to do may have been done since the backup, so none of it is done again.
"""

from collections import defaultdict
from dataclasses import dataclass, field, replace
from datetime import datetime

from remit.control.session import Session, needs
from remit.model.access.actor import SCHEDULER, Scope
from remit.model.access.tokens import TokenKind
from remit.model.advice import THIS_TASK, Command, linked_step
from remit.model.delivery import DeliveryStatus
from remit.model.errors import BadInput, Refused
from remit.model.notices import AuditEntry, Halt
from remit.model.outcome import Outcome, Reason
from remit.model.proposal import Standing
from remit.model.run import Run, Trigger
from remit.model.task import State, Task
from remit.model.text.formats import format_rfc3339
from remit.operations.backups.later_revocations import CarriedOver, OldStore, carry_over, list_all_tasks, read_old_store
from remit.operations.backups.restored_secrets import carry_over_secrets
from remit.schedule.due import describe_slots, schedule_of
from remit.store import Store, Transaction
from remit.store.admin.old_store import read_old_postgres
from remit.store.collections.cluster_settings import ClusterSetting
from remit.store.errors import store_in_use_error
from remit.transitions.notices import close_proposals, dead_letter, dismiss_run_requests

_CHECK_BEFORE_RUNNING = linked_step("Check whether it did before you run it", Command("run", THIS_TASK))
_MAY_HAVE_RUN = (
    "The store was restored from a backup that was made while this run was live, so it may have done its work."
)
_MAY_HAVE_BEEN_SENT = (
    "The store was restored from a backup that was made while it was pending, so it may have been sent."
)
_HALT_REASON = (
    "it was restored from a backup and {}, so tasks that were paused, deleted or narrowed since would run as before"
)


@dataclass
class Reconciliation:
    """Counts of what was kept from happening again, or from becoming valid again, in a restored store.

    The fields' names are keys in `--json`.
    """

    slots: int = 0
    runs: int = 0
    deliveries: int = 0
    tokens: int = 0
    grants: int = 0
    knows_revocations: bool = False
    """The store that was replaced could be read, and had continued from the backup."""
    carried_over: CarriedOver = field(default_factory=CarriedOver)


@needs(Scope.ADMIN)
def require_reconcilable(session: Session) -> None:
    """Refuse unless the store is on PostgreSQL and no other Remit is connected to it."""
    if not session.store.is_shared:
        raise Refused(
            "This is for a PostgreSQL database that was restored. "
            + linked_step("On SQLite it is part of", Command("restore", "FILE")),
            code="not-shared",
        )
    require_no_other_nodes(session.store)


@needs(Scope.ADMIN)
def reconcile_postgres(session: Session, *, nothing_ran: bool = False, old_url: str | None = None) -> Reconciliation:
    """Reconcile a database that PostgreSQL's own tools have restored, so that it can be used again.

    `old_url` is the database that it replaces, if that still exists. With `nothing_ran` it is taken as it is.
    """
    require_reconcilable(session)
    if nothing_ran and old_url:
        raise BadInput("With --nothing-ran the old database has nothing to add. Name only one of them.")
    with session.begin_change() as tx:
        tx.cluster_settings.put(ClusterSetting.TABLES, tx.cluster_settings.get_table_oids())
        if nothing_ran:
            session.audit_change(tx, "database-copied")
            return Reconciliation()
        made_at, old = tx.metrics.get_latest_time() or tx.now, None
        if old_url:
            with read_old_postgres(old_url, tx) as old_tx:
                old = read_old_store(old_tx, tx, made_at)
        result = reconcile_store(tx, session.actor.name, made_at, old, "" if old else "the old database was not named")
        if old and old.is_later:
            result.carried_over.secrets = carry_over_secrets(tx, old, session.home, session.home)
        return result


def require_no_other_nodes(store: Store) -> None:
    """Refuse if another Remit, on any machine, is connected. The store must have been used by one thread only."""
    with store.read() as tx:
        if tx.cluster_settings.has_other_connections():
            raise store_in_use_error(store.location)


def reconcile_store(
    tx: Transaction, actor: str, made_at: datetime, old: OldStore | None, why_no_old: str, *, revive: bool = False
) -> Reconciliation:
    """End a restored store's live runs, skip its due slots, give up its pending messages and reapply revocations.

    No child task is fired and no message is sent. Remit is halted if the revocations are not known, or with `revive`.
    `why_no_old` says why the old store could not be read, if it could not.
    """
    result = Reconciliation(runs=_end_live_runs(tx, actor))
    people, tasks = [person.name for person in tx.owners.list_all()], list_all_tasks(tx)
    for task in (task for task in tasks if task.state is not State.DELETED):
        task, slots = _skip_due_slots(tx, task)
        result.slots += slots
        if task.check_at and task.check_at <= tx.now:
            task = replace(task, check_at=None).with_watchdog_reset(tx.now)
        tx.tasks.save([task])
    tx.polls.restart_all(tx.now)
    if old:
        result.carried_over = carry_over(tx, actor, old, revive=revive)
        result.grants = len(result.carried_over.revoked)
    for owner in people:
        close_proposals(tx, tx.proposals.list_open_for_owner(owner, tx.now), Standing.VOID, actor)
        result.deliveries += _dead_letter_pending(tx, owner)
    for worker in tx.workers.list_all():
        tx.workers.remove(worker.id)
    if tx.is_shared:
        from remit.store.admin.copy_rows import withdraw_undo_requests

        withdraw_undo_requests(tx)
    result.tokens = _revoke_tokens(tx, old.revoked_tokens if old else set())
    result.knows_revocations = bool(old and old.is_later)
    if old and old.halt:
        _halt_unless_halted(tx, actor, old.halt)
    elif tasks and (revive or not result.knows_revocations):
        why = "--revive was given" if revive else why_no_old or "the old store did not go on from that backup"
        _halt_unless_halted(tx, actor, Halt(actor, tx.now, _HALT_REASON.format(why)))
    tx.audit.add(
        [
            AuditEntry(owner, None, None, None, actor, "restored", tx.now, {"of": format_rfc3339(made_at)})
            for owner in people
        ]
    )
    return result


def _end_live_runs(tx: Transaction, actor: str) -> int:
    tx.attempts.end(
        [
            replace(attempt, ended_at=tx.now, status=Reason.RESTORED.status, reason=Reason.RESTORED)
            for attempt in tx.attempts.list_open()
        ]
    )
    live = tx.runs.list_live()
    for run in live:
        outcome = replace(
            run.so_far or Outcome(),
            reason=Reason.RESTORED,
            detail=_MAY_HAVE_RUN,
            advice=_CHECK_BEFORE_RUNNING,
            unreadable=(),
        )
        tx.runs.save([run.as_finished(outcome, tx.now)])
        dismiss_run_requests(tx, run, actor)
    return len(live)


def _skip_due_slots(tx: Transaction, task: Task) -> tuple[Task, int]:
    """Move a task past the slots that have fallen due since the backup, and return it with their count.

    One ambiguous run stands for them all. It is not a missed run, which `--missed` would start as if the slots were
    known not to have run.
    """
    try:
        if not task.next_run_at or task.next_run_at > tx.now or not (schedule := schedule_of(task.definition)):
            return task, 0
        span, upcoming = schedule.slots_between(task.next_run_at, tx.now), schedule.next_after(tx.now)
    except BadInput:
        return task, 0  # The scheduler cannot read it either, and sets it aside.
    slots = describe_slots(task, task.next_run_at, span.latest, span.count)
    detail = "The store was restored from a backup that was made before " + slots + ", so it may have run."
    run = Run.for_task(task, Trigger.SCHEDULE, SCHEDULER, span.latest, tx.now)
    outcome = Outcome(Reason.RESTORED, detail, advice=_CHECK_BEFORE_RUNNING)
    run = replace(run.as_finished(outcome, tx.now), missed_count=span.count)
    tx.runs.add(tx.runs.filter_unused_slots([run]))
    tx.spent_slots.add({(task.owner, task.id): [(task.next_run_at, span.latest)]}, tx.now)
    return task.with_next_slot(upcoming, tx.now), span.count


def _halt_unless_halted(tx: Transaction, actor: str, halt: Halt) -> None:
    if not tx.halts.get_current():
        tx.halts.add(halt)
        tx.audit.add(
            [AuditEntry(tx.owners.get_first().name, None, None, None, actor, "halted", tx.now, {"reason": halt.reason})]
        )


def _dead_letter_pending(tx: Transaction, owner: str) -> int:
    """Make dead letters of an owner's pending deliveries, and return their count."""
    pending, by_task = tx.outbox.list_newest(owner, None, DeliveryStatus.PENDING), defaultdict(list)
    for delivery in reversed(pending):
        by_task[delivery.task_id].append(delivery.as_dead(_MAY_HAVE_BEEN_SENT))
    for dead in by_task.values():
        dead_letter(tx, dead)
    return len(pending)


def _revoke_tokens(tx: Transaction, revoked_since: set[str]) -> int:
    """Revoke the bearer tokens that were revoked after the backup, and return their count.

    Every sign-in link and browser session is revoked too, since it may have been used or signed out.
    """
    live = [token for token in tx.tokens.list_for_owner(None) if token.status(tx.now) == "live"]
    tx.tokens.revoke(
        [token.id for token in live if token.kind is not TokenKind.BEARER or token.id in revoked_since], tx.now
    )
    return sum(token.kind is TokenKind.BEARER and token.id in revoked_since for token in live)
