"""The MCP server of one attempt. It has `finish` and `ask`, and hands their calls to the thread that runs the agent."""

import hmac
import secrets
import socket
from collections.abc import Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass, field
from queue import SimpleQueue
from typing import Any

from remit.engines.acp.jsonrpc import encoded, parsed
from remit.engines.arguments import Arguments
from remit.engines.gateway.http_connection import BodyQuota, HttpConnection, HttpRefusal
from remit.engines.reporting import Finish, Question
from remit.model.limits import MIB
from remit.model.loose_json import Json, LooseJson
from remit.sandbox.connections import ConnectionServer
from remit.sandbox.policy.variables import LOOPBACK
from remit.wakeup_pipe import WakeupPipe

NAME = "remit"

_VERSIONS = ("2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05")
_CONNECTIONS = 16
_MESSAGE_BYTES = 4 * MIB
_KEY_SECONDS = 30
# For an agent that can only start its MCP servers as programs.
_BRIDGE = 'exec 3<>"/dev/tcp/$0/$1" && echo "$REMIT_TOOLS_KEY" >&3 && { cat <&3 & cat >&3; kill $!; }'


@dataclass(frozen=True)
class ToolCall:
    name: str
    arguments: Json
    reply: Future[tuple[str, bool]] = field(default_factory=Future)
    """The text for the model, and whether the call worked."""


class ToolServer:
    def __init__(self, *, may_ask: bool) -> None:
        self.key = f"remit-{secrets.token_hex(24)}"
        self.tools: dict[str, type[Arguments]] = {"ask": Question, "finish": Finish} if may_ask else {"finish": Finish}
        self.wakeup = WakeupPipe()
        """Readable when `take_calls` has a call to give."""
        self._room = BodyQuota()
        self._server = ConnectionServer(self._handle_connection, limit=_CONNECTIONS, thread_name="tool-server")
        self._new: SimpleQueue[ToolCall] = SimpleQueue()
        self._closed: Future[None] = Future()

    def over_http(self, port: int) -> Json:
        headers = [{"name": "Authorization", "value": f"Bearer {self.key}"}]
        return {"type": "http", "name": NAME, "url": f"http://{LOOPBACK}:{port}/mcp", "headers": headers}

    def over_stdio(self, port: int, bash: str) -> Json:
        variables = [{"name": "REMIT_TOOLS_KEY", "value": self.key}]
        return {"name": NAME, "command": bash, "args": ["-c", _BRIDGE, LOOPBACK, str(port)], "env": variables}

    def errands(self) -> Iterator[ToolCall]:
        self.wakeup.clear()
        for _ in range(self._new.qsize()):
            yield self._new.get()

    def serve(self, connection: socket.socket) -> None:
        """Take over a connected socket, and return at once."""
        self._server.serve(connection)

    def close(self) -> None:
        self._server.close()
        self._closed.set_result(None)
        self.wakeup.close()

    def _handle_connection(self, connection: socket.socket) -> None:
        connection.settimeout(_KEY_SECONDS)
        # A request starts with a method in capitals, and the bridge with the key.
        is_bridge = connection.recv(1, socket.MSG_PEEK).islower()
        (self._answer_lines if is_bridge else self._answer_requests)(connection)

    def _answer_lines(self, connection: socket.socket) -> None:
        with connection.makefile("rb") as lines:
            if not self._is_key(lines.readline(200).decode("latin-1")):
                return
            connection.settimeout(None)
            while (line := lines.readline(_MESSAGE_BYTES)).endswith(b"\n"):
                connection.sendall(self._reply(line))

    def _answer_requests(self, connection: socket.socket) -> None:
        client = HttpConnection(connection, self._room)
        try:
            while asked := client.receive():
                if not self._is_key(asked.headers.get("authorization", "").rpartition(" ")[2]):
                    raise HttpRefusal(401, "it does not have this attempt's key")
                if (asked.method, asked.path) != ("POST", "/mcp"):
                    raise HttpRefusal(405 if asked.path == "/mcp" else 404, "there is only POST /mcp")
                if len(asked.body) > _MESSAGE_BYTES:
                    raise HttpRefusal(413, f"its body is larger than {_MESSAGE_BYTES // MIB} MiB")
                reply = self._reply(asked.body)
                client.answer(200 if reply else 202, [("content-type", "application/json")], reply)
                if not client.go_on():
                    return
        except HttpRefusal as refused:
            headers = [("content-type", "text/plain"), ("connection", "close")]
            client.answer(refused.status, headers, f"Remit refused this request: {refused}.".encode())
        finally:
            client.close()

    def _is_key(self, given: str) -> bool:
        return hmac.compare_digest(given.strip().encode(), self.key.encode())

    def _reply(self, data: bytes) -> bytes:
        if (message := parsed(data)) is None:
            return encoded({"id": None, "error": {"code": -32700, "message": "That is not a JSON object."}})
        if "id" not in message or "method" not in message:
            return b""
        return encoded({"id": message["id"], **self._answer(message["method"], LooseJson(message)["params"])})

    def _answer(self, method: object, params: LooseJson) -> Json:
        match method:
            case "initialize":
                wanted = params["protocolVersion"].value
                version = wanted if wanted in _VERSIONS else _VERSIONS[0]
                about = {"name": NAME, "version": "1"}
                return {"result": {"protocolVersion": version, "capabilities": {"tools": {}}, "serverInfo": about}}
            case "ping":
                return {"result": {}}
            case "tools/list":
                described = ((name, *tool.described()) for name, tool in self.tools.items())
                keys = ("name", "description", "inputSchema")
                return {"result": {"tools": [dict(zip(keys, each, strict=True)) for each in described]}}
            case "tools/call":
                said, worked = self._hand_over(ToolCall(params["name"].raw_text, params["arguments"].fields))
                return {"result": {"content": [{"type": "text", "text": said}], "isError": not worked}}
        return {"error": {"code": -32601, "message": "This server has only tools."}}

    def _hand_over(self, errand: ToolCall) -> tuple[str, bool]:
        self._new.put(errand)
        self.wakeup.wake()
        either: list[Future[Any]] = [errand.reply, self._closed]
        wait(either, return_when=FIRST_COMPLETED)
        if not errand.reply.done():
            raise ConnectionAbortedError
        return errand.reply.result()
