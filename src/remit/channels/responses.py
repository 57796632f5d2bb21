"""Turns a destination's HTTP or SMTP status into a result. The destination's own words go in its `reason`."""

import socket

from remit.channels.port import Rejected, TryLater
from remit.channels.reasons import read_reason
from remit.http_client import parse_retry_after

LONGEST_WAIT = 3600.0

# A retry cannot help with these. It can with 401, 403 and 404, which receivers give in the middle of a deployment.
_FINAL_STATUSES = (400, 405, 410, 413, 415, 422)


def http_failure(status: int, retry_after: str | None, answer: bytes = b"") -> TryLater | Rejected:
    why = f"it answered HTTP {status}."
    if 300 <= status < 400:
        return Rejected(f"{why} Redirects are not followed, so use the address that it leads to.", status)
    if status in _FINAL_STATUSES:
        return Rejected(why, status, read_reason(answer))
    seconds = parse_retry_after(retry_after or "")
    return TryLater(why, seconds and min(seconds, LONGEST_WAIT), http_status=status, reason=read_reason(answer))


def smtp_failure(code: int, answer: bytes) -> TryLater | Rejected:
    why, reason = f"it answered SMTP {code}.", answer.decode(errors="replace")
    return Rejected(why, reason=reason) if code >= 500 else TryLater(why, reason=reason)


def connection_failure(error: BaseException) -> TryLater | None:
    """Describe a host that was not found or would not connect, if that is among the causes of an error."""
    cause: BaseException | None = error
    while cause:
        if isinstance(cause, socket.gaierror):
            return TryLater("its host name was not found.")
        if isinstance(cause, ConnectionRefusedError):
            return TryLater("it refused the connection.")
        cause = cause.__cause__ or cause.__context__
    return None


def timeout_failure(seconds: float) -> TryLater:
    return TryLater(f"it did not answer within {seconds:g} s.")
