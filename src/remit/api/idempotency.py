"""The `Idempotency-Key` header."""

import hmac
import json
from collections.abc import Awaitable, Callable
from typing import Any

from anyio.to_thread import run_sync
from starlette.requests import Request
from starlette.responses import Response

from remit.control.accounts import idempotency
from remit.control.session import Session
from remit.http.service import bearer_of, service_of
from remit.model.errors import RemitError, TooMany
from remit.model.limits import KIB

HEADER = "Idempotency-Key"
USUAL_REPLY_BYTES = 4 * KIB
"""Charged beforehand, for the disk that the key and its reply will take."""


async def once(
    request: Request, session: Session, body: dict[str, Any], answer: Callable[[], Awaitable[Response]], *, keep: bool
) -> Response:
    """An error that is not a refusal leaves the key taken, since nobody knows how far the request got."""
    key = request.headers[HEADER]
    if earlier := await run_sync(lambda: idempotency.reserve(session, key, _fingerprint(request, body))):
        return Response(earlier[1], earlier[0], {"Idempotency-Replayed": "true"}, "application/json")
    try:
        response = await answer()
    except RemitError:
        await run_sync(idempotency.free, session, key)
        raise
    text = bytes(response.body).decode() if keep and _has_room(request, session, len(response.body)) else None
    await run_sync(idempotency.complete, session, key, response.status_code, text)
    return response


def _fingerprint(request: Request, body: dict[str, Any]) -> str:
    """Keyed with the token, which the store does not hold, so that it is no way to test guesses at a secret."""
    asked = [request.method, request.scope["path"], sorted(request.query_params.multi_items()), body]
    # With a prefix, since HMAC turns a long key into its SHA-256, and the store does hold that of the token.
    key = f"reply:{bearer_of(request)}".encode()
    return hmac.new(key, json.dumps(asked, sort_keys=True).encode(), "sha256").hexdigest()


def _has_room(request: Request, session: Session, size: int) -> bool:
    """A small request can have a large reply, with which a loop could fill the disk."""
    try:
        if size > USUAL_REPLY_BYTES:
            service_of(request).charge(session.actor.owner, size - USUAL_REPLY_BYTES)
    except TooMany:
        return False
    return True
