"""Turns whatever stopped a request into a reason and one sentence."""

import json

from pydantic_ai import exceptions as faults

from remit.engines.faults import Fault, failure, words_in
from remit.model.outcome import AttemptEnded
from remit.model.request import Endpoint


def model_failure(error: BaseException, endpoint: Endpoint, *, answered_before: bool) -> AttemptEnded:
    status = error.status_code if isinstance(error, faults.ModelHTTPError) else None
    return failure(_classify(error), endpoint, _message(error), status, answered_before=answered_before)


def _classify(error: BaseException) -> Fault:
    match error:
        case faults.ModelAuthenticationError():
            return Fault.KEY
        case faults.ModelNotFoundError():
            return Fault.NO_SUCH_MODEL
        case faults.ModelQuotaExceededError():
            return Fault.QUOTA
        case faults.ModelContextWindowExceededError():
            return Fault.TOO_LONG
        case faults.ModelRateLimitError():
            return Fault.RATE
        case faults.ModelUnavailableError() | faults.ModelServerError():
            return Fault.OUT_OF_ORDER
        case faults.ModelConnectionError(phase="connect" | None) if not isinstance(error, faults.ModelHTTPError):
            return Fault.UNREACHABLE
        case faults.ModelConnectionError() | faults.ModelEmptyResponseError():
            return Fault.BROKE_OFF
        case faults.ModelRequestRejectedError() | faults.ModelHTTPError():
            return Fault.REJECTED
    return Fault.BROKE_OFF if _is_unfinished_json(error) else Fault.MISFIT


def _is_unfinished_json(error: BaseException | None) -> bool:
    while error and not isinstance(error, json.JSONDecodeError):
        error = error.__cause__
    return isinstance(error, json.JSONDecodeError) and error.doc.lstrip()[:1] in ("", "{")


def _message(error: BaseException) -> str:
    """The provider's own words where it gave any, else those of the deepest cause."""
    said = words_in(getattr(error, "body", None))
    if said or isinstance(error, faults.ModelHTTPError):
        return said
    while error.__cause__ and str(error.__cause__):
        error = error.__cause__
    return str(error)
