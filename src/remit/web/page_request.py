"""The request that a page's handler receives, and helpers for reading it and for responding."""

import hashlib
import hmac
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any
from urllib.parse import unquote, urlencode
from zoneinfo import ZoneInfo

from starlette.datastructures import ImmutableMultiDict
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response

from remit.control import dashboard
from remit.control.queries.paging import PageWindow
from remit.control.session import Session
from remit.model.errors import BadInput
from remit.schedule.zones import resolve_timezone
from remit.web.rendering import render_html

Form = ImmutableMultiDict[str, str]


@dataclass
class PageRequest:
    """A signed-in person's request for a page, with their session and any form that they sent."""

    http: Request
    session: Session
    credential: str = field(repr=False)
    """The browser's cookie and page key together."""
    form: Form = field(default_factory=Form)

    @property
    def csrf(self) -> str:
        """The token against forged forms, which only a page that was sent to this browser can know."""
        return hmac.new(self.credential.encode(), b"form", hashlib.sha256).hexdigest()

    @cached_property
    def zone(self) -> ZoneInfo | None:
        """The browser's time zone, as zone.js gave it. None, for a browser that gave none, is this machine's."""
        try:
            name = self.http.cookies.get("remit-zone")
            return ZoneInfo(resolve_timezone(unquote(name))) if name else None
        except BadInput:
            return None

    @property
    def target(self) -> str:
        """The task, run or other thing that the path names."""
        return str(self.http.path_params["target"])

    @property
    def revision(self) -> int:
        """The number of the revision that the person was looking at when they sent the form."""
        return parse_whole_number(self.field("revision"))

    def field(self, name: str) -> str:
        return self.form.get(name) or ""

    def query(self, name: str) -> str:
        return self.http.query_params.get(name, "").strip()

    def window(self, limit: int, name: str = "cursor") -> PageWindow:
        """Return the page of a listing that the query parameter `name` asks for."""
        return PageWindow(self.query(name) or None, limit)

    def link(self, /, **changes: object) -> str:
        """Return this page's address with some query parameters changed. None removes one."""
        return build_url(self.http.url.path, **{**self.http.query_params, "done": None, **changes})

    def render(self, template: str, status: int = 200, **values: Any) -> Response:
        """Render a template that extends base.html, which also needs the request and the scheduler's status."""
        pulse = dashboard.get_system_status(self.session)
        return render_html(template, status, request=self, pulse=pulse, now=pulse.now, **values)


def parse_whole_number(text: str) -> int:
    if not (text.isascii() and text.isdigit() and len(text) < 18):
        raise BadInput("A number in that request is missing or wrong. Go back, and load the page again.")
    return int(text)


def build_url(path: str, /, **parameters: object) -> str:
    """Build an address from a path and query parameters, leaving out the empty ones."""
    present = {name: value for name, value in parameters.items() if value not in (None, "")}
    return f"{path}?{urlencode(present, doseq=True)}" if present else path


def redirect(path: str, done: str | None = None) -> Response:
    """Redirect after a form. `done` names one of the confirmations in base.html, for the next page to show."""
    return RedirectResponse(build_url(path, done=done), 303)
