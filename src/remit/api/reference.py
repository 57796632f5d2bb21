"""Serves the OpenAPI document, and the reference page made from it. They hold nobody's data, so need no token."""

import hashlib
import json
import re
from base64 import b64encode
from collections import defaultdict
from functools import lru_cache
from importlib.resources import files
from typing import Any

from fastapi import APIRouter, FastAPI
from jinja2 import Environment
from markupsafe import Markup, escape
from starlette.requests import Request
from starlette.responses import HTMLResponse, Response

from remit.api.openapi import describe
from remit.api.routing import PREFIX

router = APIRouter(prefix=PREFIX, include_in_schema=False)

_STYLE = files(__package__).joinpath("reference.css").read_text()
_STYLE_HASH = b64encode(hashlib.sha256(_STYLE.encode()).digest()).decode()
_CONTENT_SECURITY_POLICY = (
    f"default-src 'none'; style-src 'sha256-{_STYLE_HASH}'; frame-ancestors 'none'; base-uri 'none'"
)


@router.get("/openapi.json")
def openapi(request: Request) -> Response:
    return Response(_render_once(request.app)[0], media_type="application/json")


@router.get("/docs")
def docs(request: Request) -> Response:
    return HTMLResponse(_render_once(request.app)[1], headers={"Content-Security-Policy": _CONTENT_SECURITY_POLICY})


@lru_cache(maxsize=1)
def _render_once(app: FastAPI) -> tuple[str, str]:
    """Render the OpenAPI document's JSON and the reference page. They are cached, since anybody may ask for them."""
    document = describe(app)
    return json.dumps(document), render_page(document)


def render_page(document: dict[str, Any]) -> str:
    sections = defaultdict(list)
    for path, operations in document["paths"].items():
        for method, operation in operations.items():
            sections[operation["tags"][0].capitalize()].append((method.upper(), path, operation))
    environment = Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True)
    environment.filters |= {"prose": _render_prose, "type_name": _render_type}
    template = environment.from_string(files(__package__).joinpath("reference.html").read_text())
    return template.render(document=document, sections=sections, style=Markup(_STYLE))


def _render_prose(text: str) -> Markup:
    """Escape a description, and show what it has in backticks as code."""
    return Markup(re.sub(r"`([^`]+)`", r"<code>\1</code>", str(escape(text))))


def _render_type(schema: dict[str, Any]) -> Markup:
    """Sum up a JSON schema in a few words, such as "list of Run", with a link to each named shape."""
    if "$ref" in schema:
        return Markup('<a href="#shape-{0}">{0}</a>').format(schema["$ref"].rpartition("/")[2])
    if "anyOf" in schema:
        return Markup(" or ").join(map(_render_type, schema["anyOf"]))
    if words := schema.get("enum") or ([schema["const"]] if "const" in schema else None):
        return Markup(" | ").join(Markup("<code>{}</code>").format(word) for word in words)
    if "items" in schema:
        return "list of " + _render_type(schema["items"])
    if isinstance(values := schema.get("additionalProperties"), dict):
        return "map to " + _render_type(values)
    return escape(schema.get("format") or schema.get("type", "any"))
