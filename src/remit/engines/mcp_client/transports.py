"""The two transports to an MCP server, stdio and HTTP. Each bounds what the server may send, and says what failed."""

import asyncio
import os
import socket
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from http import HTTPStatus
from typing import Any

import anyio
import httpx2
from anyio.streams.memory import MemoryObjectReceiveStream, MemoryObjectSendStream
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.exceptions import ConnectionClosedError
from mcp.shared.message import SessionMessage
from mcp_types import jsonrpc_message_adapter

from remit.home import account_name
from remit.model.limits import KIB, MIB
from remit.model.mcp_servers import McpServer
from remit.model.request import Authority
from remit.sandbox.long_lived import LongLivedProcess

MESSAGE_BYTES = 16 * MIB

_TOO_LONG = f"it sent a message of over {MESSAGE_BYTES // MIB} MiB"
_KEPT_ERROR_BYTES = 4 * KIB
_CONNECT_SECONDS = 30.0
_UNAUTHORISED, _NOT_FOUND, _BUSY = (401, 403), (404, 410), (408, 429)
_DOWN = (502, 503, 504, *range(520, 531))  # the last are Cloudflare's, for a server that it cannot reach

Streams = tuple[Any, Any]


class McpTransport:
    """What the transports have in common. Each also has `open`, which gives the SDK's client its streams."""

    fault: str | None = None
    """Why the server is of no more use."""
    stderr_tail: str = ""
    """The end of what the server's program has printed to its standard error."""
    asks_for_login = False
    """Whether a server that was sent no credential has asked for one."""

    def is_outage(self, error: BaseException | None, *, answered_before: bool) -> bool:
        """Whether the server may well come back as it was."""
        return False

    def dismiss(self) -> None:
        """Begin to end any program that was started."""

    def wait(self) -> None:
        """Wait until any program that was started has ended."""


class StdioTransport(McpTransport):
    """Starts a server as a program. The SDK's own transport could let it outlive us, and has no limit on lines."""

    def __init__(self, server: McpServer, authority: Authority, variables: Mapping[str, str]) -> None:
        home = authority.user_home
        argv = [os.path.join(home, word[2:]) if word.startswith("~/") else word for word in server.command]
        base = {"PATH": authority.path, "HOME": home, "USER": account_name(), "LANG": "C.UTF-8"}
        env = {**base, **server.env, **server.secrets, **variables}
        (self._messages, stdio), (self._errors, errors) = socket.socketpair(), socket.socketpair()
        with stdio, errors:
            self._process = LongLivedProcess(
                argv, env, home, authority.umask, stdio=stdio.fileno(), errors=errors.fileno()
            )

    def dismiss(self) -> None:
        self._process.request_stop()

    def wait(self) -> None:
        self._process.wait()
        self._messages.close()
        self._errors.close()

    @asynccontextmanager
    async def open(self) -> AsyncIterator[Streams]:
        reader, writer = await asyncio.open_connection(sock=self._messages.dup(), limit=MESSAGE_BYTES)
        arriving, incoming = anyio.create_memory_object_stream[SessionMessage]()
        outgoing, leaving = anyio.create_memory_object_stream[SessionMessage]()
        try:
            async with anyio.create_task_group() as tasks:
                tasks.start_soon(self._read, reader, arriving, errors_ended := anyio.Event())
                tasks.start_soon(self._write, writer, leaving)
                tasks.start_soon(self._read_errors, errors_ended)
                yield incoming, outgoing
                tasks.cancel_scope.cancel()
        finally:
            writer.transport.abort()
            with suppress(OSError):
                self._messages.shutdown(socket.SHUT_WR)

    async def _read(
        self, reader: asyncio.StreamReader, arriving: MemoryObjectSendStream[SessionMessage], errors_ended: anyio.Event
    ) -> None:
        with arriving, suppress(anyio.BrokenResourceError):
            try:
                while line := await reader.readline():
                    with suppress(ValueError):  # many servers print a greeting
                        message = jsonrpc_message_adapter.validate_json(line.decode(errors="replace"), by_name=False)
                        await arriving.send(SessionMessage(message))
            except ValueError:
                self.fault = _TOO_LONG
                return
            except OSError:
                pass
            with anyio.move_on_after(1):
                await errors_ended.wait()
            self.fault = "its program ended"

    async def _write(self, writer: asyncio.StreamWriter, leaving: MemoryObjectReceiveStream[SessionMessage]) -> None:
        async for outgoing_message in leaving:
            with suppress(OSError):  # the reader reports it
                writer.write(
                    outgoing_message.message.model_dump_json(by_alias=True, exclude_unset=True).encode() + b"\n"
                )
                await writer.drain()

    async def _read_errors(self, ended: anyio.Event) -> None:
        self._errors.setblocking(False)
        kept = b""
        while chunk := await asyncio.get_running_loop().sock_recv(self._errors, 64 * KIB):
            kept = (kept + chunk)[-_KEPT_ERROR_BYTES:]
            self.stderr_tail = kept.decode(errors="replace")
            await asyncio.sleep(0)  # a flood would otherwise never yield
        ended.set()


class HttpTransport(McpTransport):
    """Reaches a server over streamable HTTP, with its secret as a bearer token, or signed in by `auth`."""

    def __init__(self, server: McpServer, auth: httpx2.Auth | None) -> None:
        self._server, self._auth = server, auth
        self._status = 0

    def is_outage(self, error: BaseException | None, *, answered_before: bool) -> bool:
        if not self.fault:
            is_busy = not answered_before and (self._status in _BUSY or self._status >= 500)
            return is_busy or error is None or isinstance(error, httpx2.TransportError | ConnectionClosedError)
        return self._status in _DOWN or (answered_before and self._status in _NOT_FOUND)  # a restart loses the session

    @asynccontextmanager
    async def open(self) -> AsyncIterator[Streams]:
        assert self._server.url
        token = next(iter(self._server.secrets.values()), "").strip()
        bearer = {"Authorization": f"Bearer {token}"} if token else {}
        client = httpx2.AsyncClient(
            headers={"Accept-Encoding": "identity", **bearer},
            timeout=httpx2.Timeout(None, connect=_CONNECT_SECONDS),
            verify=httpx2.create_ssl_context(),
            auth=self._auth,
            trust_env=False,
            event_hooks={"response": [self._inspect_response]},
        )
        async with (
            client,
            streamable_http_client(self._server.url, http_client=client, max_sse_event_size=MESSAGE_BYTES) as streams,
        ):
            yield streams

    async def _inspect_response(self, response: httpx2.Response) -> None:
        """Note a lost session or a rejected token, which the SDK reports like any error in a call. Bound the body."""
        if response.request.method == "POST":
            self._status = status = response.status_code
            rejections = () if self._auth else _UNAUTHORISED  # `auth` renews the token, or raises its own error
            self.fault = f"it answered HTTP {status}" if status in (*rejections, *_NOT_FOUND, *_DOWN) else None
            self.asks_for_login = status == HTTPStatus.UNAUTHORIZED and self._server.takes_login and not self._auth
        if response.headers.get("content-encoding", "identity") != "identity":
            raise httpx2.DecodingError("it compressed its answer, although it was asked not to")
        if not (response.is_success and response.headers.get("content-type", "").startswith("text/event-stream")):
            assert isinstance(response.stream, httpx2.AsyncByteStream)
            response.stream = _BoundedStream(response.stream, self)


class _BoundedStream(httpx2.AsyncByteStream):
    def __init__(self, stream: httpx2.AsyncByteStream, transport: McpTransport) -> None:
        self._stream, self._transport = stream, transport

    async def __aiter__(self) -> AsyncIterator[bytes]:
        size = 0
        async for chunk in self._stream:
            if (size := size + len(chunk)) > MESSAGE_BYTES:
                self._transport.fault = _TOO_LONG
                raise httpx2.ReadError(_TOO_LONG)
            yield chunk

    async def aclose(self) -> None:
        await self._stream.aclose()
