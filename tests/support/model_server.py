"""A scripted model on loopback that speaks the Anthropic, OpenAI (chat and Responses) and Google APIs.

    with ModelServer(call("shell", command="git log"), finish("success", "Three commits.")) as server:
        config = server.provider("scripted")    # for config.toml; the task says `model: scripted:any-name`
        ...
        assert "Add a README" in server.requests[1].results[0]

Each request takes the next step of the script, and the last step answers every request after it. A retry is a
request like any other. A reply is streamed if the request asks for that. Requests to count tokens take no step.
It also answers at the paths of Azure, Vertex and Bedrock's Converse API, with no streams for the last two.
"""

import json
import re
import socket
import threading
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler

from tests.support.model_replies import RENDERERS, error_body
from tests.support.model_streams import error_event, stream_of
from tests.support.web import Loopback

APIS = ("anthropic", "openai-chat", "openai-responses", "google")
_VERTEX_PATH = (
    r"/v1(?:beta1)?(?:/projects/[^/]+/locations/[^/]+)?/publishers/"
    r"(?:(google)/models/[^/]+:generateContent|(anthropic)/models/[^/]+:rawPredict)"
)
_TOKEN_COUNTS = {
    "/count_tokens": "input_tokens",
    "/input_tokens": "input_tokens",
    ":countTokens": "totalTokens",
    "/count-tokens": "inputTokens",
}


@dataclass(frozen=True)
class Call:
    """A tool call in a scripted reply."""

    name: str
    arguments: dict | str
    """A string is sent as it stands, which only the OpenAI APIs can do."""
    namespace: str | None = None
    """Only the Responses API has these."""

    @property
    def json(self):
        return self.arguments if isinstance(self.arguments, str) else json.dumps(self.arguments)


@dataclass(frozen=True)
class Reply:
    """A scripted reply: its text, its tool calls and the usage that it reports."""

    text: str = ""
    calls: tuple[Call, ...] = ()
    tokens: tuple[int, int] | None = (100, 10)
    """Input and output; None reports no usage."""
    cached: int = 0
    """How many of the input tokens came from the provider's cache."""
    out_of_tokens: bool = False
    cache_written: int = 0
    """How many of the input tokens went into the cache. Google has no such count."""
    thought: int = 0
    """How many of the output tokens were thinking."""
    searches: tuple[str, ...] = ()
    """The queries for which the provider searched the web first. Each finds `model_replies.FOUND`."""
    is_paused: bool = False
    """Whether the reply is to be sent back, so that it can go on. Only Anthropic pauses one."""
    reasoning_details: tuple[dict, ...] = ()
    """As OpenRouter gives a model's thinking, which must be sent back."""
    charged: float | None = None
    """The dollars that OpenRouter says it took."""


@dataclass(frozen=True)
class HttpError:
    """A scripted error response."""

    status: int
    message: str = "Scripted error."
    code: str | None = None
    headers: tuple[tuple[str, str], ...] = ()
    retry_delay: str | None = None
    """The wait that Google asks for in its body, such as "2s"."""


@dataclass(frozen=True)
class CutOff:
    """Half of a reply, and then the connection closes."""

    reply: Reply | Call
    error: HttpError | None = None
    """The last event of a stream."""
    pieces: int | None = None
    """How many of a stream's events come first, if not half."""


@dataclass(frozen=True)
class Pause:
    """Half of a reply, and the rest when `release` is set, or the server closes."""

    reply: Reply | Call | str
    reached: threading.Event = field(default_factory=threading.Event)
    release: threading.Event = field(default_factory=threading.Event)


@dataclass(frozen=True)
class Page:
    """What a server that is no model's would answer."""

    html: str = "<html>Welcome</html>"


@dataclass(frozen=True)
class Hang:
    """No answer until `release` is set, or the server closes."""

    then: Reply | Call | None = None
    reached: threading.Event = field(default_factory=threading.Event)
    release: threading.Event = field(default_factory=threading.Event)


def call(name, /, **arguments):
    return Call(name, arguments)


def finish(outcome="success", summary="Done."):
    return call("finish", outcome=outcome, summary=summary)


def reply(*parts, **options):
    """One response of text and tool calls. A bare string or call is a step too."""
    text = "".join(part for part in parts if isinstance(part, str))
    return Reply(text, tuple(part for part in parts if isinstance(part, Call)), **options)


@dataclass(frozen=True)
class Received:
    """A request that the scripted model received, read alike for every API."""

    api: str
    path: str
    headers: dict[str, str]
    """Names in lower case."""
    body: dict

    @property
    def streams(self):
        return bool(self.body.get("stream")) or ":streamGenerateContent" in self.path

    @property
    def wants_usage(self):
        return bool((self.body.get("stream_options") or {}).get("include_usage"))

    @property
    def model(self):
        return self.path.partition("/models/")[2].rpartition(":")[0] or self.body["model"]

    @property
    def text(self):
        """Every string in the request, a line each."""
        return "\n".join(value for value in _walk(self.body) if isinstance(value, str))

    @property
    def key(self):
        sent = (self.headers.get(name, "") for name in ("authorization", "x-api-key", "x-goog-api-key"))
        return "".join(sent).removeprefix("Bearer ")

    @property
    def tools(self):
        """The names of the tools on offer."""
        tools = list(self.body.get("tools") or ())
        if isinstance(items := self.body.get("input"), list):  # where Codex puts them for its newer models
            tools += [tool for item in items if item.get("type") == "additional_tools" for tool in item["tools"]]
        if self.api == "google":
            tools = [declared for tool in tools for declared in tool.get("functionDeclarations", ())]
        tools = [inner for tool in tools for inner in tool.get("tools", [tool])]  # those in a namespace
        return [tool.get("function", tool).get("name") or tool["type"] for tool in tools]

    @property
    def results(self):
        """The text of each tool result in the conversation so far."""
        found = []
        for item in (value for value in _walk(self.body) if isinstance(value, dict)):
            if item.get("role") == "tool":
                found.append(item["content"])
            elif item.get("type") == "function_call_output":
                found.append(item["output"])
            elif item.get("type") == "tool_result":
                blocks = item["content"]
                found.append(blocks if isinstance(blocks, str) else "".join(block.get("text", "") for block in blocks))
            elif "functionResponse" in item:
                found.append("".join(map(str, item["functionResponse"]["response"].values())))
        return found


@dataclass
class Reported:
    """The usage in all the replies that were sent whole. The cached tokens are part of the input."""

    input_tokens: int = 0
    output_tokens: int = 0
    cached: int = 0
    cache_written: int = 0


class ModelServer(Loopback):
    """A step is a Reply, Call, string, HttpError, CutOff, Pause, Page or Hang, or a function from Received to one."""

    serving = 0
    """How many are open."""

    def __init__(self, *steps, certificate=None):
        super().__init__(_Handler, certificate)
        self._lock = threading.Lock()
        self._hangs = []
        self.connections = []
        self.play(*steps)
        self._scheme = "https" if certificate else "http"

    def __enter__(self):
        ModelServer.serving += 1
        return super().__enter__()

    def __exit__(self, *_):
        ModelServer.serving -= 1
        for hang in self._hangs:
            hang.release.set()
        super().__exit__()
        for connection in self.connections:
            with suppress(OSError):
                socket.socket.shutdown(connection, socket.SHUT_RD)

    def play(self, *steps):
        """Start a new script, and forget the requests and the usage so far."""
        with self._lock:
            self._steps = steps or (HttpError(400, "The script is empty."),)
            self.requests = []
            self.token_counts = []
            self.usage = Reported()

    def url(self, api="openai-chat"):
        return f"{self._scheme}://127.0.0.1:{self.port}" + ("/v1" if api.startswith("openai") else "")

    def provider(self, name="scripted", api="openai-chat", *, key_variable=None, price=None):
        """A table for config.toml. `price` is dollars per million tokens, input and output."""
        lines = [f"[providers.{name}]", f'api = "{api}"', f'url = "{self.url(api)}"']
        if key_variable:
            lines.append(f'key_variable = "{key_variable}"')
        if price:
            lines.append(f"price = {{input = {price[0]}, output = {price[1]}}}")
        return "\n".join(lines) + "\n"

    def _next_step(self, request):
        with self._lock:
            step = self._steps[min(len(self.requests), len(self._steps) - 1)]
            self.requests.append(request)
        if callable(step):
            step = step(request)
        if isinstance(step, Hang):
            self._wait(step)
            return step.then
        return step

    def _wait(self, step):
        self._hangs.append(step)
        step.reached.set()
        step.release.wait()

    def _report(self, answer):
        if answer.tokens:
            with self._lock:
                self.usage.input_tokens += answer.tokens[0]
                self.usage.output_tokens += answer.tokens[1]
                self.usage.cached += answer.cached
                self.usage.cache_written += answer.cache_written


class _Handler(BaseHTTPRequestHandler):
    """Handles one request to the scripted model."""

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        self.server.owner.connections.append(self.connection)
        super().handle()

    def do_POST(self):
        script, path = self.server.owner, self.path.partition("?")[0]
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        request = Received(
            _api_at(path), self.path, {name.lower(): value for name, value in self.headers.items()}, body
        )
        if field := next((field for end, field in _TOKEN_COUNTS.items() if path.endswith(end)), None):
            script.token_counts.append(request)
            self._send(200, json.dumps({field: 100}))
            return
        if request.api is None:
            self._send(404, json.dumps({"error": {"message": f"Nothing is scripted for {self.path}."}}))
            return
        match step := script._next_step(request):
            case None:
                self.close_connection = True
            case HttpError():
                headers = dict(step.headers)
                if not (step.retry_delay or "retry-after" in headers):
                    headers.setdefault("retry-after-ms", "1")  # so that the first retries come at once
                if request.api == "bedrock" and step.code:
                    headers["x-amzn-errortype"] = step.code
                self._send(step.status, json.dumps(error_body(request.api, step)), headers=headers)
            case Page():
                self._send(200, step.html, kind="text/html")
            case _:
                self._answer(request, step)

    def _answer(self, request, step):
        script = self.server.owner
        answer = step.reply if isinstance(step, CutOff | Pause) else step
        answer = answer if isinstance(answer, Reply) else reply(answer)
        turn = next(number for number, each in enumerate([*script.requests, request], 1) if each is request)
        calls = {f"call_{turn}_{index}": each for index, each in enumerate(answer.calls)}
        whole = RENDERERS[request.api](answer, calls, request.body.get("model", "in-the-path"), turn)
        if request.streams:
            events = stream_of(request, whole)
            self._start(200, {"content-type": "text/event-stream", "transfer-encoding": "chunked"})
            pieces = [b"%x\r\n%b\r\n" % (len(event), event) for event in events] + [b"0\r\n\r\n"]
        else:
            data = json.dumps(whole).encode()
            self._start(200, {"content-type": "application/json", "content-length": len(data)})
            pieces = [data[: len(data) // 2], data[len(data) // 2 :]]
        half = step.pieces if isinstance(step, CutOff) and step.pieces is not None else len(pieces) // 2
        self.wfile.writelines(pieces[:half])
        if isinstance(step, CutOff):
            self.close_connection = True
            if step.error and request.streams:
                event = error_event(request.api, error_body(request.api, step.error))
                self.wfile.write(b"%x\r\n%b\r\n0\r\n\r\n" % (len(event), event))
            return
        if isinstance(step, Pause):
            script._wait(step)
        if request.api != "openai-chat" or not request.streams or request.wants_usage:
            script._report(answer)
        self.wfile.writelines(pieces[half:])

    def _send(self, status, text, *, kind="application/json", headers=()):
        data = text.encode()
        self._start(status, {"content-type": kind, "content-length": len(data), **dict(headers)})
        self.wfile.write(data)

    def _start(self, status, headers):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()

    def log_message(self, *_):
        pass


def _api_at(path):
    if path.startswith(("/v1/models/", "/v1beta/models/")) and path.endswith(
        (":generateContent", ":streamGenerateContent")
    ):
        return "google"
    if re.fullmatch(r"/model/[^/]+/converse", path):
        return "bedrock"
    if found := re.fullmatch(_VERTEX_PATH, path):
        return found[1] or found[2]
    path = path.removeprefix("/openai")  # as Azure has it
    paths = {"/v1/messages": "anthropic", "/v1/chat/completions": "openai-chat", "/v1/responses": "openai-responses"}
    return paths.get(path)


def _walk(value):
    yield value
    for child in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        yield from _walk(child)
