"""The fetch tool. It runs outside the sandbox, so the dialler is what holds it to the grant."""

import base64
import re
from typing import Annotated

from pydantic import BeforeValidator, Field

from remit.engines.builtin.documents import FileResult, StartPage, is_document, read_document, read_web_page
from remit.engines.builtin.download import BODY_BYTES, Download, download
from remit.engines.builtin.tool import BuiltinTool
from remit.engines.builtin.tool_context import ToolContext
from remit.engines.tools.offered import RESULT_BYTES, ToolError
from remit.engines.waiting import end_if_stopped, wait_for_any
from remit.http_client import run_in_background
from remit.model.access.hosts import ANY
from remit.model.limits import MIB
from remit.sandbox.egress.dial import Dialler, HostRefused, look_up

SECONDS = 60

_BINARY_TYPES = ("image/", "audio/", "video/", "font/", "application/pdf")
_HTML_TYPES = ("text/html", "application/xhtml+xml")
_HEADER = re.compile(r"([A-Za-z0-9_-]+):[ \t]*([ -~]*)")
_OWN_HEADERS = ("host", "content-length", "transfer-encoding", "connection", "upgrade", "accept-encoding")
_VARIABLE = re.compile(r"\$\{?(\w+)\}?")
_HTML_START = re.compile(r"\ufeff?\s*<(!doctype html|html)\b", re.IGNORECASE)


class Fetch(BuiltinTool):
    """Get the text, image or PDF at an http or https URL. A long one comes in parts, and says how to get the next."""

    url: str
    skip_bytes: int = Field(default=0, ge=0, description="Bytes of the text to skip, to get a later part.")
    start_page: StartPage = 1
    raw: bool = Field(default=False, description="Get a web page's HTML instead of its readable text.")

    def run(self, context: ToolContext) -> str | FileResult:
        fetched = self._download(context)
        if fetched.response.is_success and is_document(fetched.body):
            return read_document(fetched.body, self.start_page, context)
        return self._format_result(fetched, context)

    def _download(self, context: ToolContext) -> Download:
        end_if_stopped(context.stop_signal)
        granted = context.request.authority.permissions
        dialler = Dialler((ANY,) if granted.any_host else granted.network, look_up)
        inspection, headers = context.inspection, self._list_headers(context)
        work = run_in_background(lambda: download(self.url.strip(), dialler, inspection, headers))
        try:
            wait_for_any([work], context.stop_signal, SECONDS)
            end_if_stopped(context.stop_signal)
            if not work.done():
                raise ToolError(f"It had not arrived after {SECONDS} s.")
            return work.result()
        except HostRefused as error:
            raise context.refuse(error.refusal) from None
        except ToolError as error:  # which may quote what a host sent
            raise ToolError(context.request.mask(str(error))) from None
        finally:
            dialler.hang_up()

    def _list_headers(self, context: ToolContext) -> list[tuple[str, str]]:
        return []

    def _format_result(self, fetched: Download, context: ToolContext) -> str:
        response = fetched.response
        notes = [f"[Redirected to {str(response.url)[:2000]}]"] if fetched.was_redirected else []
        kind = response.headers.get("content-type", "").partition(";")[0].strip().lower()[:100]
        text = None if kind.startswith(_BINARY_TYPES) and not kind.endswith("+xml") else fetched.text
        if text is None or "\0" in text:
            size = f"{'over ' * fetched.is_cut}{len(fetched.body):,} bytes"
            shown = f"[It is not text, so it is not shown: {kind or 'no type is given'}, {size}.]"
        else:
            if text and not self.raw and (kind in _HTML_TYPES or (not kind and _HTML_START.match(text))):
                text = read_web_page(context.request.mask(text), str(response.url), context)
            shown = self._format_page(context.request.mask(text).encode(), is_cut=fetched.is_cut)
        if not response.is_success:
            status = f"{response.status_code} {response.reason_phrase}".strip()
            raise ToolError("\n".join([*notes, f"[The server answered {status}.]", shown]))
        return "\n".join([*notes, shown])

    def _format_page(self, data: bytes, *, is_cut: bool) -> str:
        if self.skip_bytes >= len(data):
            return "[The text ends before that.]" if data else "[The response is empty.]"
        end = self.skip_bytes + RESULT_BYTES
        while end < len(data) and data[end] & 0xC0 == 0x80:  # inside a character
            end -= 1
        page = data[self.skip_bytes : end].decode(errors="replace")
        if end < len(data):
            return f"{page}\n[The text goes on, to {len(data):,} bytes. Read on with skip_bytes={end}.]"
        return f"{page}\n[Only the first {BODY_BYTES // MIB} MiB can be fetched.]" if is_cut else page


def _list_header_lines(given: object) -> object:
    """Take headers as a map or as one line too, as models often write them."""
    if isinstance(given, dict):
        return [f"{name}: {value}" for name, value in given.items()]
    return [given] if isinstance(given, str) else given


class FetchWithHeaders(Fetch):
    __doc__ = Fetch.__doc__

    headers: Annotated[list[str], BeforeValidator(_list_header_lines)] = Field(
        default=[],
        max_length=20,
        description="Such as `Authorization: Bearer $NAME` or `Authorization: Basic user:$NAME`, for a credential.",
    )

    def _list_headers(self, context: ToolContext) -> list[tuple[str, str]]:
        credentials = context.inspection.credentials if context.inspection else ()
        placeholders = {credential.name: credential.placeholder for credential in credentials}
        return [_parse_header(line, placeholders) for line in self.headers]


def _parse_header(line: str, placeholders: dict[str, str]) -> tuple[str, str]:
    """Return a header's name and value, with the placeholder of each credential that it names. Raises ToolError."""

    def get_placeholder(variable: re.Match[str]) -> str:
        if variable[1] not in placeholders:
            raise ToolError(f"${variable[1][:80]} is not a credential. Those are: {', '.join(placeholders)}.")
        return placeholders[variable[1]]

    if not (parts := _HEADER.fullmatch(line.strip())):
        raise ToolError(f"{line[:80]!r} is not a header. Write `Name: value`, on one line and in ASCII.")
    if parts[1].lower() in _OWN_HEADERS:
        raise ToolError(f"{parts[1]} cannot be set.")
    scheme, _, login = (value := _VARIABLE.sub(get_placeholder, parts[2])).partition(" ")
    if scheme.lower() == "basic" and ":" in login:
        value = f"Basic {base64.b64encode(login.encode()).decode()}"
    return parts[1], value
