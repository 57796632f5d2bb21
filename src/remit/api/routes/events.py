"""The stream of server-sent events."""

import json
import time
from collections.abc import AsyncIterator
from typing import Annotated

import anyio
from anyio.to_thread import run_sync
from fastapi import Depends, Header
from fastapi.sse import KEEPALIVE_COMMENT, format_sse_event
from starlette.requests import Request
from starlette.responses import Response, StreamingResponse

from remit.api.routing import Caller, Routes
from remit.control import documents
from remit.control.queries import feed
from remit.control.queries.inspect import Receipt
from remit.http.errors import error_json
from remit.http.service import Service, service_of
from remit.model.errors import RemitError, TooMany
from remit.model.notices import Notice

router = Routes("Events")

STREAMS = 16
"""For each owner."""
POLL_SECONDS = 0.25
KEEP_ALIVE_SECONDS = 15

_TYPE = "text/event-stream"
_STREAM = {200: {"description": "Server-sent events", "content": {_TYPE: {}}}}


async def _place(request: Request, session: Caller) -> AsyncIterator[None]:
    streams, owner = request.app.state.streams, session.actor.owner
    if streams[owner] >= STREAMS:
        raise TooMany(f"{owner} has {STREAMS} streams open, which is the limit. Close one.", retry_after=5)
    streams[owner] += 1
    try:
        yield
    finally:
        streams[owner] -= 1


@router.offer(
    "GET /events", feed.follow, None, response_class=Response, responses=_STREAM, dependencies=[Depends(_place)]
)
def stream_events(
    request: Request,
    session: Caller,
    position: Annotated[str | None, Header(alias="Last-Event-ID", description="Go on after this event.")] = None,
) -> Response:
    """`ready` comes first. Then `run` has a Run that is new or has a new status, `notice` a Notice, and `audit` a
    Change. An Error under `error` is the last, as when the token has been revoked."""
    events = _events(service_of(request), feed.follow(session, position))
    return StreamingResponse(events, headers={"X-Accel-Buffering": "no"}, media_type=_TYPE)


async def _events(service: Service, followed: feed.Feed) -> AsyncIterator[bytes]:
    yield format_sse_event(event="ready", data_str="{}", id=followed.position)
    sent_at = time.monotonic()
    while not service.is_closing:
        try:
            news = await run_sync(lambda: b"".join(map(_event, followed.poll())))
        except RemitError as error:
            yield format_sse_event(event="error", data_str=error_json(error.code, error.message))
            return
        if news or time.monotonic() - sent_at >= KEEP_ALIVE_SECONDS:
            yield news or KEEPALIVE_COMMENT
            sent_at = time.monotonic()
        await anyio.sleep(0 if news else POLL_SECONDS)


def _event(news: feed.News) -> bytes:
    if isinstance(item := news.item, Receipt):
        name, document = "run", documents.receipt(item)
    elif isinstance(item, Notice):
        name, document = "notice", documents.notice(item)
    else:
        name, document = "audit", documents.change(item)
    return format_sse_event(event=name, data_str=json.dumps(document), id=news.position)
