"""From a call that would change a task to exactly what it asks for. Nothing is changed here."""

from dataclasses import dataclass, replace

from remit.control.approval import amend
from remit.control.model_tools.arguments import ChangeTask, UpdateTask
from remit.control.session import Session, needs
from remit.control.tasks import propose
from remit.model.advice import Command, linked_step
from remit.model.definition import AgentWork, Definition
from remit.model.errors import BadInput
from remit.model.proposal import Action

_UPDATABLE = {"prompt", "description", "schedule", "timezone"}


@dataclass(frozen=True)
class RequestedChange:
    action: Action
    task_id: str
    revision: int
    definition: str | None = None
    """What an update would make it."""


@needs(Action.PAUSE.scope)
def pause(_: Session, given: ChangeTask) -> RequestedChange:
    return RequestedChange(Action.PAUSE, given.schedule_id, given.expected_revision)


@needs(Action.RESUME.scope)
def resume(_: Session, given: ChangeTask) -> RequestedChange:
    return RequestedChange(Action.RESUME, given.schedule_id, given.expected_revision)


@needs(Action.CANCEL.scope)
def cancel(_: Session, given: ChangeTask) -> RequestedChange:
    return RequestedChange(Action.CANCEL, given.schedule_id, given.expected_revision)


@needs(Action.UPDATE.scope)
def update(session: Session, given: UpdateTask) -> RequestedChange:
    if not (changes := given.model_dump(include=_UPDATABLE, exclude_none=True)):
        raise BadInput("Give at least one of prompt, description, schedule and timezone.")
    with session.store.read() as tx:
        task = session.find_to_change(tx, given.schedule_id, given.expected_revision)
    old = task.definition
    if "prompt" in changes and not old.is_agent:
        raise BadInput(
            linked_step(
                f"{task.name} has no prompt, and only a person can change its command", Command("edit", task.name)
            )
        )
    new = Definition.from_text(propose.from_keys(session, task.name, old.to_json() | changes, old).text)
    # Only these are taken over: reading the rest afresh would follow a link that has since been made.
    work = old.work
    if isinstance(work, AgentWork) and isinstance(new.work, AgentWork):
        work = replace(work, prompt=new.work.prompt)
    text = replace(old, work=work, description=new.description, schedule=new.schedule, timezone=new.timezone).to_text()
    amend.require_a_future(task, amend.next_revision(task, text, session.actor.name, tx.now), tx.now)
    return RequestedChange(Action.UPDATE, task.id, task.revision.number, text)
