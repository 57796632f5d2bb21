"""The MCP server that gives a coding agent `finish`, `ask` and the shared tools."""

import hmac
import secrets
import socket
from collections.abc import Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass, field
from queue import SimpleQueue
from typing import Any

from remit.engines.acp.jsonrpc import encode_message, parse_message
from remit.engines.arguments import ToolArguments
from remit.engines.gateway.http_connection import BodyQuota, HttpConnection, HttpRefusal
from remit.engines.reporting import AskArguments, Finish
from remit.engines.tools.table import SharedTools
from remit.model.limits import MIB
from remit.model.loose_json import Json, LooseJson
from remit.sandbox.connections import ConnectionServer
from remit.sandbox.policy.variables import LOOPBACK
from remit.wakeup_pipe import WakeupPipe

SERVER_NAME = "remit"

_VERSIONS = ("2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05")
_CONNECTIONS = 16
_MESSAGE_BYTES = 4 * MIB
_KEY_SECONDS = 30
# For an agent that can only start its MCP servers as programs.
_BRIDGE = 'exec 3<>"/dev/tcp/$0/$1" && echo "$REMIT_TOOLS_KEY" >&3 && { cat <&3 & cat >&3; kill $!; }'


@dataclass(frozen=True)
class ToolCall:
    """An agent's call of one of Remit's tools, waiting for its reply."""

    name: str
    arguments: Json
    reply: Future[tuple[str, bool]] = field(default_factory=Future)
    """The text for the model, and whether the call worked."""


class ToolServer:
    """Serves one attempt's tools over MCP, to callers that have the attempt's key.

    Its threads only queue each call and wait. The thread that runs the agent collects the calls with `take_calls`, and
    sets their replies.
    """

    def __init__(self, shared: SharedTools, *, may_ask: bool, finish: type[Finish] = Finish) -> None:
        self.shared = shared
        self.key = f"remit-{secrets.token_hex(24)}"
        self.tools: dict[str, type[ToolArguments]] = (
            {"ask": AskArguments, "finish": finish} if may_ask else {"finish": finish}
        )
        """The tools that the client answers itself, as they steer the conversation."""
        self.wakeup = WakeupPipe()
        """Readable when `take_calls` has a call to give."""
        self._quota = BodyQuota()
        self._server = ConnectionServer(self._handle_connection, limit=_CONNECTIONS, thread_name="tool-server")
        self._pending: SimpleQueue[ToolCall] = SimpleQueue()
        self._closed: Future[None] = Future()

    def list_tools(self) -> list[tuple[str, str, Json]]:
        """Return each tool's name, description and schema."""
        own = [(name, *tool.describe()) for name, tool in self.tools.items()]
        return own + [(name, tool.description, tool.schema) for name, tool in self.shared.offered.items()]

    def describe_for_http(self, port: int) -> Json:
        """Return the entry of ACP's `mcpServers` by which an agent reaches this server over HTTP."""
        headers = [{"name": "Authorization", "value": f"Bearer {self.key}"}]
        return {"type": "http", "name": SERVER_NAME, "url": f"http://{LOOPBACK}:{port}/mcp", "headers": headers}

    def describe_for_stdio(self, port: int, bash: str) -> Json:
        """Return the entry of ACP's `mcpServers` that starts a bash script as a bridge from stdio to this server."""
        variables = [{"name": "REMIT_TOOLS_KEY", "value": self.key}]
        return {"name": SERVER_NAME, "command": bash, "args": ["-c", _BRIDGE, LOOPBACK, str(port)], "env": variables}

    def take_calls(self) -> Iterator[ToolCall]:
        """Yield the calls that have arrived, each only once."""
        self.wakeup.clear()
        for _ in range(self._pending.qsize()):
            yield self._pending.get()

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
        (self._serve_bridge if is_bridge else self._serve_http)(connection)

    def _serve_bridge(self, connection: socket.socket) -> None:
        with connection.makefile("rb") as lines:
            if not self._is_own_key(lines.readline(200).decode("latin-1")):
                return
            connection.settimeout(None)
            while (line := lines.readline(_MESSAGE_BYTES)).endswith(b"\n"):
                connection.sendall(self._reply_to(line))

    def _serve_http(self, connection: socket.socket) -> None:
        client = HttpConnection(connection, self._quota)
        try:
            while request := client.receive():
                if not self._is_own_key(request.headers.get("authorization", "").rpartition(" ")[2]):
                    raise HttpRefusal(401, "it does not have this attempt's key")
                if (request.method, request.path) != ("POST", "/mcp"):
                    raise HttpRefusal(405 if request.path == "/mcp" else 404, "there is only POST /mcp")
                if len(request.body) > _MESSAGE_BYTES:
                    raise HttpRefusal(413, f"its body is larger than {_MESSAGE_BYTES // MIB} MiB")
                reply = self._reply_to(request.body)
                client.answer(200 if reply else 202, [("content-type", "application/json")], reply)
                if not client.prepare_for_next():
                    return
        except HttpRefusal as refusal:
            headers = [("content-type", "text/plain"), ("connection", "close")]
            client.answer(refusal.status, headers, f"Remit refused this request: {refusal}.".encode())
        finally:
            client.close()

    def _is_own_key(self, given: str) -> bool:
        return hmac.compare_digest(given.strip().encode(), self.key.encode())

    def _reply_to(self, data: bytes) -> bytes:
        """Answer one JSON-RPC message. A notification gets an empty reply."""
        if (message := parse_message(data)) is None:
            return encode_message({"id": None, "error": {"code": -32700, "message": "That is not a JSON object."}})
        if "id" not in message or "method" not in message:
            return b""
        return encode_message(
            {"id": message["id"], **self._handle_method(message["method"], LooseJson(message)["params"])}
        )

    def _handle_method(self, method: object, params: LooseJson) -> Json:
        match method:
            case "initialize":
                wanted = params["protocolVersion"].value
                version = wanted if wanted in _VERSIONS else _VERSIONS[0]
                about = {"name": SERVER_NAME, "version": "1"}
                return {"result": {"protocolVersion": version, "capabilities": {"tools": {}}, "serverInfo": about}}
            case "ping":
                return {"result": {}}
            case "tools/list":
                keys = ("name", "description", "inputSchema")
                return {"result": {"tools": [dict(zip(keys, values, strict=True)) for values in self.list_tools()]}}
            case "tools/call":
                text, succeeded = self._wait_for_reply(ToolCall(params["name"].raw_text, params["arguments"].fields))
                return {"result": {"content": [{"type": "text", "text": text}], "isError": not succeeded}}
        return {"error": {"code": -32601, "message": "This server has only tools."}}

    def _wait_for_reply(self, call: ToolCall) -> tuple[str, bool]:
        self._pending.put(call)
        self.wakeup.wake()
        either: list[Future[Any]] = [call.reply, self._closed]
        wait(either, return_when=FIRST_COMPLETED)
        if not call.reply.done():
            raise ConnectionAbortedError
        return call.reply.result()
