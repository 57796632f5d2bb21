"""Makes one HTTP request, with a deadline for the whole of it."""

import ssl
from collections.abc import Mapping
from contextlib import suppress

import httpx2

from remit.channels.certificates import certificate_failure, make_client_context
from remit.channels.port import Rejected, Result, Sent, TryLater
from remit.channels.reasons import ANSWER_BYTES
from remit.channels.responses import connection_failure, http_failure, timeout_failure
from remit.http_client import RequestCanceller, run_with_deadline

_HEADERS = {"user-agent": "Remit", "accept-encoding": "identity"}


def send_request(method: str, url: str, headers: Mapping[str, str], body: bytes | None, seconds: float) -> Result:
    """Make a request, and report its outcome as a channel's result. Only the start of a refusal is read."""
    canceller = RequestCanceller()
    refusals: list[Result] = []  # a status counts even if the body never ends

    def exchange() -> Result:
        verify = make_client_context() or True
        with (
            httpx2.Client(timeout=seconds, headers=_HEADERS, verify=verify) as client,
            client.stream(method, url, headers=headers, content=body, extensions=canceller.extensions()) as response,
        ):
            if response.is_success:
                return Sent()
            status = response.status_code, response.headers.get("retry-after")
            refusals.append(http_failure(*status))
            return http_failure(*status, _read_start(response))

    if not (future := run_with_deadline(exchange, seconds)).done():
        canceller.cut()  # so that its thread ends
        return refusals[0] if refusals else timeout_failure(seconds)
    return _describe_error(error, seconds) if (error := future.exception()) else future.result()


def _read_start(response: httpx2.Response) -> bytes:
    start = b""
    with suppress(httpx2.HTTPError):
        for chunk in response.iter_raw():
            if len(start := start + chunk) >= ANSWER_BYTES:
                break
    return start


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
        cause = cause.__cause__ or cause.__context__
    return connection_failure(error) or TryLater(f"the connection failed ({type(error).__name__}).")
