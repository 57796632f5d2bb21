"""Reads a request's body, within limits of size and time."""

import anyio
from starlette.requests import ClientDisconnect, Request

from remit.model.errors import BadInput, TooLarge
from remit.model.limits import MIB

BODY_BYTES = 2 * MIB
BODY_SECONDS = 30


async def read_body(request: Request, max_bytes: int = BODY_BYTES) -> bytes:
    """Read the whole body, or refuse one that is too large or too slow. Every body is read by this function, once."""
    too_large = TooLarge(f"The body is over the limit of {max_bytes // MIB} MiB.")
    if int(request.headers.get("content-length", 0)) > max_bytes:
        raise too_large
    body = bytearray()
    try:
        with anyio.fail_after(BODY_SECONDS):
            async for chunk in request.stream():
                body += chunk
                if len(body) > max_bytes:
                    raise too_large
    except (TimeoutError, ClientDisconnect) as error:
        raise BadInput(f"The whole body did not arrive within {BODY_SECONDS} s.", code="incomplete") from error
    return bytes(body)
