"""The route that streams changes to runs, new notices and the audit trail as server-sent events."""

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
from remit.http.service import Service, get_service
from remit.model.errors import RemitError, TooMany
from remit.model.notices import Notice

router = Routes("Events")

MAX_STREAMS = 16
"""The most streams that one owner may have open."""
POLL_SECONDS = 0.25
KEEP_ALIVE_SECONDS = 15

_MEDIA_TYPE = "text/event-stream"
_STREAM_RESPONSE = {200: {"description": "Server-sent events", "content": {_MEDIA_TYPE: {}}}}


async def _hold_stream_slot(request: Request, session: Caller) -> AsyncIterator[None]:
    """Count this stream against its owner's limit for as long as it is open."""
    streams, owner = request.app.state.streams, session.actor.owner
    if streams[owner] >= MAX_STREAMS:
        raise TooMany(f"{owner} has {MAX_STREAMS} streams open, which is the limit. Close one.", retry_after=5)
    streams[owner] += 1
    try:
        yield
    finally:
        streams[owner] -= 1


@router.declare(
    "GET /events",
    feed.follow,
    response_class=Response,
    responses=_STREAM_RESPONSE,
    dependencies=[Depends(_hold_stream_slot)],
)
def stream_events(
    request: Request,
    session: Caller,
    position: Annotated[str | None, Header(alias="Last-Event-ID", description="Go on after this event.")] = None,
) -> Response:
    """`ready` comes first. Then `run` has a Run that is new or has a new status, `notice` a Notice, and `audit` a
    Change. An Error under `error` is the last, as when the token has been revoked."""
    events = _stream_feed(get_service(request), feed.follow(session, position))
    return StreamingResponse(events, headers={"X-Accel-Buffering": "no"}, media_type=_MEDIA_TYPE)


async def _stream_feed(service: Service, source: feed.Feed) -> AsyncIterator[bytes]:
    yield format_sse_event(event="ready", data_str="{}", id=source.position)
    sent_at = time.monotonic()
    while not service.is_closing:
        try:
            events = await run_sync(lambda: b"".join(map(_format_event, source.poll())))
        except RemitError as error:
            yield format_sse_event(event="error", data_str=error_json(error.code, error.message))
            return
        if events or time.monotonic() - sent_at >= KEEP_ALIVE_SECONDS:
            yield events or KEEPALIVE_COMMENT
            sent_at = time.monotonic()
        await anyio.sleep(0 if events else POLL_SECONDS)


def _format_event(news: feed.FeedItem) -> bytes:
    document: documents.Document
    if isinstance(item := news.item, Receipt):
        name, document = "run", documents.receipt(item)
    elif isinstance(item, Notice):
        name, document = "notice", documents.notice(item)
    else:
        name, document = "audit", documents.audit_entry(item)
    return format_sse_event(event=name, data_str=json.dumps(document), id=news.position)
