"""Files that a run made. A browser saves them, and never shows or runs them."""

import re
from collections.abc import Iterator
from urllib.parse import quote

from starlette.responses import Response, StreamingResponse

from remit.model.limits import KIB
from remit.model.outcome import Artifact
from remit.runfiles.artifacts import Kept

BYTES = "application/octet-stream"


def download(kept: Artifact, file: Kept) -> Response:
    headers = attachment(file.name) | {"Content-Length": str(kept.bytes), "ETag": f'"{kept.sha256}"'}
    return StreamingResponse(_chunks(file, kept.bytes), headers=headers, media_type=BYTES)


def attachment(name: str) -> dict[str, str]:
    """A run chose the name, so none is saved as a hidden file, or with a sign that a shell or a header would act on."""
    safe = re.sub(r"^[.-]|[^\w.-]", "_", name)
    plain = re.sub(r"[^\w.-]", "_", safe, flags=re.ASCII)
    return {"Content-Disposition": f"attachment; filename=\"{plain}\"; filename*=UTF-8''{quote(safe)}"}


def _chunks(file: Kept, left: int) -> Iterator[bytes]:
    with file.open("rb") as content:
        while chunk := content.read(min(left, 256 * KIB)):
            left -= len(chunk)
            yield chunk
