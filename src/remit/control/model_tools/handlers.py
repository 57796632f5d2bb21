"""The handlers of the tools that need no confirmation: those that list, preview a schedule, or make a draft."""

from zoneinfo import ZoneInfo

from remit.control import halt
from remit.control.model_tools.arguments import ListRuns, ListTasks, PreviewSchedule
from remit.control.model_tools.draft_arguments import CreateTask
from remit.control.model_tools.results import Changed, Runs, RunSummary, Tasks, TaskSummary, Times
from remit.control.queries import paging
from remit.control.session import Session, needs
from remit.control.tasks import drafting, propose
from remit.control.tasks.plan import apply_proposals
from remit.model.access.actor import Scope
from remit.model.advice import linked_step
from remit.model.errors import Refused
from remit.model.task import State, Task
from remit.model.text.formats import format_rfc3339


@needs(Scope.READ)
def list_tasks(session: Session, arguments: ListTasks) -> Tasks:
    # There is no search: it looks inside definitions, so a model could spell out a command by probing.
    page = paging.list_tasks(
        session,
        paging.PageWindow(arguments.cursor, arguments.limit),
        State(arguments.state) if arguments.state else None,
    )
    summaries = [TaskSummary.of(overview.task) for overview in page.items]
    is_halted = halt.get_current(session) is not None
    channels = sorted(channel.name for channel in session.read_channels())
    return Tasks(tasks=summaries, next_cursor=page.cursor, halted=is_halted, channels=channels)


@needs(Scope.READ)
def list_runs(session: Session, arguments: ListRuns) -> Runs:
    page = paging.list_runs(session, paging.PageWindow(arguments.cursor, arguments.limit), arguments.schedule_id)
    return Runs(runs=[RunSummary.of(item.run) for item in page.items], next_cursor=page.cursor)


@needs(Scope.READ)
def preview_schedule(session: Session, arguments: PreviewSchedule) -> Times:
    upcoming = drafting.preview_schedule(session, arguments.schedule, arguments.timezone, count=arguments.count)
    zone = upcoming.timezone
    return Times(
        description=upcoming.description,
        timezone=zone,
        times=[format_rfc3339(time) for time in upcoming.times],
        local_times=[f"{time.astimezone(ZoneInfo(zone)):%a %Y-%m-%d %H:%M:%S %Z}" for time in upcoming.times],
        notes=list(upcoming.notes),
    )


@needs(Scope.WRITE)
def create_task(session: Session, arguments: CreateTask) -> Changed:
    """Store a new draft. Repeating the same call is harmless, and any other use of a taken name is refused."""
    proposal = propose.build_proposal(session, arguments.name.strip(), arguments.to_manifest_keys())
    with session.begin_change() as tx:
        if not (task := tx.tasks.get_by_names(session.actor.owner, [proposal.name]).get(proposal.name)):
            task = apply_proposals(session, tx, [proposal])[0].task
            return Changed(outcome="created", message=_describe_review_state(task), task=TaskSummary.of(task))
    # Only this actor's own draft counts as a repeat, or a model could test guesses at what another task runs.
    if (task.revision.text, task.revision.author) != (proposal.text, session.actor.name):
        raise Refused(f"There is already a task named {task.name}. Choose another name.", code="name-taken")
    return Changed(outcome="unchanged", message=_describe_review_state(task), task=TaskSummary.of(task.as_of(tx.now)))


def _describe_review_state(task: Task) -> str:
    if task.state is not State.DRAFT:
        return f"{task.name} was made earlier, and a person has reviewed it since."
    return linked_step(f"{task.name} is a draft, and does not run until a person has reviewed it", task.approve_command)
