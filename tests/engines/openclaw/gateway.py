"""Answers on loopback as OpenClaw 2026.9.6 was seen to. `python -m tests.engines.openclaw.real` checks that."""

import json
import threading
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from remit.control import secrets
from tests.engines.openclaw.installed import TOKEN


@dataclass
class Turn:
    """The script for one turn of the fake gateway's agent."""

    text: str = ""
    finish: dict | None = None
    error: tuple[str, str] | None = None
    then: str = "ends"
    """Or, after its text: `works` until its caller hangs up, `freezes`, or `dies`."""
    tokens: tuple[int, int] = (100, 10)
    reached: threading.Event = field(default_factory=threading.Event)


def finishes(outcome="success", summary="Done.", text=""):
    return Turn(text, {"outcome": outcome, "summary": summary})


def connect(world, url, token=TOKEN):
    world.configure(f'[openclaw]\nurl = "{url}"')
    secrets.put(world.session, "OPENCLAW_GATEWAY_TOKEN", token)


class Gateway(ThreadingHTTPServer):
    """A fake OpenClaw gateway, which plays scripted turns."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.turns, self.requests, self.is_on = [], [], True
        self.closing, self.hung_up = threading.Event(), threading.Event()
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def close(self):
        self.closing.set()
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    """Handles one request to the fake gateway."""

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        if not self.server.is_on or self.path != "/v1/responses":
            self._start(404, "text/plain", "Not Found")
        elif self.headers["authorization"] != f"Bearer {TOKEN}":
            self._refuse(401, "unauthorized", "Unauthorized")
        elif "input" not in body:
            self._refuse(400, "invalid_request_error", "model: Invalid input")
        else:
            self.server.requests.append((self.headers, body))
            with suppress(OSError):
                self._stream(self.server.turns.pop(0))

    def _stream(self, turn):
        self._start(200, "text/event-stream")
        self._event("created", response={"status": "in_progress", "output": []})
        for start in range(0, len(turn.text), 7):
            self._event("output_text.delta", delta=turn.text[start : start + 7])
        turn.reached.set()
        if turn.then == "works":
            self.rfile.read()
            self.server.hung_up.set()
        elif turn.then == "freezes":
            self.server.closing.wait()
        elif turn.then == "ends":
            output = [{"type": "message", "content": [{"type": "output_text", "text": turn.text}]}]
            if turn.finish:
                output.append({"type": "function_call", "name": "finish", "arguments": json.dumps(turn.finish)})
            status = "failed" if turn.error else "completed"
            usage = {"input_tokens": turn.tokens[0], "output_tokens": turn.tokens[1]}
            response = {"status": status, "output": output, "usage": usage}
            if turn.error:
                response |= {"output": [], "error": dict(zip(("code", "message"), turn.error, strict=True))}
            self._event(status, response=response)
            self.wfile.write(b"data: [DONE]\n\n")

    def _event(self, kind, **fields):
        data = json.dumps({"type": f"response.{kind}", **fields})
        self.wfile.write(f"event: response.{kind}\ndata: {data}\n\n".encode())

    def _refuse(self, status, kind, message):
        self._start(status, "application/json", json.dumps({"error": {"message": message, "type": kind}}))

    def _start(self, status, kind, text=""):
        self.send_response(status)
        self.send_header("content-type", f"{kind}; charset=utf-8")
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, *_):
        pass
