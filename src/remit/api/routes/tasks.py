"""Tasks and their revisions."""

from collections.abc import Callable
from typing import Annotated

from fastapi import Path, Query

from remit.api.paging import Paging, page
from remit.api.parsing import Body
from remit.api.routing import Caller, Routes, TaskName
from remit.api.shapes import tasks as shapes
from remit.api.shapes.common import Page
from remit.api.shapes.definitions import Keys, Revision
from remit.control import documents, lifecycle
from remit.control.disclosure import without_details
from remit.control.documents import Document
from remit.control.queries import chains, inspect, paging, why
from remit.control.session import Session
from remit.control.tasks import propose
from remit.model.errors import Refused
from remit.model.task import State, Task, check_name

router = Routes("Tasks")


class NewTask(Body):
    name: str
    definition: Keys


class NewDefinition(Body):
    definition: Keys
    """In place of all that it had."""
    expected_revision: int


class Expecting(Body):
    expected_revision: int | None = None
    """Nothing is done if the task is at another."""


class Copy(Expecting):
    name: str | None = None


def task_document(session: Session, task: Task) -> Document:
    return documents.task(inspect.overviews(session, [task])[0])


@router.offer("GET /tasks", paging.tasks, Page[shapes.Task])
def list_tasks(
    session: Caller,
    window: Paging,
    state: State | None = None,
    q: Annotated[str | None, Query(description="Text to find in the name or the definition.")] = None,
) -> Document:
    """By name. Deleted ones only if that state is asked for."""
    return page(paging.tasks(session, window, state, q), documents.task)


@router.offer("POST /tasks", propose.add, shapes.Task, 201)
def create_task(session: Caller, body: NewTask) -> Document:
    """It is a draft, which cannot run until it has a grant."""
    return task_document(session, propose.add(session, body.name, body.definition))


@router.offer("GET /tasks/{task}", inspect.task, shapes.Task)
def get_task(session: Caller, task: TaskName) -> Document:
    return documents.task(inspect.task(session, task))


@router.offer("PUT /tasks/{task}", propose.revise, shapes.Task)
def revise_task(session: Caller, task: TaskName, body: NewDefinition) -> Document:
    """A change makes a new revision and returns the task to `draft`, so an enabled task stops."""
    return task_document(session, propose.revise(session, task, body.definition, body.expected_revision).task)


@router.offer("DELETE /tasks/{task}", lifecycle.delete, shapes.Task)
def delete_task(session: Caller, task: TaskName, expected_revision: int | None = None) -> Document:
    """It is final. The history stays for 30 days, a running run is left alone, and the name is free again."""
    return task_document(session, lifecycle.delete(session, task, expected_revision))


def _offer_move(use_case: Callable[[Session, str, int | None], Task], description: str) -> None:
    def move(session: Caller, task: TaskName, body: Expecting) -> Document:
        with without_details(session, task, of=Refused):
            return task_document(session, use_case(session, task, body.expected_revision))

    move.__name__, move.__doc__ = f"{use_case.__name__}_task", description
    router.offer(f"POST /tasks/{{task}}/{use_case.__name__}", use_case, shapes.Task)(move)


_offer_move(lifecycle.enable, "Starts its schedule and its other triggers. It needs a live grant.")
_offer_move(lifecycle.pause, "It then runs only by hand.")
_offer_move(lifecycle.resume, "From the first slot after now. Nothing is made up for.")
_offer_move(lifecycle.revoke, "Takes its grant away, cancels its live runs, and returns it to `draft`.")


@router.offer("POST /tasks/{task}/duplicate", propose.duplicate, shapes.Task, 201)
def duplicate_task(session: Caller, task: TaskName, body: Copy) -> Document:
    """The copy is a draft."""
    name = body.name and check_name(body.name)
    with without_details(session, task):
        return task_document(session, propose.duplicate(session, task, name, body.expected_revision))


@router.offer("GET /tasks/{task}/why", why.why, shapes.Why)
def explain_task(session: Caller, task: TaskName) -> Document:
    """Why it last ran or did not, and what happens next, in sentences."""
    return documents.why(why.why(session, task))


@router.offer("GET /tasks/{task}/tree", chains.of_tasks, shapes.TaskTree)
def get_task_tree(session: Caller, task: TaskName) -> Document:
    """The whole chain that it is in."""
    return documents.task_tree(chains.of_tasks(session, task)[0])


@router.offer("GET /tasks/{task}/revisions", paging.revisions, Page[Revision])
def list_revisions(session: Caller, task: TaskName, window: Paging) -> Document:
    return page(paging.revisions(session, window, task), documents.revision)


@router.offer("GET /tasks/{task}/revisions/{number}", paging.revision, Revision)
def get_revision(session: Caller, task: TaskName, number: Annotated[int, Path(ge=1)]) -> Document:
    return documents.revision(paging.revision(session, task, number))
