"""The tool that makes a draft."""

from zoneinfo import ZoneInfo

from remit.control import halt
from remit.control.model_tools.arguments import REQUESTABLE_KINDS, CreateTask, ListRuns, ListTasks, PreviewSchedule
from remit.control.model_tools.results import Changed, Runs, RunSummary, Tasks, TaskSummary, Times
from remit.control.queries import paging
from remit.control.session import Session, needs
from remit.control.tasks import drafting, propose
from remit.control.tasks.plan import carry_out
from remit.model.access.actor import Scope
from remit.model.advice import linked_step
from remit.model.errors import Refused
from remit.model.task import State, Task
from remit.model.text.formats import rfc3339


@needs(Scope.WRITE)
def create(session: Session, given: CreateTask) -> Changed:
    keys = given.model_dump(exclude_none=True, exclude={"name", *(kind.argument for kind in REQUESTABLE_KINDS)})
    requested = {kind.key: getattr(given, kind.argument) for kind in REQUESTABLE_KINDS}
    # Many models send an empty text or list for what they mean to leave out.
    keys["permissions"] = {key: value for key, value in requested.items() if value}
    wanted = propose.from_keys(session, given.name.strip(), {key: value for key, value in keys.items() if value})
    with session.changing() as tx:
        if not (task := tx.tasks.get_by_names(session.actor.owner, [wanted.name]).get(wanted.name)):
            task = carry_out(session, tx, [wanted])[0].task
            return Changed(outcome="created", message=_standing(task), task=TaskSummary.of(task))
    # Only its own work counts as a repeat, or a model could test guesses at what another task runs.
    if (task.revision.text, task.revision.author) != (wanted.text, session.actor.name):
        raise Refused(f"There is already a task named {task.name}. Choose another name.", code="name-taken")
    return Changed(outcome="unchanged", message=_standing(task), task=TaskSummary.of(task.as_of(tx.now)))


def _standing(task: Task) -> str:
    if task.state is not State.DRAFT:
        return f"{task.name} was made earlier, and a person has reviewed it since."
    return linked_step(f"{task.name} is a draft, and does not run until a person has reviewed it", task.approve_command)


@needs(Scope.READ)
def tasks(session: Session, given: ListTasks) -> Tasks:
    # There is no search: it looks inside definitions, so a model could spell out a command by probing.
    page = paging.tasks(session, paging.Window(given.cursor, given.limit), State(given.state) if given.state else None)
    listed = [TaskSummary.of(each.task) for each in page.items]
    return Tasks(tasks=listed, next_cursor=page.cursor, halted=halt.current(session) is not None)


@needs(Scope.READ)
def runs(session: Session, given: ListRuns) -> Runs:
    page = paging.runs(session, paging.Window(given.cursor, given.limit), given.schedule_id)
    return Runs(runs=[RunSummary.of(each.run) for each in page.items], next_cursor=page.cursor)


@needs(Scope.READ)
def preview(session: Session, given: PreviewSchedule) -> Times:
    found = drafting.preview_schedule(session, given.schedule, given.timezone, count=given.count)
    zone = found.timezone
    return Times(
        description=found.description,
        timezone=zone,
        times=[rfc3339(time) for time in found.times],
        local_times=[f"{time.astimezone(ZoneInfo(zone)):%a %Y-%m-%d %H:%M:%S %Z}" for time in found.times],
        notes=list(found.notes),
    )
