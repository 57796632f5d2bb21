"""A scripted model on loopback that speaks the Anthropic, OpenAI (chat and Responses) and Google APIs.

    with ModelServer(call("shell", command="git log"), finish("success", "Three commits.")) as server:
        config = server.provider("scripted")    # for config.toml; the task says `model: scripted:any-name`
        ...
        assert "Add a README" in server.requests[1].results[0]

Each request takes the next step of the script, and the last step answers every request after it. An SDK's retry is a
request like any other.
"""

import json
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

APIS = ("anthropic", "openai-chat", "openai-responses", "google")


@dataclass(frozen=True)
class Call:
    name: str
    arguments: dict | str
    """A string is sent as it stands, which only the OpenAI APIs can do."""

    @property
    def json(self):
        return self.arguments if isinstance(self.arguments, str) else json.dumps(self.arguments)


@dataclass(frozen=True)
class Reply:
    text: str = ""
    calls: tuple[Call, ...] = ()
    tokens: tuple[int, int] | None = (100, 10)
    """Input and output; None reports no usage."""
    cached: int = 0
    """How many of the input tokens came from the provider's cache."""
    out_of_tokens: bool = False


@dataclass(frozen=True)
class HttpError:
    status: int
    message: str = "Scripted error."
    code: str | None = None


@dataclass(frozen=True)
class CutOff:
    """Half of a reply, and then the connection closes."""

    reply: Reply | Call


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
    api: str
    path: str
    headers: dict[str, str]
    """Names in lower case."""
    body: dict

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
        tools = self.body["tools"]
        if self.api == "google":
            tools = [declared for tool in tools for declared in tool["functionDeclarations"]]
        return [tool.get("function", tool)["name"] for tool in tools]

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
                found.append(blocks if isinstance(blocks, str) else "".join(block["text"] for block in blocks))
            elif "functionResponse" in item:
                found.append("".join(map(str, item["functionResponse"]["response"].values())))
        return found


class ModelServer:
    """A step is a Reply, Call, string, HttpError, CutOff, Page or Hang, or a function from Received to one of them."""

    def __init__(self, *steps):
        self._lock = threading.Lock()
        self._hangs = []
        self.play(*steps)
        self._http = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._http.script = self

    def __enter__(self):
        threading.Thread(target=self._http.serve_forever, args=(0.05,), daemon=True).start()
        return self

    def __exit__(self, *_):
        for hang in self._hangs:
            hang.release.set()
        self._http.shutdown()
        self._http.server_close()

    def play(self, *steps):
        """Start a new script, and forget the requests so far."""
        with self._lock:
            self._steps = steps or (HttpError(400, "The script is empty."),)
            self.requests = []

    def url(self, api="openai-chat"):
        return f"http://127.0.0.1:{self._http.server_port}" + ("/v1" if api.startswith("openai") else "")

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
            self._hangs.append(step)
            step.reached.set()
            step.release.wait()
            return step.then
        return step


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        api = _api_at(self.path.partition("?")[0])
        if api is None or body.get("stream"):
            self._send(404, json.dumps({"error": {"message": f"Nothing is scripted for {self.path}."}}))
            return
        request = Received(api, self.path, {name.lower(): value for name, value in self.headers.items()}, body)
        match step := self.server.script._next_step(request):
            case None:
                pass
            case HttpError():
                self._send(step.status, json.dumps(_error(api, step)))
            case Page():
                self._send(200, step.html, kind="text/html")
            case CutOff():
                self._send(200, self._render(request, step.reply), whole=False)
            case _:
                self._send(200, self._render(request, step))

    def _render(self, request, step):
        answer = step if isinstance(step, Reply) else reply(step)
        turn = len(self.server.script.requests)
        calls = {f"call_{turn}_{index}": each for index, each in enumerate(answer.calls)}
        return json.dumps(_RENDERERS[request.api](answer, calls, request.body.get("model")))

    def _send(self, status, text, *, kind="application/json", whole=True):
        data = text.encode()
        self.send_response(status)
        self.send_header("content-type", kind)
        self.send_header("content-length", str(len(data)))
        self.send_header("retry-after-ms", "1")  # the SDKs that honour it retry at once
        self.end_headers()
        self.wfile.write(data if whole else data[: len(data) // 2])

    def log_message(self, *_):
        pass


def _api_at(path):
    if path.startswith("/v1beta/models/") and path.endswith(":generateContent"):
        return "google"
    paths = {"/v1/messages": "anthropic", "/v1/chat/completions": "openai-chat", "/v1/responses": "openai-responses"}
    return paths.get(path)


def _anthropic(answer, calls, model):
    content = [{"type": "text", "text": answer.text}] if answer.text else []
    content += [
        {"type": "tool_use", "id": id, "name": each.name, "input": each.arguments} for id, each in calls.items()
    ]
    given, made = answer.tokens or (0, 0)
    return {
        "id": "msg_scripted",
        "type": "message",
        "role": "assistant",
        "model": model,
        "content": content,
        "stop_reason": "max_tokens" if answer.out_of_tokens else "tool_use" if calls else "end_turn",
        "stop_sequence": None,
        "usage": {
            "input_tokens": given - answer.cached,
            "cache_read_input_tokens": answer.cached,
            "output_tokens": made,
        },
    }


def _openai_chat(answer, calls, model):
    message = {"role": "assistant", "content": answer.text or None}
    if calls:
        message["tool_calls"] = [
            {"id": id, "type": "function", "function": {"name": each.name, "arguments": each.json}}
            for id, each in calls.items()
        ]
    ending = "length" if answer.out_of_tokens else "tool_calls" if calls else "stop"
    body = {"id": "chatcmpl-scripted", "object": "chat.completion", "created": 1_800_000_000, "model": model}
    body["choices"] = [{"index": 0, "message": message, "finish_reason": ending}]
    if answer.tokens:
        body["usage"] = {
            "prompt_tokens": answer.tokens[0],
            "prompt_tokens_details": {"cached_tokens": answer.cached},
            "completion_tokens": answer.tokens[1],
            "total_tokens": sum(answer.tokens),
        }
    return body


def _openai_responses(answer, calls, model):
    text = [{"type": "output_text", "text": answer.text, "annotations": []}]
    said = {"type": "message", "id": "msg_scripted", "role": "assistant", "status": "completed", "content": text}
    output = [said] if answer.text else []
    output += [
        {"type": "function_call", "id": f"fc_{id}", "call_id": id, "name": each.name, "arguments": each.json}
        for id, each in calls.items()
    ]
    body = {"id": "resp_scripted", "object": "response", "created_at": 1_800_000_000, "model": model, "output": output}
    body |= {"status": "completed", "parallel_tool_calls": True, "tool_choice": "auto", "tools": []}
    if answer.out_of_tokens:
        body |= {"status": "incomplete", "incomplete_details": {"reason": "max_output_tokens"}}
    if answer.tokens:
        body["usage"] = {
            "input_tokens": answer.tokens[0],
            "input_tokens_details": {"cached_tokens": answer.cached},
            "output_tokens": answer.tokens[1],
            "output_tokens_details": {"reasoning_tokens": 0},
            "total_tokens": sum(answer.tokens),
        }
    return body


def _google(answer, calls, _model):
    parts = [{"text": answer.text}] if answer.text else []
    parts += [{"functionCall": {"id": id, "name": each.name, "args": each.arguments}} for id, each in calls.items()]
    ending = "MAX_TOKENS" if answer.out_of_tokens else "STOP"
    body = {
        "responseId": "scripted",
        "candidates": [{"content": {"role": "model", "parts": parts}, "finishReason": ending}],
    }
    if answer.tokens:
        body["usageMetadata"] = {
            "promptTokenCount": answer.tokens[0],
            "cachedContentTokenCount": answer.cached,
            "candidatesTokenCount": answer.tokens[1],
            "totalTokenCount": sum(answer.tokens),
        }
    return body


_RENDERERS = dict(zip(APIS, (_anthropic, _openai_chat, _openai_responses, _google), strict=True))

_ERROR_NAMES = {  # Anthropic's type, and Google's status
    400: ("invalid_request_error", "INVALID_ARGUMENT"),
    401: ("authentication_error", "UNAUTHENTICATED"),
    402: ("billing_error", "FAILED_PRECONDITION"),
    403: ("permission_error", "PERMISSION_DENIED"),
    404: ("not_found_error", "NOT_FOUND"),
    429: ("rate_limit_error", "RESOURCE_EXHAUSTED"),
    503: ("overloaded_error", "UNAVAILABLE"),
    529: ("overloaded_error", "UNAVAILABLE"),
}


def _error(api, error):
    kind, status = _ERROR_NAMES.get(error.status, ("api_error", "INTERNAL"))
    if api == "anthropic":
        return {"type": "error", "error": {"type": error.code or kind, "message": error.message}}
    if api == "google":
        return {"error": {"code": error.status, "status": error.code or status, "message": error.message}}
    return {"error": {"type": error.code or kind, "code": error.code, "message": error.message, "param": None}}


def _walk(value):
    yield value
    for child in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        yield from _walk(child)
