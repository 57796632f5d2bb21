"""The handlers of the tools that change a task. Each only works out what the call asks for, and stores nothing.

`apply_change` then asks the person, or makes a proposal.
"""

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
    """A change that a model asks for, to one revision of a task."""

    action: Action
    task_id: str
    revision: int
    definition: str | None = None
    """The new definition as it would be stored, for an update."""


@needs(Action.PAUSE.scope)
def request_pause(_: Session, arguments: ChangeTask) -> RequestedChange:
    return RequestedChange(Action.PAUSE, arguments.schedule_id, arguments.expected_revision)


@needs(Action.RESUME.scope)
def request_resume(_: Session, arguments: ChangeTask) -> RequestedChange:
    return RequestedChange(Action.RESUME, arguments.schedule_id, arguments.expected_revision)


@needs(Action.CANCEL.scope)
def request_cancel(_: Session, arguments: ChangeTask) -> RequestedChange:
    return RequestedChange(Action.CANCEL, arguments.schedule_id, arguments.expected_revision)


@needs(Action.UPDATE.scope)
def request_update(session: Session, arguments: UpdateTask) -> RequestedChange:
    """Work out the definition that a new prompt, description, schedule or time zone would give the task."""
    if not (changes := arguments.model_dump(include=_UPDATABLE, exclude_none=True)):
        raise BadInput("Give at least one of prompt, description, schedule and timezone.")
    with session.store.read() as tx:
        task = session.find_task_to_change(tx, arguments.schedule_id, arguments.expected_revision)
    old = task.definition
    if "prompt" in changes and not old.is_agent:
        problem = f"{task.name} has no prompt, and only a person can change its command"
        raise BadInput(linked_step(problem, Command("edit", task.name)))
    proposal = propose.build_proposal(session, task.name, old.to_json() | changes, old, is_edit=True)
    new = Definition.from_text(proposal.text)
    # Take over only the updatable keys: resolving the paths afresh would follow a link that has since been made.
    work = old.work
    if isinstance(work, AgentWork) and isinstance(new.work, AgentWork):
        work = replace(work, prompt=new.work.prompt)
    retimed = replace(old, schedule=new.schedule, schedule_phrase=new.schedule_phrase, timezone=new.timezone)
    text = replace(retimed, work=work, description=new.description).to_text()
    amend.require_future_schedule(task, amend.make_next_revision(task, text, session.actor.name, tx.now), tx.now)
    return RequestedChange(Action.UPDATE, task.id, task.revision.number, text)
