"""Decides whether an agent's request may go from the gateway to the provider, and in what form."""

import hmac
from collections.abc import Sequence
from dataclasses import dataclass, replace
from urllib.parse import parse_qsl

from remit.engines.gateway import apis
from remit.engines.gateway.apis import Route
from remit.engines.gateway.http_connection import HttpRefusal, HttpRequest
from remit.engines.gateway.sanitize import Sanitizer, parse_body
from remit.model.loose_json import Json

# Nothing that names a key, an account, a project or another address.
_HEADERS = ("accept", "anthropic-beta", "anthropic-version", "openai-beta", "originator", "session-id", "session_id")
_ABOUT_THE_CLIENT = ("user-agent", "x-app", "x-claude-code-", "x-goog-api-client", "x-stainless-")
_QUERIES = (("alt", "sse"), ("beta", "true"))


@dataclass(frozen=True)
class CheckedRequest:
    """A request that may go to the provider, with only the headers, query and fields that are allowed."""

    route: Route
    model: str
    query: dict[str, str]
    headers: dict[str, str]
    body: Json
    size: int

    @property
    def is_streamed(self) -> bool:
        return self.body.get("stream") is True or "alt" in self.query

    def copy_for_model(self, model: str) -> "CheckedRequest":
        """Return the request as one to this model, with a body whose limits can be lowered for it alone."""
        body = {name: dict(value) if isinstance(value, dict) else value for name, value in self.body.items()}
        if self.route.model:
            path = self.route.path.replace(f"/models/{self.model}:", f"/models/{model}:")
            return replace(self, model=model, body=body, route=replace(self.route, path=path, model=model))
        return replace(self, model=model, body=body | {"model": model})


def check_key(incoming: HttpRequest, key: str) -> None:
    """Raise HttpRefusal unless the request has the attempt's key, in any place where one of the APIs puts a key."""
    given = [
        incoming.headers.get(name, "").rpartition(" ")[2] for name in ("authorization", "x-api-key", "x-goog-api-key")
    ]
    given += [value for name, value in parse_qsl(incoming.query) if name == "key"]
    if not any(hmac.compare_digest(candidate.encode(), key.encode()) for candidate in given):
        raise HttpRefusal(401, "it does not have this attempt's key")


def check_request(incoming: HttpRequest, api: str, models: Sequence[str], sanitize: Sanitizer) -> CheckedRequest:
    """Check a request's route and model, and sanitize the rest. Raises HttpRefusal."""
    if incoming.method != "POST" or not (route := apis.match_route(api, incoming.path)):
        raise HttpRefusal(
            404, f"{incoming.method[:10]} {incoming.path[:100]} is not among the routes that a run may use"
        )
    if incoming.headers.get("content-encoding", "identity").lower() != "identity":
        raise HttpRefusal(415, "its body is compressed")
    try:
        body = parse_body(incoming.body)
        model = route.model or body.get("model")
        if not isinstance(model, str) or model not in models:
            raise HttpRefusal(403, f"the model {str(model)[:100]} is not granted, only {', '.join(models)}")
        body = sanitize(body)
    except RecursionError:
        raise HttpRefusal(400, "its body is nested too deeply") from None
    headers = {
        name: value
        for name, value in incoming.headers.items()
        if (name in _HEADERS or name.startswith(_ABOUT_THE_CLIENT)) and value.isascii() and value.isprintable()
    }
    query = dict(pair for pair in parse_qsl(incoming.query) if pair in _QUERIES)
    return CheckedRequest(route, model, query, headers | {"content-type": "application/json"}, body, len(incoming.body))
