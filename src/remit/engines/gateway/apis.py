"""What differs between the providers' APIs on the outside: addresses, routes, keys, errors and lists of models."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from urllib.parse import unquote

from remit.engines.key_check import get_sendable_key
from remit.model.access.destinations import SERVICES
from remit.model.loose_json import Json
from remit.model.request import Endpoint

_ROUTES = {  # below the base address, and whether each is paid for
    "anthropic": {"/v1/messages": True, "/v1/messages/count_tokens": False},
    "openai-chat": {"/chat/completions": True},
    "openai-responses": {"/responses": True, "/responses/compact": True, "/responses/input_tokens": False},
}
_GOOGLE_ROUTE = re.compile(r"/(v1|v1beta|v1alpha)/models/(.+):(generateContent|streamGenerateContent|countTokens)")
_MODELS_ROUTE = re.compile(r"/(?:v1|v1beta|v1alpha)/models(?:/(.+))?")
_ERROR_NAMES = {  # the type for Anthropic and OpenAI, and Google's status
    401: ("authentication_error", "UNAUTHENTICATED"),
    403: ("permission_error", "PERMISSION_DENIED"),
    404: ("not_found_error", "NOT_FOUND"),
    502: ("api_error", "UNAVAILABLE"),
    503: ("overloaded_error", "UNAVAILABLE"),
}


@dataclass(frozen=True)
class Route:
    """A path of a provider's API to which an agent may POST, and whether the provider charges for it."""

    path: str
    """The path below the endpoint's address. Only `model` comes from the client, and is checked before this is used."""
    is_paid: bool
    model: str | None = None
    """The model, where the path names it, as Google's do."""


def base_path(api: str) -> str:
    """Return what an agent's base URL has after its host and port."""
    return "/v1" if api.startswith("openai") else ""


def get_base_url(endpoint: Endpoint) -> str:
    """Return the endpoint's base URL, which by default is that of its API's maker."""
    return endpoint.url or SERVICES[endpoint.api]


def match_route(api: str, path: str) -> Route | None:
    """Find the route of a POST to this path, or return None if an agent may not use the path."""
    if api != "google":
        routes = _ROUTES[api].items()
        return next((Route(known, is_paid) for known, is_paid in routes if path == base_path(api) + known), None)
    if not (match := _GOOGLE_ROUTE.fullmatch(unquote(path))):
        return None
    return Route(match[0], match[3] != "countTokens", match[2])


def build_key_header(endpoint: Endpoint) -> dict[str, str]:
    """Return the header that carries the endpoint's key. Raises ValueError for a key that may not be sent."""
    if not (key := get_sendable_key(endpoint)):
        return {}
    name = {"anthropic": "x-api-key", "google": "x-goog-api-key"}.get(endpoint.api)
    return {name: key} if name else {"authorization": f"Bearer {key}"}


def build_error_body(api: str, status: int, message: str) -> Json:
    """Build the body of an error in the form that this API's clients expect."""
    kind, google_status = _ERROR_NAMES.get(status, ("invalid_request_error", "INVALID_ARGUMENT"))
    if api == "anthropic":
        return {"type": "error", "error": {"type": kind, "message": message}}
    if api == "google":
        return {"error": {"code": status, "status": google_status, "message": message}}
    return {"error": {"type": kind, "code": None, "param": None, "message": message}}


def answer_models_query(api: str, path: str, models: Sequence[str]) -> Json | None:
    """Answer a GET of the list of models, or of one of them. None for any other path or model."""
    if not (match := _MODELS_ROUTE.fullmatch(unquote(path))):
        return None
    if match[1]:
        return _describe_model(api, match[1]) if match[1] in models else None
    listed = [_describe_model(api, model) for model in models]
    if api == "anthropic":
        return {"data": listed, "has_more": False, "first_id": models[0], "last_id": models[-1]}
    return {"models": listed} if api == "google" else {"object": "list", "data": listed}


def _describe_model(api: str, model: str) -> Json:
    if api == "anthropic":
        return {"type": "model", "id": model, "display_name": model, "created_at": "1970-01-01T00:00:00Z"}
    if api == "google":
        return {"name": f"models/{model}", "supportedGenerationMethods": ["generateContent", "countTokens"]}
    return {"object": "model", "id": model, "created": 0, "owned_by": "remit"}
