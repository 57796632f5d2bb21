"""One signed-in request for a page, and the ways to answer it."""

import hashlib
import hmac
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlencode

from starlette.datastructures import ImmutableMultiDict
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response

from remit.control import dashboard
from remit.control.queries.paging import Window
from remit.control.session import Session
from remit.model.errors import BadInput
from remit.web.rendering import html

Form = ImmutableMultiDict[str, str]


@dataclass
class PageRequest:
    request: Request
    session: Session
    credential: str = field(repr=False)
    """Its cookie and its page key together."""
    form: Form = field(default_factory=Form)

    @property
    def csrf(self) -> str:
        """Only a page that this browser was sent can know it."""
        return hmac.new(self.credential.encode(), b"form", hashlib.sha256).hexdigest()

    @property
    def target(self) -> str:
        """The task, run or other thing that the path names."""
        return str(self.request.path_params["target"])

    @property
    def revision(self) -> int:
        """The one that the person was looking at."""
        return whole_number(self.field("revision"))

    def field(self, name: str) -> str:
        return self.form.get(name) or ""

    def query(self, name: str) -> str:
        return self.request.query_params.get(name, "").strip()

    def window(self, limit: int, name: str = "cursor") -> Window:
        return Window(self.query(name) or None, limit)

    def link(self, /, **changes: object) -> str:
        """This page's address, with other parameters."""
        return address(self.request.url.path, **{**self.request.query_params, "done": None, **changes})

    def render(self, template: str, status: int = 200, **values: Any) -> Response:
        pulse = dashboard.pulse(self.session)
        return html(template, status, visit=self, pulse=pulse, now=pulse.now, **values)


def whole_number(text: str) -> int:
    if not (text.isascii() and text.isdigit() and len(text) < 18):
        raise BadInput("A number in that request is missing or wrong. Go back, and load the page again.")
    return int(text)


def address(path: str, /, **parameters: object) -> str:
    given = {name: value for name, value in parameters.items() if value not in (None, "")}
    return f"{path}?{urlencode(given, doseq=True)}" if given else path


def go_to(path: str, done: str | None = None) -> Response:
    """`done` names one of the messages in the base template."""
    return RedirectResponse(address(path, done=done), 303)
