"""Serves the pages' static files: style sheets, scripts and the icon."""

import hashlib
from functools import cache
from pathlib import Path

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

_MEDIA_TYPES = {".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}


@cache
def _load_assets() -> dict[str, bytes]:
    return {path.name: path.read_bytes() for path in Path(__file__).with_name("static").iterdir()}


@cache
def asset_url(name: str) -> str:
    """Return a static file's address. It changes with the content, so a browser may cache the file for good."""
    return f"/static/{name}?v={hashlib.sha256(_load_assets()[name]).hexdigest()[:10]}"


async def serve_asset(request: Request) -> Response:
    if (name := request.path_params["name"]) not in _load_assets():
        raise HTTPException(404)
    headers = {"Cache-Control": "max-age=31536000, immutable"}
    return Response(_load_assets()[name], headers=headers, media_type=_MEDIA_TYPES[Path(name).suffix])
