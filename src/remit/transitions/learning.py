"""Records what comes of a run that was watched in order to learn its permissions: a proposal, or why there is none."""

from dataclasses import replace

from remit.model.access.actor import SCHEDULER
from remit.model.access.permissions import CONFINED_LIMITS, Permissions
from remit.model.advice import Command, next_step
from remit.model.definition import Definition
from remit.model.ids import new_id
from remit.model.messages.learning import explain_no_proposal, write_proposal_notice
from remit.model.notices import AuditEntry, Notice, NoticeKind
from remit.model.outcome import Outcome, Status
from remit.model.proposal import LEARNED_LIFETIME, Action, ProposedChange, Standing
from remit.model.run import Run, Trigger
from remit.model.task import State, Task
from remit.model.text.storable import make_storable
from remit.store import Transaction
from remit.transitions.notices import close_proposals


def conclude_learning(tx: Transaction, run: Run, outcome: Outcome) -> None:
    """Propose what a run's watched attempt has shown that its task needs, and stop watching the task.

    An attempt that was cancelled, or whose precheck found nothing to do, has shown nothing, so the next is watched.
    One that failed ends the watching, since that may have been the cause.
    """
    task, learned = tx.tasks.get_by_ids([run.task_id])[run.task_id], outcome.learned
    is_asked_for = run.trigger is Trigger.LEARN or task.learns_next
    if not is_asked_for or task.state is State.DELETED or task.revision.number != run.revision:
        return
    if learned and learned.permissions and not learned.obstacle and outcome.status is Status.SUCCEEDED:
        _store_proposal(tx, run, task, learned.permissions, learned.notes)
    elif run.trigger is Trigger.LEARN:
        return  # whoever asked for it has its receipt before them
    elif learned and learned.obstacle:
        _notify(tx, run, task, explain_no_proposal(task.name, outcome))
    elif outcome.status is Status.SUCCEEDED or outcome.status.is_failure:
        again = next_step("To watch its next run", Command("learn", task.name, "--next"))
        _notify(tx, run, task, f"{explain_no_proposal(task.name, outcome)} It is no longer watched. " + again)
    else:
        return
    if task.learns_next:
        tx.tasks.save([replace(task, learns_next=False)])


def _confine_definition(definition: Definition, learned: Permissions, granted: Permissions) -> Definition:
    """Return the definition that a manifest would give with the learned permissions and the granted secrets."""
    permissions = replace(learned, secrets=granted.secrets, pull_request=definition.permissions.pull_request)
    own_limits = {name: value for name, value in vars(definition.limits).items() if value}
    limits = replace(CONFINED_LIMITS, **own_limits) if definition.permissions.unconfined else definition.limits
    return replace(definition, permissions=permissions, limits=limits)


def _store_proposal(tx: Transaction, run: Run, task: Task, learned: Permissions, notes: tuple[str, ...]) -> None:
    """Store a proposal in place of any that was learned before, with a notice of the same id."""
    assert run.grant_id
    granted = tx.grants.get_by_ids([run.grant_id])[run.grant_id].authority.permissions
    definition = _confine_definition(task.definition, learned, granted)
    if earlier := tx.proposals.find_open_learned(task.id):
        close_proposals(tx, [earlier], Standing.VOID, SCHEDULER)
    if definition == task.definition:
        return
    proposal = ProposedChange(
        id=new_id(),
        task_id=task.id,
        task=task.name,
        revision=run.revision,
        action=Action.CONFINE,
        definition=make_storable(definition.to_text()),
        status=Standing.OPEN,
        proposer=SCHEDULER,
        created_at=tx.now,
        expires_at=tx.now + LEARNED_LIFETIME,
        run_id=run.id,
        notes=tuple(map(make_storable, notes)),
    )
    tx.proposals.add(proposal)
    message = write_proposal_notice(proposal, definition.permissions)
    tx.inbox.add([replace(Notice.for_task(task, NoticeKind.PROPOSAL, message, tx.now), id=proposal.id)])
    detail = {"proposal": proposal.id, "to": proposal.action, "run": run.id}
    tx.audit.add([AuditEntry.for_task(task, SCHEDULER, "proposed", tx.now, **detail)])


def _notify(tx: Transaction, run: Run, task: Task, message: str) -> None:
    tx.inbox.add([Notice.for_task(task, NoticeKind.LEARNING, message, tx.now, run.id)])
