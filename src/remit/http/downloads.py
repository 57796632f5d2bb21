"""Serves files that a run made as downloads, so that a browser saves them and never shows or runs them."""

import re
from collections.abc import Iterator
from urllib.parse import quote

from starlette.responses import Response, StreamingResponse

from remit.model.limits import KIB
from remit.model.outcome import Artifact
from remit.runfiles.artifacts import ReadableFile

OCTET_STREAM = "application/octet-stream"

_UNSAFE = re.compile(r"""^[.\- ]|[/\\:*?"<>|`]|\$(?=[({])""")
"""What some file system refuses in a name, and what a shell would run even between double quotes."""
_JOINERS = "\u200c\u200d"  # part of the spelling of Persian, and of emoji


def download_response(artifact: Artifact, file: ReadableFile) -> Response:
    """Stream an artifact's file as an attachment."""
    headers = attachment_headers(file.name) | {"Content-Length": str(artifact.bytes), "ETag": f'"{artifact.sha256}"'}
    return StreamingResponse(_read_chunks(file, artifact.bytes), headers=headers, media_type=OCTET_STREAM)


def attachment_headers(name: str) -> dict[str, str]:
    """Build the header that makes a browser save a response under a safe form of `name`.

    A run chose the name, so it must not make a hidden file or an option, hide its ending, or end the header.
    """
    safe = "".join(char if char.isprintable() or char in _JOINERS else "_" for char in _UNSAFE.sub("_", name))
    ascii_only = re.sub(r"[^ -~]|[%;]", "_", safe)
    return {"Content-Disposition": f"attachment; filename=\"{ascii_only}\"; filename*=UTF-8''{quote(safe)}"}


def _read_chunks(file: ReadableFile, remaining: int) -> Iterator[bytes]:
    with file.open("rb") as content:
        while chunk := content.read(min(remaining, 256 * KIB)):
            remaining -= len(chunk)
            yield chunk
