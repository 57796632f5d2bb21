"""What a destination's answer means. Only its number is quoted, as its words may repeat the address."""

from datetime import UTC, datetime
from email.utils import parsedate_to_datetime

from remit.channels.port import Rejected, TryLater

LONGEST_WAIT = 3600.0

# The same request can never do better. A 401, 403 or 404 can: receivers give them in the middle of a deployment.
_FINAL = (400, 405, 410, 413, 415, 422)


def http_failure(status: int, retry_after: str | None) -> TryLater | Rejected:
    why = f"it answered HTTP {status}."
    if 300 <= status < 400:
        return Rejected(f"{why} Redirects are not followed, so use the address that it leads to.", status)
    if status in _FINAL:
        return Rejected(why, status)
    return TryLater(why, _seconds(retry_after or ""), http_status=status)


def smtp_failure(code: int) -> TryLater | Rejected:
    why = f"it answered SMTP {code}."
    return Rejected(why) if code >= 500 else TryLater(why)


def too_slow(seconds: float) -> TryLater:
    return TryLater(f"it did not answer within {seconds:g} s.")


def _seconds(retry_after: str) -> float | None:
    try:
        seconds = float(retry_after)
    except ValueError:
        try:
            until = parsedate_to_datetime(retry_after)
        except (ValueError, OverflowError):
            return None
        seconds = (until.replace(tzinfo=until.tzinfo or UTC) - datetime.now(UTC)).total_seconds()
    return min(seconds, LONGEST_WAIT) if seconds >= 0 else None
