"""The server at /mcp, over streamable HTTP."""

import asyncio
import time
from typing import Any

import anyio
from anyio.to_thread import run_sync
from mcp.server import Server
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from starlette.requests import Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from remit.control.model_tools.dispatch import for_a_model
from remit.control.session import Session
from remit.http.bodies import read_body
from remit.http.errors import error_response, problem, wrong_method
from remit.http.service import Service, service_of
from remit.mcp.questions import LOOK_SECONDS
from remit.mcp.server import Carrier, Context, build_server
from remit.model.errors import NotFound, RemitError, TooMany

OPEN_SESSIONS = 100
"""For each token."""
IDLE_SECONDS = 3600.0

_METHODS = ("POST", "DELETE")
_SESSION = "remit.session"


def build() -> ASGIApp:
    return _Endpoint(build_server(Carrier(_session_of, _charge, _is_closing)))


def _session_of(context: Context) -> Session:
    assert context.request
    session: Session = context.request.scope[_SESSION]
    return session


def _charge(context: Context, size: int) -> None:
    assert context.request
    service_of(context.request).charge(_session_of(context).actor.owner, size)


def _is_closing(context: Context) -> bool:
    assert context.request
    return service_of(context.request).is_closing


class _Endpoint:
    def __init__(self, server: Server[Any]) -> None:
        self._server = server
        self._by_token: dict[str | None, _Sessions] = {}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive)
        service = service_of(request)
        try:
            session = await run_sync(service.bearer_session, request)
            if scope["path"].strip("/") != "mcp":
                raise NotFound("There is nothing here. The MCP server is at /mcp.")
            body = await read_body(request)
        except RemitError as error:
            return await error_response(error)(scope, receive, send)
        # Remit sends nothing unasked, so it keeps no stream open that could outlast a token.
        if request.method not in _METHODS:
            refusal = wrong_method(_METHODS, "This is an MCP server. Send its messages with POST.")
            return await refusal(scope, receive, send)
        if service.is_closing:
            return await problem(503, "closing", "Remit is shutting down.")(scope, receive, send)
        sessions = self._sessions_of(service, session.actor.token_id)
        return await sessions.handle({**scope, _SESSION: for_a_model(session, "MCP")}, _again(body, receive), send)

    def _sessions_of(self, service: Service, token_id: str | None) -> "_Sessions":
        if token_id not in self._by_token or self._by_token[token_id].is_over:
            self._by_token = {key: each for key, each in self._by_token.items() if not each.is_over}
            self._by_token[token_id] = _Sessions(self._server, service)
        return self._by_token[token_id]


class _Sessions:
    """Those of one token, which no other token can reach or crowd out."""

    def __init__(self, server: Server[Any], service: Service) -> None:
        self.is_over = False
        self._manager = StreamableHTTPSessionManager(
            server, session_idle_timeout=IDLE_SECONDS, max_sessions=OPEN_SESSIONS
        )
        self._is_running = anyio.Event()
        self._requests = 0
        self._used_at = time.monotonic()
        # Sessions outlast requests, and there is no lifespan to hold them.
        self._task = asyncio.create_task(self._run(service))

    async def handle(self, scope: Scope, receive: Receive, send: Send) -> None:
        is_full = False

        async def unless_full(message: Message) -> None:
            nonlocal is_full
            is_full |= message.get("status") == 503
            if not is_full:
                await send(message)

        self._requests += 1
        try:
            await self._is_running.wait()
            await self._manager.handle_request(scope, receive, unless_full)
        finally:
            self._requests -= 1
            self._used_at = time.monotonic()
        if is_full:
            full = TooMany(f"This token has {OPEN_SESSIONS} MCP sessions open, which is the limit.", 60)
            await error_response(full)(scope, receive, send)

    async def _run(self, service: Service) -> None:
        async with self._manager.run():
            self._is_running.set()
            while not service.is_closing and (self._requests or time.monotonic() - self._used_at < IDLE_SECONDS):
                await anyio.sleep(LOOK_SECONDS)
            self.is_over = True
            await anyio.sleep(2 * LOOK_SECONDS)  # for open questions to be given up, and their streams to end


def _again(body: bytes, receive: Receive) -> Receive:
    unread = [{"type": "http.request", "body": body, "more_body": False}]

    async def replay() -> Message:
        return unread.pop() if unread else await receive()

    return replay
