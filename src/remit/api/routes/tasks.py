"""Routes for tasks and their revisions."""

from collections.abc import Callable
from typing import Annotated

from fastapi import Path, Query

from remit.api.paging import PageDocument, Paging, page_document
from remit.api.parsing import Body
from remit.api.routing import Caller, Routes, TaskName
from remit.api.shapes.definitions import RawDefinition
from remit.control import documents, lifecycle
from remit.control.disclosure import hide_error_details
from remit.control.documents.tasks import RevisionDocument, TaskDocument, TaskTreeDocument, WhyDocument
from remit.control.queries import chains, inspect, paging, why
from remit.control.session import Session
from remit.control.tasks import propose, rename
from remit.model.errors import Refused
from remit.model.task import State, Task, check_task_name

router = Routes("Tasks")


class NewTask(Body):
    name: str
    definition: RawDefinition


class NewDefinition(Body):
    definition: RawDefinition
    """In place of all that it had."""
    expected_revision: int


class Expecting(Body):
    expected_revision: int | None = None
    """Nothing is done if the task is at another."""


class Copy(Expecting):
    name: str | None = None


class NewName(Expecting):
    name: str


def task_document(session: Session, task: Task) -> TaskDocument:
    return documents.task(inspect.make_overviews(session, [task])[0])


@router.declare("GET /tasks", paging.list_tasks)
def list_tasks(
    session: Caller,
    window: Paging,
    state: State | None = None,
    q: Annotated[str | None, Query(description="Words to find in the name, description or work.")] = None,
    needs_you: Annotated[bool, Query(description="Only those that have some `trouble`.")] = False,
) -> PageDocument[TaskDocument]:
    """By name. Deleted ones only if that state is asked for."""
    return page_document(paging.list_tasks(session, window, state, q, needs_you=needs_you), documents.task)


@router.declare("POST /tasks", propose.add_task, 201)
def create_task(session: Caller, body: NewTask) -> TaskDocument:
    """It is a draft, which cannot run until it has a grant."""
    return task_document(session, propose.add_task(session, body.name, body.definition))


@router.declare("GET /tasks/{task}", inspect.get_task)
def get_task(session: Caller, task: TaskName) -> TaskDocument:
    return documents.task(inspect.get_task(session, task))


@router.declare("PUT /tasks/{task}", propose.revise_task)
def revise_task(session: Caller, task: TaskName, body: NewDefinition) -> TaskDocument:
    """A change makes a new revision and returns the task to `draft`, so an enabled task stops."""
    return task_document(session, propose.revise_task(session, task, body.definition, body.expected_revision).task)


@router.declare("DELETE /tasks/{task}", lifecycle.delete)
def delete_task(session: Caller, task: TaskName, expected_revision: int | None = None) -> TaskDocument:
    """It is final. The history stays for 30 days, a running run is left alone, and the name is free again."""
    return task_document(session, lifecycle.delete(session, task, expected_revision))


def _declare_state_change(use_case: Callable[[Session, str, int | None], Task], description: str) -> None:
    """Declare the route that changes a task's state by `use_case`. Its path and name come from that function's."""

    def change_state(session: Caller, task: TaskName, body: Expecting) -> TaskDocument:
        with hide_error_details(session, task, of=Refused):
            return task_document(session, use_case(session, task, body.expected_revision))

    change_state.__name__, change_state.__doc__ = f"{use_case.__name__}_task", description
    router.declare(f"POST /tasks/{{task}}/{use_case.__name__}", use_case)(change_state)


_declare_state_change(lifecycle.enable, "Starts its schedule and its other triggers. It needs a live grant.")
_declare_state_change(lifecycle.pause, "It then runs only by hand.")
_declare_state_change(lifecycle.resume, "From the first slot after now. Nothing is made up for.")
_declare_state_change(lifecycle.revoke, "Takes its grant away, cancels its live runs, and returns it to `draft`.")


@router.declare("POST /tasks/{task}/duplicate", propose.duplicate_task, 201)
def duplicate_task(session: Caller, task: TaskName, body: Copy) -> TaskDocument:
    """The copy is a draft."""
    name = body.name and check_task_name(body.name)
    with hide_error_details(session, task):
        return task_document(session, propose.duplicate_task(session, task, name, body.expected_revision))


@router.declare("POST /tasks/{task}/rename", rename.rename_task)
def rename_task(session: Caller, task: TaskName, body: NewName) -> TaskDocument:
    """It keeps its id, revision, grant and state. Each child gets a revision with the new name, and keeps the rest."""
    return task_document(session, rename.rename_task(session, task, body.name, body.expected_revision).task)


@router.declare("GET /tasks/{task}/why", why.explain_task)
def explain_task(session: Caller, task: TaskName) -> WhyDocument:
    """Why it last ran or did not, and what happens next, in sentences."""
    return documents.why(why.explain_task(session, task))


@router.declare("GET /tasks/{task}/tree", chains.get_task_trees)
def get_task_tree(session: Caller, task: TaskName) -> TaskTreeDocument:
    """The whole chain that it is in."""
    return documents.task_tree(chains.get_task_trees(session, task)[0])


@router.declare("GET /tasks/{task}/revisions", paging.list_revisions)
def list_revisions(session: Caller, task: TaskName, window: Paging) -> PageDocument[RevisionDocument]:
    return page_document(paging.list_revisions(session, window, task), documents.revision)


@router.declare("GET /tasks/{task}/revisions/{number}", paging.get_revision)
def get_revision(
    session: Caller, task: TaskName, number: Annotated[int, Path(description="A trial's is negative.")]
) -> RevisionDocument:
    return documents.revision(paging.get_revision(session, task, number))
