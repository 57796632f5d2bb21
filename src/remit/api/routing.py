"""How a route is declared, and what every request goes through before it gets there."""

import json
from collections.abc import Callable, Coroutine
from dataclasses import dataclass
from functools import cached_property, wraps
from inspect import iscoroutinefunction
from typing import Annotated, Any, Literal, TypeVar

from anyio.to_thread import run_sync
from fastapi import APIRouter, Depends, Path, Query
from fastapi.exceptions import RequestValidationError
from fastapi.routing import APIRoute
from starlette.requests import Request
from starlette.responses import Response

from remit.api import idempotency, parsing
from remit.api.parsing import Body
from remit.api.shapes.brief import AFTER_A_CHANGE
from remit.control.disclosure import disclosed
from remit.control.session import Session, scope_of
from remit.http.bodies import read_body
from remit.http.service import service_of
from remit.model.access.actor import Scope

PREFIX = "/api/v1"

F = TypeVar("F", bound=Callable[..., Any])
Handler = Callable[[Request], Coroutine[Any, Any, Response]]
Repeat = Literal["replayed", "shown-once", "own"]
"""What a repeated idempotency key gets: the stored reply, word that it held a secret, or what the route makes of it."""


async def _caller(request: Request) -> Session:
    session: Session = request.scope["remit.session"]
    return session


Caller = Annotated[Session, Depends(_caller)]
TaskName = Annotated[str, Path(description="A task's name or id.")]
RunId = Annotated[str, Path(description="A run's id or the start of it, or a task's name for its latest run.")]
Id = Annotated[str, Path(description="The id, or the start of it.")]
OfTask = Annotated[str | None, Query(description="Only those of the task with this name or id.")]


@dataclass(frozen=True)
class Rules:
    scope: Scope | None
    """None: any token will do."""
    changes: bool
    repeat: Repeat
    kind: str | None = None
    """Of the document that a change answers with, if reading all of that takes a scope."""


def reply(document: Any, status: int = 200) -> Response:
    return Response(json.dumps(document), status, media_type="application/json")


class Routes(APIRouter):
    def __init__(self, heading: str) -> None:
        super().__init__(prefix=PREFIX, tags=[heading], route_class=Guarded)

    def offer(
        self,
        route: str,
        use_case: Callable[..., Any] | None,
        shape: Any,
        status: int = 200,
        *,
        repeat: Repeat = "replayed",
        **options: Any,
    ) -> Callable[[F], F]:
        """`route` is a method and a path. It needs the scope of `use_case`, and gives a document of that shape."""
        method, path = route.split()
        kind, shape = (None, shape) if method == "GET" else AFTER_A_CHANGE.get(shape, (None, shape))

        def declare(function: F) -> F:
            # Left to FastAPI, the document would be validated and encoded on the one thread that serves everybody.
            @wraps(function)
            def encoding(**arguments: Any) -> Response:
                return found if isinstance(found := function(**arguments), Response) else reply(found, status)

            endpoint: Any = function if iscoroutinefunction(function) else encoding
            endpoint.rules = Rules(scope_of(use_case) if use_case else None, method != "GET", repeat, kind)
            summary = function.__name__.replace("_", " ").capitalize()
            self.add_api_route(
                path, endpoint, methods=[method], response_model=shape, status_code=status, summary=summary, **options
            )
            return function

        return declare


class Guarded(APIRoute):
    """The token, then the scope, and only then the body. FastAPI by itself would read the body first."""

    @property
    def rules(self) -> Rules:
        rules: Rules = vars(self.endpoint)["rules"]
        return rules

    def get_route_handler(self) -> Handler:
        handler = super().get_route_handler()

        async def guarded(request: Request) -> Response:
            session = request.scope["remit.session"] = await run_sync(service_of(request).bearer_session, request)
            if self.rules.scope:
                session.require(self.rules.scope)
            parsing.check_address(request, self._parameters)
            if not self.rules.changes:
                return await handler(request)
            return self._disclosed(session, await self._change(request, session, handler))

        return guarded

    async def _change(self, request: Request, session: Session, handler: Handler) -> Response:
        raw = await read_body(request)
        is_keyed = idempotency.HEADER in request.headers and self.rules.repeat != "own"
        service_of(request).charge(session.actor.owner, len(raw) + is_keyed * idempotency.USUAL_REPLY_BYTES)
        found = await run_sync(parsing.parse, raw)
        kind: Any = self.body_field and self.body_field.field_info.annotation
        body = await run_sync(parsing.validated, found, kind)

        async def answer() -> Response:
            try:
                return await handler(_Parsed(request, body))
            except RequestValidationError as error:  # as a refusal, which frees the key
                raise parsing.refusal_of(error) from None

        if not is_keyed:
            return await answer()
        return await idempotency.once(request, session, found, answer, keep=self.rules.repeat == "replayed")

    def _disclosed(self, session: Session, response: Response) -> Response:
        """Last of all, since a reply that is replayed may have been made for a token that held more."""
        if session.may_read or not self.rules.kind:
            return response
        brief = reply(disclosed(session, self.rules.kind, json.loads(bytes(response.body))), response.status_code)
        brief.headers.update({name: value for name, value in response.headers.items() if name not in brief.headers})
        return brief

    @cached_property
    def _parameters(self) -> list[str]:
        dependants = (self.dependant, *self.dependant.dependencies)
        return [field.alias for each in dependants for field in each.query_params]


class _Parsed(Request):
    """Hands FastAPI a body that has been read and validated already."""

    def __init__(self, request: Request, body: Body | None) -> None:
        headers = [(b"content-type", b"application/json"), *request.headers.raw]
        super().__init__({**request.scope, "headers": headers}, request.receive)
        self._parsed = body

    async def body(self) -> bytes:
        return b"{}"

    async def json(self) -> Body | None:
        return self._parsed
