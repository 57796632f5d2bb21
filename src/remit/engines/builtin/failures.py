"""Turns whatever stopped a request into a reason and one sentence."""

import json
from urllib.parse import urlsplit

from pydantic_ai import exceptions as faults

from remit.model.masking import Mask
from remit.model.outcome import AttemptEnded, Reason
from remit.model.request import Endpoint
from remit.sandbox.watch import Stop, Watch

_QUOTED_CHARS = 300


def end_if_stopped(watch: Watch) -> None:
    match watch.stop():
        case Stop.CANCELLED:
            raise AttemptEnded(Reason.REQUESTED, "The agent was cancelled before it finished.")
        case Stop.TIMEOUT:
            raise AttemptEnded(Reason.TIMEOUT, "The agent had not finished when its time ran out.")


def model_failure(error: BaseException, endpoint: Endpoint, *, answered_before: bool) -> AttemptEnded:
    reason, what = _classify(error, endpoint, answered_before)
    status = f" (HTTP {error.status_code})" if isinstance(error, faults.ModelHTTPError) else ""
    said = " ".join(Mask(endpoint.hidden)(_message(error)).split()).rstrip(".")
    quoted = said if len(said) <= _QUOTED_CHARS else f"{said[:_QUOTED_CHARS]}…"
    detail = f"The provider {endpoint.provider} {what}{status}{quoted and ': '}{quoted}."
    if endpoint.key_is_stored and isinstance(error, faults.ModelAuthenticationError):
        # Mending the variable, which is what one would try, changes nothing.
        detail += f" That is your stored secret (to replace it: remit secret set {endpoint.key_variable})."
    return AttemptEnded(reason, detail)


def _classify(error: BaseException, endpoint: Endpoint, answered_before: bool) -> tuple[Reason, str]:
    match error:
        case faults.ModelAuthenticationError() if endpoint.key:
            return Reason.MODEL, f"did not accept the key in {endpoint.key_variable}"
        case faults.ModelAuthenticationError():
            return Reason.MODEL, "wants a key, and the config names no key_variable for it"
        case faults.ModelNotFoundError():
            return Reason.MODEL, f"does not know the model {endpoint.model}"
        case faults.ModelQuotaExceededError():
            return Reason.MODEL, "says that the account's quota or credit is used up"
        case faults.ModelContextWindowExceededError():
            return Reason.MODEL, f"says that the conversation is too long for {endpoint.model}"
        case faults.ModelRateLimitError():
            return Reason.UNAVAILABLE, "is limiting the rate of requests"
        case faults.ModelUnavailableError() | faults.ModelServerError():
            return Reason.UNAVAILABLE, "is overloaded or out of order"
        case faults.ModelConnectionError(phase="connect" | None) if not isinstance(error, faults.ModelHTTPError):
            # A server that has answered this attempt is at the right address, and may well come back.
            return Reason.UNAVAILABLE if answered_before else Reason.MODEL, f"could not be reached{_at(endpoint)}"
        case faults.ModelConnectionError() | faults.ModelEmptyResponseError():
            return Reason.UNAVAILABLE, "broke off its reply"
        case faults.ModelRequestRejectedError() | faults.ModelHTTPError():
            return Reason.MODEL, "rejected the request"
        case _ if _is_unfinished_json(error):
            return Reason.UNAVAILABLE, "broke off its reply"
    return Reason.MODEL, f"gave a reply that does not fit the {endpoint.api} API"


def _at(endpoint: Endpoint) -> str:
    # Only the host and port: the rest of an address can hold a password.
    return f" at {urlsplit(endpoint.url).netloc.rpartition('@')[2]}" if endpoint.url else ""


def _is_unfinished_json(error: BaseException | None) -> bool:
    while error and not isinstance(error, json.JSONDecodeError):
        error = error.__cause__
    return isinstance(error, json.JSONDecodeError) and error.doc.lstrip()[:1] in ("", "{")


def _message(error: BaseException) -> str:
    """The provider's own words where it gave any, else those of the deepest cause."""
    body = getattr(error, "body", None)
    while isinstance(body, dict) and (inner := body.get("error") or body.get("message") or body.get("detail")):
        body = inner
    if body or isinstance(error, faults.ModelHTTPError):
        return str(body or "")
    while error.__cause__ and str(error.__cause__):
        error = error.__cause__
    return str(error)
