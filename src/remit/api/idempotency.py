"""Makes a request with an `Idempotency-Key` header safe to repeat, by storing its reply and replaying that."""

import hmac
import json
from collections.abc import Awaitable, Callable
from typing import Any

from anyio.to_thread import run_sync
from starlette.requests import Request
from starlette.responses import Response

from remit.control.accounts import idempotency
from remit.control.session import Session
from remit.http.service import get_service, read_bearer_token
from remit.model.errors import RemitError, TooMany
from remit.model.limits import KIB

HEADER = "Idempotency-Key"
USUAL_REPLY_BYTES = 4 * KIB
"""The disk space that a key and its reply usually take, which is charged to the owner's rate limit in advance."""


async def handle_once(
    request: Request,
    session: Session,
    body: dict[str, Any],
    handle: Callable[[], Awaitable[Response]],
    *,
    store_reply: bool,
) -> Response:
    """Call `handle` for a new key, or replay the reply that was stored for a repeated one.

    A `RemitError` frees the key. Any other error leaves it taken, since nobody knows how far the request got.
    """
    key = request.headers[HEADER]
    if earlier := await run_sync(lambda: idempotency.reserve(session, key, _fingerprint(request, body))):
        status, stored_body = earlier
        return Response(stored_body, status, {"Idempotency-Replayed": "true"}, "application/json")
    try:
        response = await handle()
    except RemitError:
        await run_sync(idempotency.release, session, key)
        raise
    text = (
        bytes(response.body).decode()
        if store_reply and _charge_for_reply(request, session, len(response.body))
        else None
    )
    await run_sync(idempotency.complete, session, key, response.status_code, text)
    return response


def _fingerprint(request: Request, body: dict[str, Any]) -> str:
    """Digest a request, to tell a repeat from another request with the same key.

    The digest is keyed with the token, which the store does not hold, so it is no way to test guesses at a secret.
    """
    parts = [request.method, request.scope["path"], sorted(request.query_params.multi_items()), body]
    # With a prefix, since HMAC turns a long key into its SHA-256, and the store does hold that of the token.
    key = f"reply:{read_bearer_token(request)}".encode()
    return hmac.new(key, json.dumps(parts, sort_keys=True).encode(), "sha256").hexdigest()


def _charge_for_reply(request: Request, session: Session, size: int) -> bool:
    """Charge the owner for storing a large reply, and return whether the rate limit allows it.

    A small request can have a large reply, with which a loop could fill the disk.
    """
    try:
        if size > USUAL_REPLY_BYTES:
            get_service(request).charge(session.actor.owner, size - USUAL_REPLY_BYTES)
    except TooMany:
        return False
    return True
