"""The app's routes, a client that holds every answer to its shape, and things to ask about."""

import json
from functools import cache

from fastapi.routing import iter_route_contexts

from remit.api.app import build
from remit.api.shapes.derive import derive_shape
from remit.model.errors import ErrorDocument

PREFIX = "/api/v1"


@cache
def routes():
    """Each under its method and path."""
    found = iter_route_contexts(build().routes)
    return {f"{method} {each.path_format.removeprefix(PREFIX)}": each for each in found for method in each.methods}


def checked(client):
    client.base_url = client.base_url.join(PREFIX)
    client.event_hooks = {"response": [_check_shape]}
    return client


def _check_shape(response):
    method, path = response.request.method, response.request.url.path
    if method == "HEAD" or (response.is_success and response.headers["content-type"] != "application/json"):
        return
    shapes = (
        each.response_model for each in routes().values() if method in each.methods and each.path_regex.match(path)
    )
    if shape := next(shapes) if response.is_success else derive_shape(ErrorDocument):
        shape.model_validate_json(response.read(), strict=True, extra="forbid")


def fault(response):
    return response.status_code, response.json().get("error", {}).get("code")


def create(client, name="job", **keys):
    response = client.post("/tasks", json={"name": name, "definition": {"shell": "true"} | keys})
    assert response.status_code == 201, response.text
    return response.json()


def walk(client, path, between_pages=lambda: None, **query):
    """Every page's items."""
    pages = [client.get(path, params=query).json()]
    while cursor := pages[-1]["next_cursor"]:
        between_pages()
        pages.append(client.get(path, params=query | {"cursor": cursor}).json())
    return [page["items"] for page in pages]


def events(response):
    """The stream's events, each a map of its fields. A comment is under the empty name."""
    fields = {}
    for line in response.iter_lines():
        if line:
            name, _, value = line.partition(": ")
            fields[name] = json.loads(value) if name == "data" else value
        else:
            yield fields
            fields = {}
