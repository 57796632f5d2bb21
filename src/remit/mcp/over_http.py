"""Serves MCP at /mcp, over streamable HTTP."""

import asyncio
import time
from typing import Any

import anyio
from anyio.to_thread import run_sync
from mcp.server import Server
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from starlette.requests import Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from remit.control.model_tools.dispatch import make_model_session
from remit.control.session import Session
from remit.http.bodies import read_body
from remit.http.errors import error_response, problem_response, wrong_method_response
from remit.http.service import Service, get_service
from remit.mcp.questions import POLL_SECONDS
from remit.mcp.server import Context, TransportHooks, build_server
from remit.model.errors import NotFound, RemitError, TooMany

OPEN_SESSIONS = 100
"""The most MCP sessions that one token may have open."""
IDLE_SECONDS = 3600.0

_METHODS = ("POST", "DELETE")
_SESSION_KEY = "remit.session"


def build() -> ASGIApp:
    return _McpEndpoint(build_server(TransportHooks(_read_session, _charge, _is_closing)))


def _read_session(context: Context) -> Session:
    assert context.request
    session: Session = context.request.scope[_SESSION_KEY]
    return session


def _charge(context: Context, size: int) -> None:
    assert context.request
    get_service(context.request).charge(_read_session(context).actor.owner, size)


def _is_closing(context: Context) -> bool:
    assert context.request
    return get_service(context.request).is_closing


class _McpEndpoint:
    """The ASGI application that authenticates each request, and passes it to its token's MCP sessions."""

    def __init__(self, server: Server[Any]) -> None:
        self._server = server
        self._by_token: dict[str | None, _TokenSessions] = {}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive)
        service = get_service(request)
        try:
            session = await run_sync(service.bearer_session, request)
            if scope["path"].strip("/") != "mcp":
                raise NotFound("There is nothing here. The MCP server is at /mcp.")
            body = await read_body(request)
        except RemitError as error:
            return await error_response(error)(scope, receive, send)
        # Remit sends nothing unasked, so it keeps no stream open that could outlast a token.
        if request.method not in _METHODS:
            refusal = wrong_method_response(_METHODS, "This is an MCP server. Send its messages with POST.")
            return await refusal(scope, receive, send)
        if service.is_closing:
            return await problem_response(503, "closing", "Remit is shutting down.")(scope, receive, send)
        sessions = self._find_or_start_sessions(service, session.actor.token_id)
        return await sessions.handle(
            {**scope, _SESSION_KEY: make_model_session(session, "MCP")}, _replay_body(body, receive), send
        )

    def _find_or_start_sessions(self, service: Service, token_id: str | None) -> "_TokenSessions":
        if token_id not in self._by_token or self._by_token[token_id].has_ended:
            self._by_token = {key: sessions for key, sessions in self._by_token.items() if not sessions.has_ended}
            self._by_token[token_id] = _TokenSessions(self._server, service)
        return self._by_token[token_id]


class _TokenSessions:
    """The MCP sessions of one token, which no other token can reach or crowd out.

    They all end when the token has been idle for `IDLE_SECONDS`, or the server closes.
    """

    def __init__(self, server: Server[Any], service: Service) -> None:
        self.has_ended = False
        self._manager = StreamableHTTPSessionManager(
            server, session_idle_timeout=IDLE_SECONDS, max_sessions=OPEN_SESSIONS
        )
        self._is_running = anyio.Event()
        self._open_requests = 0
        self._used_at = time.monotonic()
        # Sessions outlast requests, and there is no lifespan to hold them.
        self._task = asyncio.create_task(self._run_until_idle(service))

    async def handle(self, scope: Scope, receive: Receive, send: Send) -> None:
        """Pass a request to the SDK, but answer 429 in place of its 503 when there are too many sessions."""
        is_full = False

        async def send_unless_full(message: Message) -> None:
            nonlocal is_full
            is_full |= message.get("status") == 503
            if not is_full:
                await send(message)

        self._open_requests += 1
        try:
            await self._is_running.wait()
            await self._manager.handle_request(scope, receive, send_unless_full)
        finally:
            self._open_requests -= 1
            self._used_at = time.monotonic()
        if is_full:
            full = TooMany(f"This token has {OPEN_SESSIONS} MCP sessions open, which is the limit.", 60)
            await error_response(full)(scope, receive, send)

    async def _run_until_idle(self, service: Service) -> None:
        async with self._manager.run():
            service.mcp_clients += 1
            self._is_running.set()
            while not service.is_closing and (self._open_requests or time.monotonic() - self._used_at < IDLE_SECONDS):
                await anyio.sleep(POLL_SECONDS)
            self.has_ended = True
            service.mcp_clients -= 1
            await anyio.sleep(2 * POLL_SECONDS)  # for open questions to be given up, and their streams to end


def _replay_body(body: bytes, receive: Receive) -> Receive:
    """Wrap `receive` so that it first gives the body, which has been read already."""
    unread = [{"type": "http.request", "body": body, "more_body": False}]

    async def replay() -> Message:
        return unread.pop() if unread else await receive()

    return replay
