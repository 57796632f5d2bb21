"""Routes that concern no single task: the caller, workers, schedule previews, sweeps and the halt."""

from typing import Annotated, TypedDict

import anyio
from fastapi import Query
from starlette.responses import Response

from remit.api.paging import PageDocument, Paging, page_document, slice_page
from remit.api.parsing import Body
from remit.api.routing import Caller, Routes, json_response
from remit.control import documents, halt
from remit.control.documents.system import HaltDocument, UnservedDocument, WorkerDocument
from remit.control.queries import inspect, workers
from remit.control.runs.sweep import run_sweep
from remit.control.tasks import drafting
from remit.model.access.actor import Scope
from remit.schedule import upcoming
from remit.schedule.previews import MAX_PREVIEW_TIMES
from remit.schedule.upcoming import PreviewDocument

router = Routes("Remit itself")


class Halting(Body):
    reason: str | None = None


class MeDocument(TypedDict):
    name: Annotated[str, "As the audit trail records this token."]
    owner: str
    admin: bool
    scopes: Annotated[list[Scope], "All that it holds. `admin` brings the rest."]
    scheduler_alive: bool
    halted: bool


class WorkersDocument(PageDocument[WorkerDocument]):
    unserved: Annotated[
        list[UnservedDocument],
        "Queued runs that no live worker would take, by their `runs_on`. Everyone's with the scope `admin`.",
    ]


# A sweep passes on the counts that `remit tick --json` prints.
class CountsDocument(TypedDict):
    fired: int
    started: int
    succeeded: int
    failed: int
    cancelled: int
    skipped: int
    missed: int


@router.declare("GET /me", None)
def get_me(session: Caller) -> MeDocument:
    """Whom the token acts for, and whether runs can start."""
    actor = session.actor
    return {
        "name": actor.name,
        "owner": actor.owner,
        "admin": session.person.is_admin,
        "scopes": sorted(filter(actor.has_scope, Scope)),
        "scheduler_alive": inspect.is_scheduler_alive(session),
        "halted": bool(halt.get_current(session)),
    }


@router.declare("GET /workers", workers.get_fleet)
def list_workers(session: Caller, window: Paging) -> WorkersDocument:
    """The processes that start runs, by id, and the queued runs that none of them can take."""
    fleet = workers.get_fleet(session)
    listing = slice_page(fleet.workers, window, lambda seen: seen.worker.id)
    return {**page_document(listing, documents.worker), "unserved": list(map(documents.unserved_runs, fleet.unserved))}


@router.declare("GET /preview", drafting.preview_schedule)
def preview_schedule(
    session: Caller,
    schedule: Annotated[str, Query(description="Such as `weekdays at 9am`.", examples=["weekdays at 9am"])],
    timezone: Annotated[str | None, Query(description="The server's by default.")] = None,
    after: Annotated[str | None, Query(description="Start from this instant, not from now.")] = None,
    count: Annotated[int, Query(ge=1, le=MAX_PREVIEW_TIMES)] = 5,
    jitter: Annotated[str | None, Query(description="Spread starts over this long, such as `10m`.")] = None,
    name: Annotated[str | None, Query(description="With `jitter`: the name of the task whose delay to show.")] = None,
) -> PreviewDocument:
    """A schedule's next times, by the scheduler's own code."""
    result = drafting.preview_schedule(session, schedule, timezone, after, count, jitter, name)
    return upcoming.preview_document(result)


@router.declare("POST /sweep", run_sweep, document_type=CountsDocument)
async def sweep(session: Caller) -> Response:
    """Starts what is due, everyone's, and answers when that has finished. Hanging up stops nothing."""
    # It may take hours, so its thread is not one of those that all requests share.
    limiter = anyio.CapacityLimiter(1)
    return json_response(await anyio.to_thread.run_sync(run_sweep, session, abandon_on_cancel=True, limiter=limiter))


@router.declare("GET /halt", None)
def get_halt(session: Caller) -> HaltDocument:
    return documents.halt(halt.get_current(session))


@router.declare("POST /halt", halt.halt)
def halt_everything(session: Caller, body: Halting) -> HaltDocument:
    """Cancels every live run, everyone's, and turns away every new one."""
    return documents.halt(halt.halt(session, body.reason)[0])


@router.declare("DELETE /halt", halt.lift)
def lift_halt(session: Caller) -> HaltDocument:
    halt.lift(session)
    return documents.halt(None)
