"""Decides whether a request may go to the provider, and in what form."""

import hmac
from collections.abc import Sequence
from dataclasses import dataclass
from urllib.parse import parse_qsl

from remit.engines.gateway import apis
from remit.engines.gateway.apis import Route
from remit.engines.gateway.http_connection import HttpRefusal, HttpRequest
from remit.engines.gateway.sanitize import Sanitizer, parse
from remit.model.loose_json import Json

# Nothing that names a key, an account, a project or another address.
_HEADERS = ("accept", "anthropic-beta", "anthropic-version", "openai-beta", "originator", "session-id", "session_id")
_ABOUT_THE_CLIENT = ("user-agent", "x-app", "x-claude-code-", "x-goog-api-client", "x-stainless-")
_QUERIES = (("alt", "sse"), ("beta", "true"))


@dataclass(frozen=True)
class Outgoing:
    route: Route
    model: str
    query: dict[str, str]
    headers: dict[str, str]
    body: Json
    size: int

    @property
    def streams(self) -> bool:
        return self.body.get("stream") is True or "alt" in self.query


def check_key(asked: HttpRequest, key: str) -> None:
    given = [
        asked.headers.get(name, "").rpartition(" ")[2] for name in ("authorization", "x-api-key", "x-goog-api-key")
    ]
    given += [value for name, value in parse_qsl(asked.query) if name == "key"]
    if not any(hmac.compare_digest(each.encode(), key.encode()) for each in given):
        raise HttpRefusal(401, "it does not have this attempt's key")


def outgoing(asked: HttpRequest, api: str, models: Sequence[str], vet: Sanitizer) -> Outgoing:
    if asked.method != "POST" or not (route := apis.route(api, asked.path)):
        raise HttpRefusal(404, f"{asked.method[:10]} {asked.path[:100]} is not among the routes that a run may use")
    if asked.headers.get("content-encoding", "identity").lower() != "identity":
        raise HttpRefusal(415, "its body is compressed")
    try:
        body = parse(asked.body)
        model = route.model or body.get("model")
        if not isinstance(model, str) or model not in models:
            raise HttpRefusal(403, f"the model {str(model)[:100]} is not granted, only {', '.join(models)}")
        body = vet(body)
    except RecursionError:
        raise HttpRefusal(400, "its body is nested too deeply") from None
    headers = {
        name: value
        for name, value in asked.headers.items()
        if (name in _HEADERS or name.startswith(_ABOUT_THE_CLIENT)) and value.isascii() and value.isprintable()
    }
    query = dict(pair for pair in parse_qsl(asked.query) if pair in _QUERIES)
    return Outgoing(route, model, query, headers | {"content-type": "application/json"}, body, len(asked.body))
