"""Turns a destination's HTTP or SMTP status into a result. Its text is never quoted, as it may repeat the address."""

from remit.channels.port import Rejected, TryLater
from remit.http_client import parse_retry_after

LONGEST_WAIT = 3600.0

# A retry cannot help with these. It can with 401, 403 and 404, which receivers give in the middle of a deployment.
_FINAL_STATUSES = (400, 405, 410, 413, 415, 422)


def http_failure(status: int, retry_after: str | None) -> TryLater | Rejected:
    why = f"it answered HTTP {status}."
    if 300 <= status < 400:
        return Rejected(f"{why} Redirects are not followed, so use the address that it leads to.", status)
    if status in _FINAL_STATUSES:
        return Rejected(why, status)
    seconds = parse_retry_after(retry_after or "")
    return TryLater(why, seconds and min(seconds, LONGEST_WAIT), http_status=status)


def smtp_failure(code: int) -> TryLater | Rejected:
    why = f"it answered SMTP {code}."
    return Rejected(why) if code >= 500 else TryLater(why)


def timeout_failure(seconds: float) -> TryLater:
    return TryLater(f"it did not answer within {seconds:g} s.")
