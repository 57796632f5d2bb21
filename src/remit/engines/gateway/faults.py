"""Tells which fault a provider's error is, from its status and its words."""

import re

from remit.engines.faults import Fault

# Providers disagree on the status for these, and an error within a stream has none.
_WORDS = {
    Fault.QUOTA: (
        "insufficient_quota|billing_hard_limit|billing_error|credit.balance|(spend|usage)_limit_(exceeded|reached)"
        "|enable billing|quotaId[^,]*PerDay"
    ),
    Fault.TOO_LONG: "context_length_exceeded|max(imum)? context length|prompt is too long|number of tokens allowed",
    Fault.KEY: "API_KEY_INVALID|invalid_api_key",
    Fault.NO_SUCH_MODEL: "model_not_found",
}
_WORDS_IN_A_STREAM = {
    Fault.RATE: "rate_limit|too_many_requests|RESOURCE_EXHAUSTED",
    Fault.REJECTED: "invalid_request|invalid_prompt|INVALID_ARGUMENT",
}
_STATUSES = {
    401: Fault.KEY,
    402: Fault.QUOTA,
    403: Fault.KEY,
    404: Fault.NO_SUCH_MODEL,
    408: Fault.BROKE_OFF,
    429: Fault.RATE,
}


def fault_of(status: int | None, body: str) -> Fault:
    """`status` is None for an error within a stream."""
    for fault, words in (_WORDS if status else _WORDS | _WORDS_IN_A_STREAM).items():
        if re.search(words, body[:10_000]):
            return fault
    if status is None or status >= 500:
        return Fault.OUT_OF_ORDER
    return _STATUSES.get(status, Fault.REJECTED)
