"""Reading a request's body, within a limit of size and of time."""

import anyio
from starlette.requests import ClientDisconnect, Request

from remit.model.errors import BadInput, TooLarge
from remit.model.limits import MIB

BODY_BYTES = 2 * MIB
BODY_SECONDS = 30


async def read_body(request: Request, most: int = BODY_BYTES) -> bytes:
    """The only way in which a body is read. Afterwards `request.body()` and `request.json()` give it again."""
    too_large = TooLarge(f"The body is over the limit of {most // MIB} MiB.")
    if int(request.headers.get("content-length", 0)) > most:
        raise too_large
    body = bytearray()
    try:
        with anyio.fail_after(BODY_SECONDS):
            async for chunk in request.stream():
                body += chunk
                if len(body) > most:
                    raise too_large
    except (TimeoutError, ClientDisconnect) as error:
        raise BadInput(f"The whole body did not arrive within {BODY_SECONDS} s.", code="incomplete") from error
    request._body = bytes(body)
    return request._body
