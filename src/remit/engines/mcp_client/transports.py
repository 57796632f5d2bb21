"""The two ways to a server, each with a bound on what it may send and a word on what went wrong."""

import asyncio
import os
import socket
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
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
from remit.sandbox.long_lived import Keeper

MESSAGE_BYTES = 16 * MIB

_TOO_LONG = f"it sent a message of over {MESSAGE_BYTES // MIB} MiB"
_KEPT_ERROR_BYTES = 4 * KIB
_CONNECT_SECONDS = 30.0
_TURNED_AWAY, _NOT_THERE, _BUSY = (401, 403), (404, 410), (408, 429)
_DOWN = (502, 503, 504, *range(520, 531))  # the last are Cloudflare's, for a server that it cannot reach

Streams = tuple[Any, Any]


class Link:
    fault: str | None = None
    """Why the server is of no more use."""
    last_words: str = ""

    def is_outage(self, error: BaseException | None, *, answered_before: bool) -> bool:
        """Whether the server may well come back as it was."""
        return False

    def dismiss(self) -> None:
        """Start to end whatever was started."""

    def wait(self) -> None:
        """Until it has ended."""


class StdioLink(Link):
    """In place of the SDK's, whose server could outlive us and whose lines have no limit."""

    def __init__(self, server: McpServer, authority: Authority, marks: Mapping[str, str]) -> None:
        home = authority.user_home
        argv = [os.path.join(home, word[2:]) if word.startswith("~/") else word for word in server.command]
        base = {"PATH": authority.path, "HOME": home, "USER": account_name(), "LANG": "C.UTF-8"}
        env = {**base, **server.env, **server.secrets, **marks}
        (self._talk, talk), (self._errors, errors) = socket.socketpair(), socket.socketpair()
        with talk, errors:
            self._keeper = Keeper(argv, env, home, authority.umask, talk=talk.fileno(), errors=errors.fileno())

    def dismiss(self) -> None:
        self._keeper.dismiss()

    def wait(self) -> None:
        self._keeper.wait()
        self._talk.close()
        self._errors.close()

    @asynccontextmanager
    async def open(self) -> AsyncIterator[Streams]:
        reader, writer = await asyncio.open_connection(sock=self._talk.dup(), limit=MESSAGE_BYTES)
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
                self._talk.shutdown(socket.SHUT_WR)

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
        async for each in leaving:
            with suppress(OSError):  # the reader reports it
                writer.write(each.message.model_dump_json(by_alias=True, exclude_unset=True).encode() + b"\n")
                await writer.drain()

    async def _read_errors(self, ended: anyio.Event) -> None:
        self._errors.setblocking(False)
        kept = b""
        while chunk := await asyncio.get_running_loop().sock_recv(self._errors, 64 * KIB):
            kept = (kept + chunk)[-_KEPT_ERROR_BYTES:]
            self.last_words = kept.decode(errors="replace")
            await asyncio.sleep(0)  # a flood would otherwise never yield
        ended.set()


class HttpLink(Link):
    def __init__(self, server: McpServer) -> None:
        self._server = server
        self._status = 0

    def is_outage(self, error: BaseException | None, *, answered_before: bool) -> bool:
        if not self.fault:
            is_busy = not answered_before and (self._status in _BUSY or self._status >= 500)
            return is_busy or error is None or isinstance(error, httpx2.TransportError | ConnectionClosedError)
        return self._status in _DOWN or (answered_before and self._status in _NOT_THERE)  # a restart loses the session

    @asynccontextmanager
    async def open(self) -> AsyncIterator[Streams]:
        assert self._server.url
        token = next(iter(self._server.secrets.values()), "").strip()
        bearer = {"Authorization": f"Bearer {token}"} if token else {}
        client = httpx2.AsyncClient(
            headers={"Accept-Encoding": "identity", **bearer},
            timeout=httpx2.Timeout(None, connect=_CONNECT_SECONDS),
            verify=httpx2.create_ssl_context(),
            trust_env=False,
            event_hooks={"response": [self._inspect]},
        )
        async with (
            client,
            streamable_http_client(self._server.url, http_client=client, max_sse_event_size=MESSAGE_BYTES) as streams,
        ):
            yield streams

    async def _inspect(self, response: httpx2.Response) -> None:
        """The SDK reports a lost session or a rejected token as it does any error in a call."""
        if response.request.method == "POST":
            self._status = status = response.status_code
            self.fault = f"it answered HTTP {status}" if status in (*_TURNED_AWAY, *_NOT_THERE, *_DOWN) else None
        if response.headers.get("content-encoding", "identity") != "identity":
            raise httpx2.DecodingError("it compressed its answer, although it was asked not to")
        if not (response.is_success and response.headers.get("content-type", "").startswith("text/event-stream")):
            assert isinstance(response.stream, httpx2.AsyncByteStream)
            response.stream = _Bounded(response.stream, self)


class _Bounded(httpx2.AsyncByteStream):
    def __init__(self, stream: httpx2.AsyncByteStream, link: Link) -> None:
        self._stream, self._link = stream, link

    async def __aiter__(self) -> AsyncIterator[bytes]:
        size = 0
        async for chunk in self._stream:
            if (size := size + len(chunk)) > MESSAGE_BYTES:
                self._link.fault = _TOO_LONG
                raise httpx2.ReadError(_TOO_LONG)
            yield chunk

    async def aclose(self) -> None:
        await self._stream.aclose()
