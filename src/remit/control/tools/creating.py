"""The tool that makes a draft."""

from remit.control import propose
from remit.control.session import Session, needs
from remit.control.storing import carry_out
from remit.control.tools.arguments import CreateTask
from remit.control.tools.results import Changed, TaskSummary
from remit.model.actor import Scope
from remit.model.errors import Refused
from remit.model.task import State, Task

_PERMISSIONS = {"hosts": "network"} | {key: key for key in ("read", "write", "sockets", "listen", "processes")}
"""The arguments that request a permission, each with its key in a manifest."""


@needs(Scope.WRITE)
def create(session: Session, given: CreateTask) -> Changed:
    keys = given.model_dump(exclude_none=True, exclude={"name", *_PERMISSIONS})
    requested = {key: getattr(given, argument) for argument, key in _PERMISSIONS.items()}
    # Many models send an empty text or list for what they mean to leave out.
    keys["permissions"] = {key: value for key, value in requested.items() if value}
    wanted = propose.from_keys(session, given.name.strip(), {key: value for key, value in keys.items() if value})
    with session.changing() as tx:
        if not (task := tx.tasks.by_names(session.actor.owner, [wanted.name]).get(wanted.name)):
            task = carry_out(session, tx, [wanted])[0].task
            return Changed(outcome="created", message=_standing(task), task=TaskSummary.of(task))
    # Only its own work counts as a repeat, or a model could test guesses at what another task runs.
    if (task.revision.text, task.revision.author) != (wanted.text, session.actor.name):
        raise Refused(f"There is already a task named {task.name}. Choose another name.", code="name-taken")
    return Changed(outcome="unchanged", message=_standing(task), task=TaskSummary.of(task.as_of(tx.now)))


def _standing(task: Task) -> str:
    if task.state is not State.DRAFT:
        return f"{task.name} was made earlier, and a person has reviewed it since."
    return f"{task.name} is a draft, and does not run until a person has reviewed it: {task.approve_command}"
