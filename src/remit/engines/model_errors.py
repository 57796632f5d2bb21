"""The ways in which a request to a model fails, each with its reason and its sentence.

`builtin/faults.py` and `gateway/faults.py` tell which of them has happened.
"""

from enum import Enum, auto
from urllib.parse import urlsplit

from remit.engines.quoting import sentence
from remit.model.outcome import AttemptEnded, Reason
from remit.model.request import Endpoint
from remit.model.secrets.masking import Mask


class Fault(Enum):
    KEY = auto()
    NO_SUCH_MODEL = auto()
    QUOTA = auto()
    TOO_LONG = auto()
    RATE = auto()
    OUT_OF_ORDER = auto()
    UNREACHABLE = auto()
    BROKE_OFF = auto()
    REJECTED = auto()
    MISFIT = auto()


class NoConnection(AttemptEnded):
    """The provider could not be reached, or hung up without a word."""


def failure(fault: Fault, endpoint: Endpoint, said: str, status: int | None) -> AttemptEnded:
    reason, what = _meaning(fault, endpoint)
    http = f" (HTTP {status})" if status else ""
    detail = sentence(f"The provider {endpoint.provider} {what}{http}", Mask(endpoint.hidden)(said))
    if endpoint.key_is_stored and fault is Fault.KEY:
        # Mending the variable, which is what one would try, changes nothing.
        detail += f" That is your stored secret (to replace it: remit secret set {endpoint.key_variable})."
    if fault is Fault.UNREACHABLE:  # a wrong address looks the same as an outage
        return NoConnection(reason, f"{detail} If that lasts, check its address with `remit doctor`.")
    return AttemptEnded(reason, detail)


def never_connected(endpoint: Endpoint) -> AttemptEnded:
    """For an attempt whose time ran out while it was still connecting, which is no fault of the task's."""
    return failure(Fault.UNREACHABLE, endpoint, "there was no connection before the task's timeout", None)


def unusable(endpoint: Endpoint, error: Exception) -> AttemptEnded:
    """No client could be made: the key, the address, the proxy or the file of certificates is bad."""
    said = Mask(endpoint.hidden)(str(error))
    return AttemptEnded(Reason.MODEL, sentence(f"The provider {endpoint.provider} cannot be used", said))


def words_in(body: object) -> str:
    """The provider's own message in the body of an error."""
    while isinstance(body, dict) and (inner := body.get("error") or body.get("message") or body.get("detail")):
        body = inner
    return str(body or "")


def _meaning(fault: Fault, endpoint: Endpoint) -> tuple[Reason, str]:
    match fault:
        case Fault.KEY if endpoint.key:
            return Reason.MODEL, f"did not accept the key in {endpoint.key_variable}"
        case Fault.KEY:
            return Reason.MODEL, "wants a key, and the config names no key_variable for it"
        case Fault.NO_SUCH_MODEL:
            return Reason.MODEL, f"does not know the model {endpoint.model}"
        case Fault.QUOTA:
            return Reason.MODEL, "says that the account's quota or credit is used up"
        case Fault.TOO_LONG:
            return Reason.MODEL, f"says that the conversation is too long for {endpoint.model}"
        case Fault.RATE:
            return Reason.UNAVAILABLE, "is limiting the rate of requests"
        case Fault.OUT_OF_ORDER:
            return Reason.UNAVAILABLE, "is overloaded or out of order"
        case Fault.UNREACHABLE:
            return Reason.UNAVAILABLE, f"could not be reached{_at(endpoint)}"
        case Fault.BROKE_OFF:
            return Reason.UNAVAILABLE, "broke off its reply"
        case Fault.REJECTED:
            return Reason.MODEL, "rejected the request"
    return Reason.MODEL, f"gave a reply that does not fit the {endpoint.api} API"


def _at(endpoint: Endpoint) -> str:
    # Only the host and port: the rest of an address can hold a password.
    return f" at {urlsplit(endpoint.url).netloc.rpartition('@')[2]}" if endpoint.url else ""
