"""One HTTP request, with a deadline for the whole of it. The answer's body is never read."""

import socket
import ssl
from collections.abc import Mapping

import httpx2

from remit.channels.certificates import client_context, untrusted
from remit.channels.port import Rejected, Result, Sent, TryLater
from remit.channels.responses import http_failure, too_slow
from remit.http_client import RequestCanceller, waited_for


def request(method: str, url: str, headers: Mapping[str, str], body: bytes | None, seconds: float) -> Result:
    tether = RequestCanceller()

    def exchange() -> Result:
        with (
            httpx2.Client(timeout=seconds, headers={"user-agent": "Remit"}, verify=client_context() or True) as client,
            client.stream(method, url, headers=headers, content=body, extensions=tether.extensions()) as answer,
        ):
            return Sent() if answer.is_success else http_failure(answer.status_code, answer.headers.get("retry-after"))

    if not (asked := waited_for(exchange, seconds)).done():
        tether.cut()  # so that its thread ends
        return too_slow(seconds)
    return _fault(error, seconds) if (error := asked.exception()) else asked.result()


def _fault(error: BaseException, seconds: float) -> TryLater | Rejected:
    """In Remit's own words, as the library's may quote the address."""
    if isinstance(error, httpx2.InvalidURL | UnicodeError):
        return Rejected("its address is not valid.")
    if isinstance(error, httpx2.TimeoutException):
        return too_slow(seconds)
    cause: BaseException | None = error
    while cause:
        if isinstance(cause, ssl.SSLCertVerificationError):
            return untrusted(cause)
        if isinstance(cause, socket.gaierror):
            return TryLater("its host name was not found.")
        if isinstance(cause, ConnectionRefusedError):
            return TryLater("it refused the connection.")
        cause = cause.__cause__ or cause.__context__
    return TryLater(f"the connection failed ({type(error).__name__}).")
