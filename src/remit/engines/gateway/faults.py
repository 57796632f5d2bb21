"""Reads a provider's error as the gateway relays it, for its kind and for how long it asks to be left alone."""

import re
from collections.abc import Mapping

from remit.engines.model_errors import TOO_LONG_WORDS, ModelFault
from remit.http_client import parse_retry_after

_GOOGLE_DELAY = re.compile(r'"retryDelay"\s*:\s*"(\d{1,9}(?:\.\d+)?)s"')
# Providers disagree on the status for these, and an error within a stream has none.
_FAULT_PATTERNS = {
    ModelFault.QUOTA: (
        "insufficient_quota|billing_hard_limit|billing_error|credit.balance|(spend|usage)_limit_(exceeded|reached)"
        "|enable billing|quotaId[^,]*PerDay"
    ),
    ModelFault.TOO_LONG: TOO_LONG_WORDS,
    ModelFault.KEY: "API_KEY_INVALID|invalid_api_key",
    ModelFault.NO_SUCH_MODEL: "model_not_found",
}
_STREAM_FAULT_PATTERNS = {
    ModelFault.RATE: "rate_limit|too_many_requests|RESOURCE_EXHAUSTED",
    ModelFault.REJECTED: "invalid_request|invalid_prompt|INVALID_ARGUMENT",
}
_STATUSES = {
    401: ModelFault.KEY,
    402: ModelFault.QUOTA,
    403: ModelFault.KEY,
    404: ModelFault.NO_SUCH_MODEL,
    408: ModelFault.OUT_OF_ORDER,
    413: ModelFault.TOO_LONG,
    429: ModelFault.RATE,
}


def classify_error(status: int | None, body: str) -> ModelFault:
    """Tell the kind of a provider's error from its status and body. `status` is None for an error within a stream."""
    for fault, pattern in (_FAULT_PATTERNS if status else _FAULT_PATTERNS | _STREAM_FAULT_PATTERNS).items():
        if re.search(pattern, body[:10_000]):
            return fault
    if status is None or status >= 500:
        return ModelFault.OUT_OF_ORDER
    return _STATUSES.get(status, ModelFault.REJECTED)


def find_retry_delay(headers: Mapping[str, str], body: str) -> float | None:
    """Return the seconds that an error asks to wait, by either of the usual headers or by Google's `retryDelay`."""
    if (milliseconds := parse_retry_after(headers.get("retry-after-ms", ""))) is not None:
        return milliseconds / 1000
    if (seconds := parse_retry_after(headers.get("retry-after", ""))) is not None:
        return seconds
    return float(found[1]) if (found := _GOOGLE_DELAY.search(body)) else None
