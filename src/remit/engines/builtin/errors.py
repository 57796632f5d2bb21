"""Turns pydantic-ai's exceptions into the errors that end an attempt."""

import json
import re

from pydantic_ai import exceptions

from remit.engines.model_errors import (
    NO_FILES_WORDS,
    TOO_LONG_WORDS,
    ModelFault,
    ProviderFailure,
    describe_fault,
    extract_error_message,
)
from remit.model.request import Endpoint


def describe_model_error(error: BaseException, endpoint: Endpoint, *, was_unread: bool = False) -> ProviderFailure:
    """Describe a failed request. `was_unread` says that, if its connection was dropped, no model had taken it on."""
    fault, http_error = _classify(error), error if isinstance(error, exceptions.ModelHTTPError) else None
    if was_unread and isinstance(error, exceptions.ModelConnectionError) and not http_error:
        fault = ModelFault.UNREACHABLE
    failure = describe_fault(fault, endpoint, _find_message(error), http_error.status_code if http_error else None)
    failure.retry_after = error.retry_after if isinstance(error, exceptions.ModelAPIError) else None
    failure.may_retry = not http_error or http_error.provider_retry_hint is not False
    return failure


def _classify(error: BaseException) -> ModelFault:
    match error:
        case exceptions.ModelHTTPError() if error.status_code == 413 or re.search(TOO_LONG_WORDS, str(error.body)):
            return ModelFault.TOO_LONG
        case exceptions.ModelHTTPError() if re.search(NO_FILES_WORDS, str(error.body)):
            return ModelFault.REJECTED
        case exceptions.ModelAuthenticationError():
            return ModelFault.KEY
        case exceptions.ModelNotFoundError():
            return ModelFault.NO_SUCH_MODEL
        case exceptions.ModelQuotaExceededError():
            return ModelFault.QUOTA
        case exceptions.ModelContextWindowExceededError():
            return ModelFault.TOO_LONG
        case exceptions.ModelRateLimitError():
            return ModelFault.RATE
        case exceptions.ModelUnavailableError() | exceptions.ModelServerError():
            return ModelFault.OUT_OF_ORDER
        case exceptions.ModelHTTPError(status_code=408):
            return ModelFault.OUT_OF_ORDER
        case exceptions.ModelConnectionError(phase="connect" | None):
            return ModelFault.UNREACHABLE
        case exceptions.ModelConnectionError() | exceptions.ModelEmptyResponseError():
            return ModelFault.BROKE_OFF
        case exceptions.ModelRequestRejectedError() | exceptions.ModelHTTPError() | exceptions.UserError():
            return ModelFault.REJECTED
    return ModelFault.BROKE_OFF if _is_unfinished_json(error) else ModelFault.MALFORMED_REPLY


def _is_unfinished_json(error: BaseException | None) -> bool:
    while error and not isinstance(error, json.JSONDecodeError):
        error = error.__cause__
    return isinstance(error, json.JSONDecodeError) and error.doc.lstrip()[:1] in ("", "{")


def _find_message(error: BaseException) -> str:
    """Return the provider's own words where it gave any, and otherwise those of the deepest cause."""
    message = extract_error_message(getattr(error, "body", None))
    if message or isinstance(error, exceptions.ModelHTTPError):
        return message
    while error.__cause__ and str(error.__cause__):
        error = error.__cause__
    return str(error)
