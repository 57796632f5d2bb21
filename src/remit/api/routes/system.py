"""What concerns no one task."""

from typing import Annotated

import anyio
from fastapi import Query
from starlette.responses import Response

from remit.api.paging import Paging, page, sliced
from remit.api.parsing import Body
from remit.api.routing import Caller, Routes, reply
from remit.api.shapes.records import Counts, Halt, Me, Workers
from remit.api.shapes.tasks import Preview
from remit.control import documents, halt
from remit.control.documents import Document
from remit.control.queries import inspect, workers
from remit.control.runs import sweep as sweeps
from remit.control.tasks import drafting
from remit.model.access.actor import Scope
from remit.schedule import upcoming
from remit.schedule.previews import MOST_TIMES

router = Routes("Remit itself")


class Halting(Body):
    reason: str | None = None


@router.offer("GET /me", None, Me)
def get_me(session: Caller) -> Document:
    """Whom the token acts for, and whether runs can start."""
    actor = session.actor
    return {
        "name": actor.name,
        "owner": actor.owner,
        "admin": session.person.is_admin,
        "scopes": sorted(filter(actor.holds, Scope)),
        "scheduler_alive": inspect.scheduler_is_alive(session),
        "halted": bool(halt.current(session)),
    }


@router.offer("GET /workers", workers.fleet, Workers)
def list_workers(session: Caller, window: Paging) -> Document:
    """The processes that start runs, by id, and the queued runs that none of them can take."""
    found = workers.fleet(session)
    listing = sliced(found.workers, window, lambda each: each.worker.id)
    return page(listing, documents.worker) | {"unserved": list(map(documents.unserved, found.unserved))}


@router.offer("GET /preview", drafting.preview_schedule, Preview)
def preview_schedule(
    session: Caller,
    schedule: Annotated[str, Query(description="Such as `weekdays at 9am`.", examples=["weekdays at 9am"])],
    timezone: Annotated[str | None, Query(description="The server's by default.")] = None,
    after: Annotated[str | None, Query(description="Start from this instant, not from now.")] = None,
    count: Annotated[int, Query(ge=1, le=MOST_TIMES)] = 5,
) -> Document:
    """A schedule's next times, by the scheduler's own code."""
    return upcoming.document(drafting.preview_schedule(session, schedule, timezone, after, count))


@router.offer("POST /sweep", sweeps.sweep, Counts)
async def sweep(session: Caller) -> Response:
    """Starts what is due, everyone's, and answers when that has finished. Hanging up stops nothing."""
    # It may take hours, so its thread is not one of those that all requests share.
    own = anyio.CapacityLimiter(1)
    return reply(await anyio.to_thread.run_sync(sweeps.sweep, session, abandon_on_cancel=True, limiter=own))


@router.offer("GET /halt", None, Halt)
def get_halt(session: Caller) -> Document:
    return documents.halt(halt.current(session))


@router.offer("POST /halt", halt.halt, Halt)
def halt_everything(session: Caller, body: Halting) -> Document:
    """Cancels every live run, everyone's, and turns away every new one."""
    return documents.halt(halt.halt(session, body.reason)[0])


@router.offer("DELETE /halt", halt.lift, Halt)
def lift_halt(session: Caller) -> Document:
    halt.lift(session)
    return documents.halt(None)
