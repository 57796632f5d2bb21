"""Declares the API's routes, and checks each request's token, scope, query and body before its route sees it."""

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
from remit.api.shapes.derive import derive_change_shape, derive_shape
from remit.control.disclosure import DocumentKind, disclose_document
from remit.control.documents import Document
from remit.control.session import Session, scope_of
from remit.http.bodies import read_body
from remit.http.service import get_service
from remit.model.access.actor import Scope

PREFIX = "/api/v1"

F = TypeVar("F", bound=Callable[..., Any])
Handler = Callable[[Request], Coroutine[Any, Any, Response]]
RepeatPolicy = Literal["replayed", "shown-once", "own"]
"""How a route answers a repeated `Idempotency-Key`.

`replayed`: with the stored reply. `shown-once`: with an error, since the reply held a secret and was not stored.
`own`: the route handles the key itself.
"""


async def _read_session(request: Request) -> Session:
    session: Session = request.scope["remit.session"]
    return session


# Parameters that many routes take.
Caller = Annotated[Session, Depends(_read_session)]
TaskName = Annotated[str, Path(description="A task's name or id.")]
RunId = Annotated[str, Path(description="A run's id or the start of it, or a task's name for its latest run.")]
Id = Annotated[str, Path(description="The id, or the start of it.")]
TaskFilter = Annotated[str | None, Query(description="Only those of the task with this name or id.")]


@dataclass(frozen=True)
class RoutePolicy:
    """What `GuardedRoute` enforces for one route."""

    scope: Scope | None
    """The scope that the token must hold, or None if any token will do."""
    is_change: bool
    repeat: RepeatPolicy
    brief_kind: DocumentKind | None
    """The kind of document that a change answers with, if a token that may not read gets only its brief form."""


def json_response(document: Document, status: int = 200) -> Response:
    return Response(json.dumps(document), status, media_type="application/json")


class Routes(APIRouter):
    """A group of guarded routes, under one heading of the API's reference."""

    def __init__(self, heading: str) -> None:
        super().__init__(prefix=PREFIX, tags=[heading], route_class=GuardedRoute)

    def declare(
        self,
        route: str,
        use_case: Callable[..., Any] | None,
        status: int = 200,
        *,
        repeat: RepeatPolicy = "replayed",
        document_type: Any = None,
        **options: Any,
    ) -> Callable[[F], F]:
        """Register the decorated function for `route`, such as `GET /tasks`, behind the scope that `use_case` needs.

        The reference describes the answer by the function's return type. A function that returns a `Response` with a
        document in it names that document's type in `document_type`. `options` go to FastAPI.
        """
        method, path = route.split()
        is_change = method != "GET"

        def register(function: F) -> F:
            # Left to FastAPI, the document would be validated and encoded on the one thread that serves everybody.
            @wraps(function)
            def call_and_encode(**arguments: Any) -> Response:
                answer = function(**arguments)
                return answer if isinstance(answer, Response) else json_response(answer, status)

            brief_kind, shape = None, None
            if (returned := document_type or function.__annotations__["return"]) is not Response:
                brief_kind, shape = derive_change_shape(returned) if is_change else (None, derive_shape(returned))
            endpoint: Any = function if iscoroutinefunction(function) else call_and_encode
            endpoint.policy = RoutePolicy(scope_of(use_case) if use_case else None, is_change, repeat, brief_kind)
            summary = function.__name__.replace("_", " ").capitalize()
            self.add_api_route(
                path, endpoint, methods=[method], response_model=shape, status_code=status, summary=summary, **options
            )
            return function

        return register


class GuardedRoute(APIRoute):
    """A route that checks the token and its scope before it reads the body. FastAPI alone would read the body first."""

    @property
    def policy(self) -> RoutePolicy:
        policy: RoutePolicy = vars(self.endpoint)["policy"]
        return policy

    def get_route_handler(self) -> Handler:
        handler = super().get_route_handler()

        async def guard_and_handle(request: Request) -> Response:
            session = request.scope["remit.session"] = await run_sync(get_service(request).bearer_session, request)
            if self.policy.scope:
                session.require(self.policy.scope)
            parsing.check_url(request, self._query_parameters)
            if not self.policy.is_change:
                return await handler(request)
            return self._limit_disclosure(session, await self._handle_change(request, session, handler))

        return guard_and_handle

    async def _handle_change(self, request: Request, session: Session, handler: Handler) -> Response:
        raw = await read_body(request)
        has_key = idempotency.HEADER in request.headers and self.policy.repeat != "own"
        get_service(request).charge(session.actor.owner, len(raw) + has_key * idempotency.USUAL_REPLY_BYTES)
        fields = await run_sync(parsing.parse_body, raw)
        body_type: Any = self.body_field and self.body_field.field_info.annotation
        body = await run_sync(parsing.validate_body, fields, body_type)

        async def handle() -> Response:
            try:
                return await handler(_ParsedRequest(request, body))
            except RequestValidationError as error:  # as a RemitError, which frees the key
                raise parsing.to_bad_input(error) from None

        if not has_key:
            return await handle()
        store_reply = self.policy.repeat == "replayed"
        return await idempotency.handle_once(request, session, fields, handle, store_reply=store_reply)

    def _limit_disclosure(self, session: Session, response: Response) -> Response:
        """Cut the answer to a change down to its brief form, for a token that may not read.

        This comes last, since a replayed reply may have been made when the token held more.
        """
        if session.may_read or not self.policy.brief_kind:
            return response
        document = disclose_document(session, self.policy.brief_kind, json.loads(bytes(response.body)))
        brief = json_response(document, response.status_code)
        brief.headers.update({name: value for name, value in response.headers.items() if name not in brief.headers})
        return brief

    @cached_property
    def _query_parameters(self) -> list[str]:
        dependants = (self.dependant, *self.dependant.dependencies)
        return [field.alias for dependant in dependants for field in dependant.query_params]


class _ParsedRequest(Request):
    """A request that hands FastAPI a body which has been read and validated already."""

    def __init__(self, request: Request, body: Body | None) -> None:
        headers = [(b"content-type", b"application/json"), *request.headers.raw]
        super().__init__({**request.scope, "headers": headers}, request.receive)
        self._parsed = body

    async def body(self) -> bytes:
        return b"{}"

    async def json(self) -> Body | None:
        return self._parsed
