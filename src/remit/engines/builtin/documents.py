"""Has the converter read a web page, an image or a PDF, and makes a tool's result of what it gives."""

import json
import re
import subprocess
import sys
from dataclasses import dataclass
from typing import Annotated

from pydantic import Field

from remit.engines import converter
from remit.engines.builtin.tool_context import ToolContext
from remit.engines.converter import Converted
from remit.engines.tools.offered import RESULT_BYTES, ToolError
from remit.engines.waiting import end_if_stopped, wait_for_any
from remit.http_client import run_in_background
from remit.model.limits import MIB

DOCUMENT_BYTES = 64 * MIB
SECONDS = 60

StartPage = Annotated[int, Field(ge=1, description="The first page to read, of a PDF.")]

_IMAGE = re.compile(rb"\x89PNG\r\n|\xff\xd8\xff|GIF8[79]a|RIFF....WEBP|II\*\0|MM\0\*", re.DOTALL)
_PDF = re.compile(rb"(\xef\xbb\xbf)?\s{0,100}%PDF-\d")


@dataclass(frozen=True)
class FileResult:
    """A tool's result that shows the model a file."""

    file: Converted

    def __str__(self) -> str:
        """Return the result as the transcript has it, and as a model that takes no such file gets it."""
        return f"{self.file.caption}\n{self.file.text}".strip()


def is_document(start: bytes | bytearray) -> bool:
    """Whether a file that starts with these bytes is an image or a PDF, whatever it is named."""
    return bool(_IMAGE.match(start) or _PDF.match(start))


def read_document(data: bytes, start_page: int, context: ToolContext) -> FileResult | str:
    """Prepare an image, or some pages of a PDF, for the model. Raises ToolError."""
    if len(data) > DOCUMENT_BYTES:
        raise ToolError(f"An image or a PDF of over {DOCUMENT_BYTES // MIB} MiB cannot be read.")
    if _PDF.match(data):
        converted = _convert("pdf", data, context, start_page=start_page, text_bytes=RESULT_BYTES)
    else:
        converted = _convert("image", data, context)
    mask, text = context.request.mask, converted.text.encode(errors="replace")
    shown = mask.excerpt(text[:RESULT_BYTES], cut_after=len(text) > RESULT_BYTES).decode(errors="replace")
    shown += "\n[The rest of the page's text is left out.]" if len(text) > RESULT_BYTES else ""
    caption = mask(converted.caption)
    if mask.excerpt(text) != text or mask.excerpt(converted.data) != converted.data:
        return f"{caption}\n[It holds a secret, so only its text is shown.]\n{shown}"
    if not converted.data:
        return f"{caption}\n{shown}"
    return FileResult(Converted(caption, shown, converted.media_type, converted.tokens, converted.data))


def read_web_page(markup: str, url: str, context: ToolContext) -> str:
    """Return the text of a page of HTML, as Markdown. Raises ToolError."""
    try:
        converted = _convert("web_page", markup.encode(errors="replace"), context, url=url)
    except ToolError as error:
        raise ToolError(f"{error} For its markup, use raw=true.") from error
    return f"{converted.caption}\n{converted.text}".strip()


def _convert(kind: str, data: bytes, context: ToolContext, **options: object) -> Converted:
    command, pipe = [sys.executable, "-P", "-m", converter.__name__, kind], subprocess.PIPE
    process = subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL)
    work = run_in_background(lambda: process.communicate(json.dumps(options).encode() + b"\n" + data))
    wait_for_any([work], context.stop_signal, SECONDS)
    is_late = not work.done()
    process.kill()
    fields, _, converted = work.result()[0].partition(b"\n")
    end_if_stopped(context.stop_signal)
    if is_late or process.returncode != 0:
        raise ToolError(
            f"It had not been read after {SECONDS} s." if is_late else "It is damaged, or too large to read."
        )
    if "error" in (result := json.loads(fields)):
        raise ToolError(result["error"])
    return Converted(**result, data=converted)
