"""The fetch tool. It runs outside the sandbox, so the dialler is what holds it to the grant."""

from pydantic import Field

from remit.engines.builtin.download import BODY_BYTES, Download, download
from remit.engines.builtin.tool import Tool
from remit.engines.builtin.tool_context import RESULT_BYTES, ToolContext, ToolError
from remit.engines.reporting import ToolRefused
from remit.engines.waiting import end_if_stopped, wait_for_any
from remit.http_client import in_background
from remit.model.access.hosts import ANY
from remit.model.limits import MIB
from remit.sandbox.egress.dial import Dialler, HostRefused, look_up

SECONDS = 60

_BINARY_TYPES = ("image/", "audio/", "video/", "font/", "application/pdf")


class Fetch(Tool):
    """Get the text at an http or https URL. A long one comes a page at a time, and says how to get the next."""

    url: str
    skip_bytes: int = Field(default=0, ge=0, description="Bytes of the text to skip, to get a later page.")

    def use(self, bench: ToolContext) -> str:
        end_if_stopped(bench.watch)
        granted = bench.request.authority.permissions
        dialler = Dialler((ANY,) if granted.any_host else granted.network, look_up)
        work = in_background(lambda: self._show(download(self.url.strip(), dialler), bench))
        try:
            wait_for_any([work], bench.watch, SECONDS)
            end_if_stopped(bench.watch)
            if not work.done():
                raise ToolError(f"It had not arrived after {SECONDS} s.")
            return work.result()
        except HostRefused as refused:
            raise ToolRefused(refused.refusal) from None
        finally:
            dialler.hang_up()

    def _show(self, got: Download, bench: ToolContext) -> str:
        response = got.response
        notes = [f"[Redirected to {str(response.url)[:2000]}]"] if got.was_redirected else []
        kind = response.headers.get("content-type", "").partition(";")[0].strip().lower()[:100]
        text = None if kind.startswith(_BINARY_TYPES) and not kind.endswith("+xml") else got.text
        if text is None or "\0" in text:
            size = f"{'over ' * got.is_cut}{len(got.body):,} bytes"
            shown = f"[It is not text, so it is not shown: {kind or 'no type is given'}, {size}.]"
        else:
            shown = self._page(bench.request.mask(text).encode(), is_cut=got.is_cut)
        if not response.is_success:
            status = f"{response.status_code} {response.reason_phrase}".strip()
            raise ToolError("\n".join([*notes, f"[The server answered {status}.]", shown]))
        return "\n".join([*notes, shown])

    def _page(self, data: bytes, *, is_cut: bool) -> str:
        if self.skip_bytes >= len(data):
            return "[The text ends before that.]" if data else "[The response is empty.]"
        end = self.skip_bytes + RESULT_BYTES
        while end < len(data) and data[end] & 0xC0 == 0x80:  # inside a character
            end -= 1
        page = data[self.skip_bytes : end].decode(errors="replace")
        if end < len(data):
            return f"{page}\n[The text goes on, to {len(data):,} bytes. Read on with skip_bytes={end}.]"
        return f"{page}\n[Only the first {BODY_BYTES // MIB} MiB can be fetched.]" if is_cut else page
