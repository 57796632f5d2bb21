"""What becomes of a wish: a question for the person, a proposal in their inbox, or the change itself."""

from dataclasses import dataclass, replace

from remit.control import lifecycle
from remit.control.model_tools.requested_change import RequestedChange
from remit.control.model_tools.results import Changed, Ending, TaskSummary
from remit.control.proposals import text
from remit.control.session import Session, expect_revision
from remit.model.advice import Command, linked_step
from remit.model.errors import Refused
from remit.model.ids import new_id, short
from remit.model.notices import Notice, NoticeKind
from remit.model.proposal import (
    LIFETIME,
    OPEN_FOR_A_TASK,
    OPEN_FOR_AN_OWNER,
    Action,
    ProposedChange,
    Standing,
    is_needed,
)
from remit.model.task import Task
from remit.model.text.formats import rfc3339
from remit.store import Transaction
from remit.transitions.notices import close_proposals


@dataclass(frozen=True)
class Question:
    """It stays with whoever asks it, so a yes can only be for the change that `message` describes."""

    tool: str
    wish: RequestedChange
    message: str


def ask(session: Session, tool: str, wish: RequestedChange) -> Question | Changed:
    with session.store.read() as tx:
        task = _current(session, tx, wish)
        if not is_needed(wish.action, task, wish.definition, tx.now):
            return _unchanged(task, wish)
        if wish.action is Action.UPDATE:
            if same := _proposed_before(tx, wish):
                return _proposed(task, same[0])
            _require_room(tx, task)
        if not session.may_read:  # the question goes to whoever holds the token
            return Question(tool, wish, text.brief_question(wish.action, task))
        return Question(tool, wish, text.question(wish.action, task, wish.definition, tx.now))


def decline(session: Session, wish: RequestedChange) -> Changed:
    with session.store.read() as tx:
        task = session.find(tx, wish.task_id).as_of(tx.now)
    return _result("declined", f"There was no yes, so {task.name} was left as it is.", task)


def carry_on(session: Session, wish: RequestedChange, confirmed_by: str | None) -> Changed:
    """With nobody's yes it becomes a proposal. So does an update, which always needs a review."""
    with session.changing() as tx:
        task = _current(session, tx, wish)
        if not is_needed(wish.action, task, wish.definition, tx.now):
            return _unchanged(task, wish)
        same, detail = _proposed_before(tx, wish), {"confirmed_by": confirmed_by} if confirmed_by else {}
        if wish.action is Action.UPDATE or not confirmed_by:
            return _proposed(task, same[0] if same else _propose(session, tx, task, wish, detail))
        close_proposals(tx, same, Standing.ALLOWED, confirmed_by)
        task = lifecycle.carry_out(session, tx, session.find(tx, task.id), wish.action, **detail)
        return _result("applied", f"{task.name} is now {task.state}.", task)


def _current(session: Session, tx: Transaction, wish: RequestedChange) -> Task:
    task = session.find(tx, wish.task_id)
    expect_revision(task, wish.revision)
    return task.as_of(tx.now)


def _proposed_before(tx: Transaction, wish: RequestedChange) -> list[ProposedChange]:
    return [
        each for each in _open(tx, wish.task_id) if (each.action, each.definition) == (wish.action, wish.definition)
    ]


def _open(tx: Transaction, task_id: str) -> list[ProposedChange]:
    return [each for each in tx.proposals.list_open_for_task(task_id) if each.standing(tx.now) is Standing.OPEN]


def _require_room(tx: Transaction, task: Task) -> None:
    if len(_open(tx, task.id)) >= OPEN_FOR_A_TASK or tx.proposals.count_open(task.owner, tx.now) >= OPEN_FOR_AN_OWNER:
        raise Refused(
            (
                f"At most {OPEN_FOR_A_TASK} proposals can wait for a task, and {OPEN_FOR_AN_OWNER} in all. "
                + linked_step("A person must allow or reject some first", Command("inbox"))
            ),
            code="too-many-proposals",
        )


def _propose(
    session: Session, tx: Transaction, task: Task, wish: RequestedChange, detail: dict[str, str]
) -> ProposedChange:
    _require_room(tx, task)
    about = (task.id, task.name, wish.revision, wish.action, wish.definition)
    proposal = ProposedChange(new_id(), *about, Standing.OPEN, session.actor.name, tx.now, tx.now + LIFETIME)
    tx.proposals.add(proposal)
    notice = Notice.of(task, NoticeKind.PROPOSAL, text.notice(proposal, task, tx.now), tx.now)
    tx.inbox.add([replace(notice, id=proposal.id)])
    session.record(tx, task, "proposed", proposal=proposal.id, to=wish.action, **detail)
    return proposal


def _proposed(task: Task, proposal: ProposedChange) -> Changed:
    message = "Nothing has changed yet. " + linked_step(
        "A proposal waits in the inbox for a person", Command("allow", short(proposal.id))
    )
    return _result("proposed", message, task, proposal_id=proposal.id, expires_at=rfc3339(proposal.expires_at))


def _unchanged(task: Task, wish: RequestedChange) -> Changed:
    return _result("unchanged", f"{task.name} is {'so' if wish.definition else task.state} already.", task)


def _result(outcome: Ending, message: str, task: Task, **proposal: str) -> Changed:
    return Changed(outcome=outcome, message=message, task=TaskSummary.of(task), **proposal)
