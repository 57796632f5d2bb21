"""Use cases for a run that waits for a person: allowing or rejecting it or its actions, or answering its question."""

from remit.control.session import Session, needs
from remit.model.access.actor import Scope
from remit.model.advice import Command, linked_step, next_step
from remit.model.errors import BadInput, NotFound, Refused
from remit.model.ids import shorten_id
from remit.model.limits import QUESTION_CHARS
from remit.model.notices import CONFIRMATION, NoticeKind
from remit.model.outcome import Outcome, Reason
from remit.model.rules.gate import gate_waiting_run
from remit.model.run import Run
from remit.model.task import Task
from remit.model.text.storable import make_storable
from remit.store import Transaction
from remit.transitions.finish_runs import apply_consequences
from remit.transitions.github_actions import enqueue_actions
from remit.transitions.notices import dismiss_run_requests


def is_proposal_id(session: Session, prefix: str) -> bool:
    """Whether the start of an id is a proposal's and not a run's, for a command that takes either.

    A task's name stands for its run, unless none waits and permissions have been learned for it. Raises BadInput if
    both a run and a proposal match.
    """
    owner, start = session.actor.owner, prefix.lower()
    with session.store.read() as tx:
        if task := tx.tasks.get_by_names(owner, [make_storable(prefix)]).get(prefix):
            is_run_waiting = any(run.awaits_approval for run in tx.runs.list_live_for_task(task.id))
            is_run_waiting = is_run_waiting or bool(_list_unconfirmed(session, tx, task))
            return not is_run_waiting and tx.proposals.find_open_learned(task.id) is not None
        if not (start.isascii() and start.isalnum() and tx.proposals.list_by_prefix(owner, start, 1)):
            return False
        if tx.runs.list_by_prefix(owner, start, 1):
            raise BadInput(f"Both a run and a proposal start with {prefix!r}. Give more of its id.")
        return True


@needs(Scope.APPROVE)
def allow(session: Session, prefix: str) -> Run:
    """Let a run that waits for approval start, or send what a finished run has asked for on GitHub."""
    with session.begin_change() as tx:
        if unconfirmed := _find_unconfirmed(session, tx, prefix):
            return _decide_actions(session, tx, unconfirmed, is_confirmed=True)
        run, task = _find_awaiting_approval(session, tx, prefix)
        if not run.outcome:
            run = run.as_allowed(session.actor.name, tx.now + task.definition.grace_off_schedule, tx.now)
            _save_decision(session, tx, run, task, "allowed")
    return _refuse_if_too_late(session, run, None)


@needs(Scope.APPROVE)
def reject(session: Session, prefix: str) -> Run:
    """End a run that waits for approval, without starting it, or drop what a finished run has asked for on GitHub."""
    with session.begin_change() as tx:
        if unconfirmed := _find_unconfirmed(session, tx, prefix):
            return _decide_actions(session, tx, unconfirmed, is_confirmed=False)
        run, task = _find_awaiting_approval(session, tx, prefix)
        if not run.outcome:
            rejected = Outcome(Reason.REJECTED, f"{session.actor.name} rejected it.")
            run = run.with_event("rejected", tx.now, session.actor.name).as_finished(rejected, tx.now)
            _save_decision(session, tx, run, task, "rejected")
    return _refuse_if_too_late(session, run, Reason.REJECTED)


@needs(Scope.APPROVE)
def answer(session: Session, prefix: str, text: str) -> Run:
    """Give a running agent the answer to its question."""
    if not text.strip() or len(text) > QUESTION_CHARS:
        raise BadInput(f"An answer is 1 to {QUESTION_CHARS:,} characters.")
    with session.begin_change() as tx:
        run = _find_waiting_run(session, tx, prefix, question=True)
        if not run.awaits_answer or run.cancellation:
            message = f"Run {shorten_id(run.id)} is {run.status}, and has no open question."
            if run.awaits_approval:
                message += " " + linked_step("It waits for approval", Command("allow", shorten_id(run.id)))
            raise Refused(message, code="not-waiting")
        if session.is_abandoned(tx, run) or (run.start_by and run.start_by <= tx.now):
            raise Refused(f"Run {shorten_id(run.id)} is no longer there to hear an answer.", code="not-waiting")
        run = run.as_answered(make_storable(text), session.actor.name, tx.now)
        _save_decision(session, tx, run, session.find_task(tx, run.task_id), "answered")
        return run


def _find_unconfirmed(session: Session, tx: Transaction, prefix: str) -> Run | None:
    """Find the finished run that `prefix` names, if its actions on GitHub wait to be confirmed."""
    run = _find_waiting_run(session, tx, prefix, question=False)
    if not (notice := tx.inbox.find_confirmation(run)) or notice.dismissed_at:
        return None
    # A late or second yes to the run's start must not also be a yes to text that its sender has not seen.
    if run.extras.count("allowed") and not notice.id.startswith(prefix.lower()):
        look = next_step("To see that", Command("receipt", shorten_id(run.id)))
        message = f"Run {shorten_id(run.id)} has been allowed, and now asks for something on GitHub. "
        raise Refused(message + look, code="not-waiting")
    return run


def _list_unconfirmed(session: Session, tx: Transaction, task: Task) -> list[Run]:
    notices = tx.inbox.list_open_of_kinds(session.actor.owner, [NoticeKind.APPROVAL], None)
    ids = [each.run_id or "" for each in notices if (each.task_id, each.subject) == (task.id, CONFIRMATION)]
    return list(tx.runs.get_by_ids(ids).values())


def _decide_actions(session: Session, tx: Transaction, run: Run, *, is_confirmed: bool) -> Run:
    if is_confirmed:
        enqueue_actions(tx, run, is_confirmed=True)
    tx.inbox.dismiss_requests(run.id, tx.now, session.actor.name)
    action = "confirmed" if is_confirmed else "rejected"
    session.audit_task_change(tx, session.find_task(tx, run.task_id), action, run=run.id)
    return run


def _find_awaiting_approval(session: Session, tx: Transaction, prefix: str) -> tuple[Run, Task]:
    """Find a run that waits for approval, with its task.

    If its time ran out while no scheduler was there to notice, it is finished here and returned with its outcome.
    """
    run = _find_waiting_run(session, tx, prefix, question=False)
    if not run.awaits_approval:
        message = f"Run {shorten_id(run.id)} is not waiting for approval: it is " + _describe_status(session, run)
        if run.awaits_answer:
            message += " " + linked_step("It has a question", Command("answer", shorten_id(run.id), options="'TEXT'"))
        raise Refused(message, code="not-waiting")
    task = session.find_task(tx, run.task_id)
    if (run := gate_waiting_run(run, task, tx.now)).outcome:
        tx.runs.save([run])
        apply_consequences(tx, [run], {task.id: task})
    return run, task


def _find_waiting_run(session: Session, tx: Transaction, prefix: str, *, question: bool) -> Run:
    """Find a run by the start of its id or its notice's id, or by its task's name if only one run is waiting."""
    if task := tx.tasks.get_by_names(session.actor.owner, [make_storable(prefix)]).get(prefix):
        waiting = [
            run
            for run in tx.runs.list_live_for_task(task.id)
            if (run.awaits_answer if question else run.awaits_approval)
        ]
        waiting += [] if question else _list_unconfirmed(session, tx, task)
        if waiting[1:]:
            ids = ", ".join(shorten_id(run.id) for run in waiting)
            raise BadInput(f"{len(waiting)} runs of {task.name} are waiting. Name one: {ids}")
        if waiting:
            return waiting[0]
    try:
        return session.find_run(tx, prefix)
    except NotFound:
        notices = tx.inbox.list_newest(session.actor.owner, 2, prefix=prefix.lower()) if prefix.isalnum() else []
        if len(notices) != 1 or not notices[0].run_id:
            raise
        return session.find_run(tx, notices[0].run_id)


def _save_decision(session: Session, tx: Transaction, run: Run, task: Task, action: str) -> None:
    tx.runs.save([run])
    dismiss_run_requests(tx, run, session.actor.name)
    session.audit_task_change(tx, task, action, run=run.id)


def _refuse_if_too_late(session: Session, run: Run, wanted: Reason | None) -> Run:
    """Return the run, or refuse if it has ended for any reason but the one that was `wanted`."""
    if run.outcome and run.outcome.reason is not wanted:
        raise Refused(
            f"It is too late: run {shorten_id(run.id)} is " + _describe_status(session, run), code="not-waiting"
        )
    return run


def _describe_status(session: Session, run: Run) -> str:
    return f"{run.status}. " + run.message if run.message and session.may_read else f"{run.status}."
