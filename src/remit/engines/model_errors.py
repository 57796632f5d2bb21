"""The ways in which a request to a model fails, each with its reason and its sentence.

`builtin/errors.py` and `gateway/faults.py` work out which of them has happened.
"""

from enum import Enum, auto
from urllib.parse import urlsplit

from remit.engines.quoting import quote_in_sentence
from remit.model.advice import Command, inline_step
from remit.model.outcome import AttemptEnded, Reason
from remit.model.request import Endpoint
from remit.model.secrets.masking import Mask


class ModelFault(Enum):
    """A kind of failure of a request to a model."""

    KEY = auto()
    NO_SUCH_MODEL = auto()
    QUOTA = auto()
    TOO_LONG = auto()
    RATE = auto()
    OUT_OF_ORDER = auto()
    UNREACHABLE = auto()
    BROKE_OFF = auto()
    REJECTED = auto()
    MALFORMED_REPLY = auto()


CONNECT_SECONDS = 30
UNREAD_SECONDS = 10
"""A connection that is dropped sooner, with no word of a reply, is taken not to have reached a model."""
TOO_LONG_WORDS = (
    "context_length_exceeded|max(imum)? context length|(prompt|input) is too long|number of tokens allowed"
    "|exceed.{0,40}context (size|window|length|limit)|context (size|window|length).{0,40}exceed|request_too_large"
    "|Request too large for"
)
"""A pattern for how providers and local servers say that a conversation is too long, whatever their status."""
NO_FILES_WORDS = "image input is not supported|support image input"
"""How llama.cpp and OpenRouter turn an image down, under the statuses of an outage and of an unknown model."""
_MESSAGE_KEYS = ("error", "message", "detail", "Error", "Message")


class ProviderFailure(AttemptEnded):
    """A request to a model failed, in the way that `fault` names."""

    def __init__(self, fault: ModelFault, reason: Reason, detail: str) -> None:
        super().__init__(reason, detail)
        self.fault = fault
        self.retry_after: float | None = None
        """The seconds that the provider asks to wait."""
        self.may_retry = True
        """False if the provider says that another try is no use."""

    @property
    def is_passing(self) -> bool:
        """Whether the same request may succeed after a wait."""
        return self.reason is Reason.UNAVAILABLE and self.may_retry


def describe_fault(fault: ModelFault, endpoint: Endpoint, message: str, status: int | None) -> ProviderFailure:
    """Build the error that ends an attempt for this fault, quoting the provider's `message` with secrets masked."""
    reason, what = _explain(fault, endpoint)
    http = f" (HTTP {status})" if status else ""
    detail = quote_in_sentence(
        f"The provider {endpoint.provider} {what}{http}", Mask(endpoint.secrets_to_mask)(message)
    )
    if endpoint.key_is_stored and fault is ModelFault.KEY:
        # Mending the variable, which is what one would try, changes nothing.
        set_key = Command("secret set", endpoint.key_variable or "")
        detail += " That is your stored secret " + inline_step(
            "(to replace it: {}).", set_key, on_page="(to replace it, {})."
        )
    if fault is ModelFault.UNREACHABLE:  # a wrong address looks the same as an outage
        detail += " If that lasts, check its address with `remit doctor`."
    return ProviderFailure(fault, reason, detail)


def describe_connect_timeout(endpoint: Endpoint) -> ProviderFailure:
    """Build the error for an attempt whose time ran out while it was connecting, which is no fault of the task's."""
    return describe_fault(ModelFault.UNREACHABLE, endpoint, "there was no connection before the task's timeout", None)


def describe_unusable(endpoint: Endpoint, error: Exception) -> AttemptEnded:
    """Build the error for when no client can be made: the key, address, proxy or file of certificates is bad."""
    message = Mask(endpoint.secrets_to_mask)(str(error))
    return AttemptEnded(Reason.MODEL, quote_in_sentence(f"The provider {endpoint.provider} cannot be used", message))


def extract_error_message(body: object) -> str:
    """Find the provider's own message in the parsed body of an error."""
    while isinstance(body, dict) and (inner := next(filter(None, map(body.get, _MESSAGE_KEYS)), None)):
        body = inner
    return str(body or "")


def _explain(fault: ModelFault, endpoint: Endpoint) -> tuple[Reason, str]:
    match fault:
        case ModelFault.KEY if endpoint.key:
            return Reason.MODEL, f"did not accept the key in {endpoint.key_variable}"
        case ModelFault.KEY:
            return Reason.MODEL, "wants a key, and the config names no key_variable for it"
        case ModelFault.NO_SUCH_MODEL:
            return Reason.MODEL, f"does not know the model {endpoint.model}"
        case ModelFault.QUOTA:
            return Reason.MODEL, "says that the account's quota or credit is used up"
        case ModelFault.TOO_LONG:
            return Reason.CONTEXT_OVERFLOW, f"says that the conversation is too long for {endpoint.model}"
        case ModelFault.RATE:
            return Reason.UNAVAILABLE, "is limiting the rate of requests"
        case ModelFault.OUT_OF_ORDER:
            return Reason.UNAVAILABLE, "is overloaded or out of order"
        case ModelFault.UNREACHABLE:
            return Reason.UNAVAILABLE, f"could not be reached{_format_location(endpoint)}"
        case ModelFault.BROKE_OFF:
            return Reason.UNAVAILABLE, "broke off its reply"
        case ModelFault.REJECTED:
            return Reason.MODEL, "rejected the request"
    return Reason.MODEL, f"gave a reply that does not fit the {endpoint.api} API"


def _format_location(endpoint: Endpoint) -> str:
    # Only the host and port: the rest of an address can hold a password.
    return f" at {urlsplit(endpoint.url).netloc.rpartition('@')[2]}" if endpoint.url else ""
