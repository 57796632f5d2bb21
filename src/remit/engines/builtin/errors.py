"""Tells which fault an exception of pydantic-ai's is."""

import json

from pydantic_ai import exceptions

from remit.engines.model_errors import Fault, failure, words_in
from remit.model.outcome import AttemptEnded
from remit.model.request import Endpoint


def model_failure(error: BaseException, endpoint: Endpoint) -> AttemptEnded:
    status = error.status_code if isinstance(error, exceptions.ModelHTTPError) else None
    return failure(_classify(error), endpoint, _message(error), status)


def _classify(error: BaseException) -> Fault:
    match error:
        case exceptions.ModelAuthenticationError():
            return Fault.KEY
        case exceptions.ModelNotFoundError():
            return Fault.NO_SUCH_MODEL
        case exceptions.ModelQuotaExceededError():
            return Fault.QUOTA
        case exceptions.ModelContextWindowExceededError():
            return Fault.TOO_LONG
        case exceptions.ModelRateLimitError():
            return Fault.RATE
        case exceptions.ModelUnavailableError() | exceptions.ModelServerError():
            return Fault.OUT_OF_ORDER
        case exceptions.ModelConnectionError(phase="connect" | None) if not isinstance(
            error, exceptions.ModelHTTPError
        ):
            return Fault.UNREACHABLE
        case exceptions.ModelConnectionError() | exceptions.ModelEmptyResponseError():
            return Fault.BROKE_OFF
        case exceptions.ModelRequestRejectedError() | exceptions.ModelHTTPError():
            return Fault.REJECTED
    return Fault.BROKE_OFF if _is_unfinished_json(error) else Fault.MISFIT


def _is_unfinished_json(error: BaseException | None) -> bool:
    while error and not isinstance(error, json.JSONDecodeError):
        error = error.__cause__
    return isinstance(error, json.JSONDecodeError) and error.doc.lstrip()[:1] in ("", "{")


def _message(error: BaseException) -> str:
    """The provider's own words where it gave any, else those of the deepest cause."""
    said = words_in(getattr(error, "body", None))
    if said or isinstance(error, exceptions.ModelHTTPError):
        return said
    while error.__cause__ and str(error.__cause__):
        error = error.__cause__
    return str(error)
