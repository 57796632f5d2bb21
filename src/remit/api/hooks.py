"""Routes that receive webhooks and GitHub's events. The task's secret authenticates them, rather than a token."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial
from typing import Any

import anyio
from anyio.lowlevel import RunVar
from fastapi import APIRouter, Request, Response
from pydantic import BaseModel, Field

from remit.control.webhooks import receive
from remit.control.webhooks.authenticate import EventSender, identify_sender
from remit.http.bodies import read_body
from remit.http.service import get_service, read_bearer_token
from remit.model.errors import TooMany
from remit.model.limits import EVENT_BYTES, KIB
from remit.model.run import Trigger

SMALL_BYTES = 128 * KIB
"""Bodies up to this size are read at once, so large ones cannot hold them up. The limit on connections bounds them."""
LARGE_AT_ONCE = 8
"""The number of slots for reading larger bodies."""
SLOT_WAIT_SECONDS = 5
"""How long a large body waits for one of those slots before it is refused."""

_LARGE_BODY_SLOTS: RunVar[dict[bool, anyio.Semaphore]] = RunVar("large_body_slots")

router = APIRouter(tags=["events"])


class Acknowledgement(BaseModel):
    run: str | None = Field(description="The run's id. Null if the event was ignored.")
    status: str = Field(description="The run's status, or `ignored`.")
    reason: str | None = Field(None, description="The run's reason, if it has finished and did not succeed.")
    duplicate: bool = Field(False, description="An earlier event with the same key made this run.")
    message: str | None = Field(None, description="Why the event was ignored.")


def _route_options(media_type: str, schema: dict[str, str], *headers: str) -> dict[str, Any]:
    """Build the arguments that describe a route's raw body, headers and answers in the OpenAPI document."""
    parameters = [{"name": name, "in": "header", "schema": {"type": "string"}} for name in headers]
    return {
        "status_code": 202,
        "response_description": "The event is stored, and has a new run.",
        "responses": {200: {"model": Acknowledgement, "description": "The event is a duplicate, or was ignored."}},
        "openapi_extra": {
            "security": [],
            "parameters": parameters,
            "requestBody": {"content": {media_type: {"schema": schema}}},
        },
    }


_WEBHOOK_HEADERS = ("webhook-id", "webhook-timestamp", "webhook-signature", "Idempotency-Key")
_GITHUB_HEADERS = ("X-Hub-Signature-256", "X-GitHub-Delivery", "X-GitHub-Event")


@router.post(
    "/api/v1/hooks/{task}", **_route_options("application/octet-stream", {"type": "string"}, *_WEBHOOK_HEADERS)
)
async def receive_webhook(task: str, request: Request, response: Response) -> Acknowledgement:
    """Any body, for the task with this id. Sign it by Standard Webhooks, or send the task's secret as the bearer."""
    return await _receive_event(task, Trigger.WEBHOOK, request, response)


@router.post("/api/v1/hooks/{task}/github", **_route_options("application/json", {"type": "object"}, *_GITHUB_HEADERS))
async def receive_github_event(task: str, request: Request, response: Response) -> Acknowledgement:
    """A delivery from GitHub, for the task with this id, signed with the task's secret."""
    return await _receive_event(task, Trigger.GITHUB, request, response)


async def _receive_event(task: str, trigger: Trigger, request: Request, response: Response) -> Acknowledgement:
    service, address = get_service(request), request.client.host if request.client else "unknown"
    charge = partial(service.charge, task)
    sender = await anyio.to_thread.run_sync(
        identify_sender, service.store, service.home, task, trigger, request.headers, read_bearer_token(request)
    )
    async with _limit_large_bodies(request, sender):
        body = await read_body(request, EVENT_BYTES)
        answer = await anyio.to_thread.run_sync(
            receive.receive_event, service.store, sender, body, address, charge, service.config
        )
    response.status_code = 202 if answer.is_new else 200
    if not (run := answer.run):
        return Acknowledgement(run=None, status="ignored", reason=None, duplicate=False, message=answer.why_ignored)
    reason = run.outcome.reason.word if run.outcome and run.outcome.reason else None
    return Acknowledgement(run=run.id, status=run.status, reason=reason, duplicate=not answer.is_new, message=None)


@asynccontextmanager
async def _limit_large_bodies(request: Request, sender: EventSender) -> AsyncIterator[None]:
    """Limit how many large bodies are read at once, to bound the memory that they take.

    Senders whose headers alone prove who they are have slots of their own, which strangers cannot use up.
    """
    if "transfer-encoding" not in request.headers and int(request.headers.get("content-length", 0)) <= SMALL_BYTES:
        yield
        return
    if _LARGE_BODY_SLOTS.get(None) is None:
        _LARGE_BODY_SLOTS.set({is_proven: anyio.Semaphore(LARGE_AT_ONCE) for is_proven in (False, True)})
    slots = _LARGE_BODY_SLOTS.get()[sender.is_proven]
    with anyio.move_on_after(SLOT_WAIT_SECONDS) as wait:
        await slots.acquire()
    if wait.cancelled_caught:
        raise TooMany("Too many large events are arriving at once. Send this one again.", SLOT_WAIT_SECONDS)
    try:
        yield
    finally:
        slots.release()
