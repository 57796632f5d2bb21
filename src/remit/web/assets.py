"""The style sheets, script and icon."""

import hashlib
from functools import cache
from pathlib import Path

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

_TYPES = {".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}


@cache
def _assets() -> dict[str, bytes]:
    return {path.name: path.read_bytes() for path in Path(__file__).with_name("static").iterdir()}


@cache
def asset_url(name: str) -> str:
    """It changes with the content, so a browser may keep the file for good."""
    return f"/static/{name}?v={hashlib.sha256(_assets()[name]).hexdigest()[:10]}"


async def serve_asset(request: Request) -> Response:
    if (name := request.path_params["name"]) not in _assets():
        raise HTTPException(404)
    headers = {"Cache-Control": "max-age=31536000, immutable"}
    return Response(_assets()[name], headers=headers, media_type=_TYPES[Path(name).suffix])
