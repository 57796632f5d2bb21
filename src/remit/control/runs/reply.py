"""Use cases for replying to an agent's finished run."""

from dataclasses import replace

from remit import vault
from remit.control.halt import refuse_if_halted
from remit.control.session import Session, needs
from remit.model.access.actor import Scope
from remit.model.errors import BadInput, NotFound, Refused
from remit.model.limits import PROMPT_CHARS
from remit.model.run import Run
from remit.model.text.storable import make_storable
from remit.store import Transaction
from remit.transitions.create_runs import gate_new_runs, record_fired_runs
from remit.transitions.pin_to_worker import choose_worker_for_manual_run
from remit.transitions.replies import check_can_reply, make_reply


@needs(Scope.APPROVE)
def reply_to_run(session: Session, prefix: str, text: str, *, reserved_for: str | None = None) -> Run:
    """Make a run that continues an agent's finished run with the owner's words, and return it.

    `prefix` is the start of the run's id, or a task's name. `reserved_for` is the worker that should take the reply.
    """
    text = make_storable(text).replace("\r\n", "\n").lstrip("\ufeff").strip()
    if not 0 < len(text) <= PROMPT_CHARS:
        raise BadInput(f"A reply is 1 to {PROMPT_CHARS:,} characters.")
    with session.begin_change() as tx:
        earlier = _find_run(session, tx, prefix)
        task = session.find_task(tx, earlier.task_id)
        mask = vault.make_mask(session.home, tx.secrets.get_for_owner(task.owner))
        run = make_reply(tx, earlier, task, mask(text), session.actor.name)
        task.require_grant(tx.now)
        refuse_if_halted(session, tx)
        run = replace(run, reserved_for=reserved_for and choose_worker_for_manual_run(tx, task, reserved_for))
        [run] = gate_new_runs(tx, [run], {task.id: task})
        record_fired_runs(tx, [run], {task.id: task})
        session.audit_task_change(tx, task, "replied", run=run.id)
        return run


@needs(Scope.READ)
def can_reply(session: Session, run: Run) -> bool:
    """Whether the actor could reply to the run, for a surface to offer that."""
    if not session.actor.has_scope(Scope.APPROVE):
        return False
    with session.store.read() as tx:
        try:
            check_can_reply(tx, run, session.find_task(tx, run.task_id))
        except Refused:
            return False
    return True


def _find_run(session: Session, tx: Transaction, prefix: str) -> Run:
    """Find the run to reply to. A task's name stands for its live run, or else for the latest that did its work."""
    try:
        run = session.find_run(tx, prefix)
    except NotFound as error:
        if not prefix.strip("0123456789abcdef"):
            error.message += " Retention removes old runs, and a reply cannot continue one that has gone."
        raise
    if prefix == run.task and run.outcome and not run.outcome.usage.tokens:
        return next(iter(tx.runs.list_recent_executed(run.task_id, 1)), run)
    return run
