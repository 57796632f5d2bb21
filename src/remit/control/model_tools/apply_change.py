"""Handles a change that a model requests: asks the person, leaves a proposal in their inbox, or makes the change."""

from dataclasses import dataclass, replace

from remit.control import lifecycle
from remit.control.model_tools.requested_change import RequestedChange
from remit.control.model_tools.results import Changed, ChangeOutcome, TaskSummary
from remit.control.proposals import text
from remit.control.session import Session, expect_revision
from remit.model.advice import Command, linked_step
from remit.model.errors import Refused
from remit.model.ids import new_id, shorten_id
from remit.model.notices import Notice, NoticeKind
from remit.model.proposal import (
    LIFETIME,
    MAX_OPEN_PER_OWNER,
    MAX_OPEN_PER_TASK,
    Action,
    ProposedChange,
    Standing,
    is_change_needed,
)
from remit.model.task import Task
from remit.model.text.formats import format_rfc3339
from remit.store import Transaction
from remit.transitions.notices import close_proposals


@dataclass(frozen=True)
class Question:
    """A request for a person to confirm a model's change.

    It stays with whoever asks it, so a yes can only be for the change that `message` describes.
    """

    tool: str
    change: RequestedChange
    message: str


def prepare_question(session: Session, tool: str, change: RequestedChange) -> Question | Changed:
    """Return the question to put to the person, or the tool's result if there is nothing to ask.

    There is nothing to ask if the task is as requested already, or the same update has been proposed.
    """
    with session.store.read() as tx:
        task = _find_current_task(session, tx, change)
        if not is_change_needed(change.action, task, change.definition, tx.now):
            return _report_unchanged(task, change)
        if change.action is Action.UPDATE:
            if duplicates := _list_duplicates(tx, change):
                return _report_proposed(task, duplicates[0])
            _require_below_limit(tx, task)
        if not session.may_read:  # the question goes to whoever holds the token
            return Question(tool, change, text.format_brief_question(change.action, task))
        return Question(tool, change, text.format_question(change.action, task, change.definition, tx.now))


def decline_change(session: Session, change: RequestedChange) -> Changed:
    """Return the tool's result for a change that the person did not confirm."""
    with session.store.read() as tx:
        task = session.find_task(tx, change.task_id).as_of(tx.now)
    return _make_result("declined", f"There was no yes, so {task.name} was left as it is.", task)


def apply_or_propose(session: Session, change: RequestedChange, confirmed_by: str | None) -> Changed:
    """Make a change that a person has confirmed, or store it as a proposal if nobody has.

    An update always becomes a proposal, since it needs a review.
    """
    with session.begin_change() as tx:
        task = _find_current_task(session, tx, change)
        if not is_change_needed(change.action, task, change.definition, tx.now):
            return _report_unchanged(task, change)
        duplicates, detail = _list_duplicates(tx, change), {"confirmed_by": confirmed_by} if confirmed_by else {}
        if change.action is Action.UPDATE or not confirmed_by:
            return _report_proposed(
                task, duplicates[0] if duplicates else _store_proposal(session, tx, task, change, detail)
            )
        close_proposals(tx, duplicates, Standing.ALLOWED, confirmed_by)
        task = lifecycle.apply_proposed_action(session, tx, session.find_task(tx, task.id), change.action, **detail)
        return _make_result("applied", f"{task.name} is now {task.state}.", task)


def _find_current_task(session: Session, tx: Transaction, change: RequestedChange) -> Task:
    """Return the task as it is now, or raise Refused if it is not at the revision that the model saw."""
    task = session.find_task(tx, change.task_id)
    expect_revision(task, change.revision)
    return task.as_of(tx.now)


def _list_duplicates(tx: Transaction, change: RequestedChange) -> list[ProposedChange]:
    """List the open proposals that ask for this same change."""
    return [
        proposal
        for proposal in _list_open_proposals(tx, change.task_id)
        if (proposal.action, proposal.definition) == (change.action, change.definition)
    ]


def _list_open_proposals(tx: Transaction, task_id: str) -> list[ProposedChange]:
    return [
        proposal
        for proposal in tx.proposals.list_open_for_task(task_id)
        if proposal.get_status(tx.now) is Standing.OPEN and proposal.action is not Action.CONFINE
    ]


def _require_below_limit(tx: Transaction, task: Task) -> None:
    """Raise Refused if the task or its owner has as many open proposals as are allowed."""
    if (
        len(_list_open_proposals(tx, task.id)) >= MAX_OPEN_PER_TASK
        or tx.proposals.count_open(task.owner, tx.now) >= MAX_OPEN_PER_OWNER
    ):
        limit = f"At most {MAX_OPEN_PER_TASK} proposals can wait for a task, and {MAX_OPEN_PER_OWNER} in all. "
        advice = linked_step("A person must allow or reject some first", Command("inbox"))
        raise Refused(limit + advice, code="too-many-proposals")


def _store_proposal(
    session: Session, tx: Transaction, task: Task, change: RequestedChange, detail: dict[str, str]
) -> ProposedChange:
    """Store a proposal, with a notice of the same id in the owner's inbox."""
    _require_below_limit(tx, task)
    about = (task.id, task.name, change.revision, change.action, change.definition)
    proposal = ProposedChange(new_id(), *about, Standing.OPEN, session.actor.name, tx.now, tx.now + LIFETIME)
    tx.proposals.add(proposal)
    notice = Notice.for_task(task, NoticeKind.PROPOSAL, text.format_notice(proposal, task, tx.now), tx.now)
    tx.inbox.add([replace(notice, id=proposal.id)])
    session.audit_task_change(tx, task, "proposed", proposal=proposal.id, to=change.action, **detail)
    return proposal


def _report_proposed(task: Task, proposal: ProposedChange) -> Changed:
    advice = linked_step("A proposal waits in the inbox for a person", Command("allow", shorten_id(proposal.id)))
    message = "Nothing has changed yet. " + advice
    return _make_result(
        "proposed", message, task, proposal_id=proposal.id, expires_at=format_rfc3339(proposal.expires_at)
    )


def _report_unchanged(task: Task, change: RequestedChange) -> Changed:
    return _make_result("unchanged", f"{task.name} is {'so' if change.definition else task.state} already.", task)


def _make_result(outcome: ChangeOutcome, message: str, task: Task, **proposal: str) -> Changed:
    return Changed(outcome=outcome, message=message, task=TaskSummary.of(task), **proposal)
