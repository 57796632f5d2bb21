"""A change to a task that a model has asked for or Remit has learned, and that waits for a person."""

from datetime import datetime, timedelta
from enum import StrEnum

from remit.model.access.actor import Scope
from remit.model.errors import Refused
from remit.model.fast_dataclass import frozen
from remit.model.task import State, Task

LIFETIME = timedelta(hours=24)
LEARNED_LIFETIME = timedelta(days=30)
MAX_OPEN_PER_TASK = 5
MAX_OPEN_PER_OWNER = 50


# What a proposal asks to have done to its task. A docstring would show in the API.
class Action(StrEnum):
    UPDATE = "update"
    PAUSE = "pause"
    RESUME = "resume"
    CANCEL = "cancel"
    CONFINE = "confine"
    """Give it the permissions that were learned from a run. No model can ask for this."""

    @property
    def scope(self) -> Scope:
        return Scope.CANCEL if self is Action.CANCEL else Scope.WRITE


# The status of a proposal. The API shows this name, and would show a docstring.
class Standing(StrEnum):
    OPEN = "open"
    ALLOWED = "allowed"
    REJECTED = "rejected"
    EXPIRED = "expired"
    VOID = "void"
    """Its task has another revision, or has been deleted."""


@frozen
class ProposedChange:
    """A stored proposal: a change to a task that waits for a person. Its notice in the inbox has the same id."""

    id: str
    task_id: str
    task: str
    revision: int
    action: Action
    definition: str | None
    """The new definition's stored text, if the action is to update or to confine."""
    status: Standing
    proposer: str
    created_at: datetime
    expires_at: datetime
    decided_by: str | None = None
    decided_at: datetime | None = None
    run_id: str | None = None
    """The run that its permissions were learned from."""
    notes: tuple[str, ...] = ()
    """What to weigh before allowing learned permissions, such as credentials among the paths."""

    def get_status(self, now: datetime) -> Standing:
        """Return the proposal's status at this time, whether or not a scheduler has yet recorded its expiry."""
        return Standing.EXPIRED if self.status is Standing.OPEN and self.expires_at <= now else self.status


def is_change_needed(action: Action, task: Task, definition: str | None, now: datetime) -> bool:
    """Whether the action would change the task. Raises Refused if no model may ask for it in the task's state."""
    target_states = {Action.PAUSE: State.PAUSED, Action.RESUME: State.ENABLED, Action.CANCEL: State.DELETED}
    if task.state is target_states.get(action):
        return False
    if task.state is State.DELETED:
        raise Refused(f"{task.name} has been deleted.", code="deleted")
    # Otherwise a pause and a resume would lead out of needs_attention.
    if action is Action.PAUSE and task.state is not State.ENABLED:
        raise Refused(f"{task.name} is {task.state}, and only an enabled task can be paused.", code="wrong-state")
    if action is Action.RESUME:
        task.require_grant(now)
        if task.state is not State.PAUSED:
            raise Refused(f"{task.name} is {task.state}, and only a paused task can be resumed.", code="wrong-state")
    return definition != task.revision.text
