"""The tools that change nothing."""

from zoneinfo import ZoneInfo

from remit.control import halt, pages, previews
from remit.control.session import Session, needs
from remit.control.tools.arguments import ListRuns, ListTasks, PreviewSchedule
from remit.control.tools.results import Runs, RunSummary, Tasks, TaskSummary, Times
from remit.model.actor import Scope
from remit.model.instants import rfc3339
from remit.model.task import State


@needs(Scope.READ)
def tasks(session: Session, given: ListTasks) -> Tasks:
    # There is no search: it looks inside definitions, so a model could spell out a command by probing.
    page = pages.tasks(session, pages.Window(given.cursor, given.limit), State(given.state) if given.state else None)
    listed = [TaskSummary.of(each.task) for each in page.items]
    return Tasks(tasks=listed, next_cursor=page.cursor, halted=halt.current(session) is not None)


@needs(Scope.READ)
def runs(session: Session, given: ListRuns) -> Runs:
    page = pages.runs(session, pages.Window(given.cursor, given.limit), given.schedule_id)
    return Runs(runs=[RunSummary.of(each.run) for each in page.items], next_cursor=page.cursor)


@needs(Scope.READ)
def preview(session: Session, given: PreviewSchedule) -> Times:
    found = previews.preview(session, given.schedule, given.timezone, count=given.count)
    zone = found.timezone
    return Times(
        description=found.description,
        timezone=zone,
        times=[rfc3339(time) for time in found.times],
        local_times=[f"{time.astimezone(ZoneInfo(zone)):%a %Y-%m-%d %H:%M:%S %Z}" for time in found.times],
        notes=list(found.notes),
    )
