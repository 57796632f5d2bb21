"""Makes one HTTP request, with a deadline for the whole of it."""

import socket
import ssl
from collections.abc import Mapping

import httpx2

from remit.channels.certificates import certificate_failure, make_client_context
from remit.channels.port import Rejected, Result, Sent, TryLater
from remit.channels.responses import http_failure, timeout_failure
from remit.http_client import RequestCanceller, run_with_deadline


def send_request(method: str, url: str, headers: Mapping[str, str], body: bytes | None, seconds: float) -> Result:
    """Make a request, and report its outcome as a channel's result. The response's body is never read."""
    canceller = RequestCanceller()

    def exchange() -> Result:
        verify = make_client_context() or True
        with (
            httpx2.Client(timeout=seconds, headers={"user-agent": "Remit"}, verify=verify) as client,
            client.stream(method, url, headers=headers, content=body, extensions=canceller.extensions()) as response,
        ):
            if response.is_success:
                return Sent()
            return http_failure(response.status_code, response.headers.get("retry-after"))

    if not (future := run_with_deadline(exchange, seconds)).done():
        canceller.cut()  # so that its thread ends
        return timeout_failure(seconds)
    return _describe_error(error, seconds) if (error := future.exception()) else future.result()


def _describe_error(error: BaseException, seconds: float) -> TryLater | Rejected:
    """Describe a failed request in Remit's own words, as the library's may quote the address."""
    if isinstance(error, httpx2.InvalidURL | UnicodeError):
        return Rejected("its address is not valid.")
    if isinstance(error, httpx2.TimeoutException):
        return timeout_failure(seconds)
    cause: BaseException | None = error
    while cause:
        if isinstance(cause, ssl.SSLCertVerificationError):
            return certificate_failure(cause)
        if isinstance(cause, socket.gaierror):
            return TryLater("its host name was not found.")
        if isinstance(cause, ConnectionRefusedError):
            return TryLater("it refused the connection.")
        cause = cause.__cause__ or cause.__context__
    return TryLater(f"the connection failed ({type(error).__name__}).")
