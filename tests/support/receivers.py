"""Real destinations for deliveries, on loopback."""

import asyncio
import json
import ssl
import threading
from dataclasses import dataclass
from email import message_from_bytes, policy
from http.server import BaseHTTPRequestHandler

from aiosmtpd.smtp import SMTP

from tests.support.web import Loopback


@dataclass(frozen=True)
class Request:
    """A request that a `Hook` received."""

    method: str
    path: str
    headers: dict  # names in lower case
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)


class Hook(Loopback):
    """An HTTP server that records every request, then answers with the next of `statuses`, or else with `status`.

    Each is a number, a tuple of it with headers and perhaps a body, HANG (silent until `release()`, then 200), TRICKLE
    (headers that never end) or FLOOD (200, and a body that never ends). `hung_up` is set when a client leaves one of
    the last two.
    """

    HANG, TRICKLE, FLOOD = "hang", "trickle", "flood"

    def __init__(self, *statuses, status=200, certificate=None):
        self.statuses, self.status, self.requests = list(statuses), status, []
        self.hung_up, self._released, self._arrived = threading.Event(), threading.Event(), threading.Condition()
        super().__init__(_Handler, certificate)
        self.url = f"{'https' if certificate else 'http'}://127.0.0.1:{self.port}/hook"

    def __exit__(self, *_):
        self.release()
        super().__exit__()

    def release(self):
        self._released.set()

    def wait_for(self, count=1):
        with self._arrived:
            assert self._arrived.wait_for(lambda: len(self.requests) >= count, 60), f"{len(self.requests)} arrived"
            return list(self.requests)

    def _record(self, request):
        with self._arrived:
            self.requests.append(request)
            self._arrived.notify_all()
            return self.statuses.pop(0) if self.statuses else self.status


class _Handler(BaseHTTPRequestHandler):
    """Handles one request to a `Hook`."""

    def do_POST(self):
        hook, headers = self.server.owner, {name.lower(): value for name, value in self.headers.items()}
        body = self.rfile.read(int(headers.get("content-length", 0)))
        answer = hook._record(Request(self.command, self.path, headers, body))
        if answer == Hook.TRICKLE:
            self._without_end(b"HTTP/1.0 200 OK\r\nX-Slow: ", b"z", 0.02)
        elif answer == Hook.FLOOD:
            self._without_end(b"HTTP/1.0 200 OK\r\n\r\n", b"z" * 2**20, 0)
        elif answer == Hook.HANG:
            hook._released.wait()
            self._reply(200, {})
        else:
            self._reply(*(answer if isinstance(answer, tuple) else (answer, {})))

    do_GET = do_POST

    def _reply(self, status, headers, body=b""):
        body = body or (b"ok" if status == 200 else b"")  # as Slack does
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def _without_end(self, start, more, pause):
        try:
            self.wfile.write(start)
            while not self.server.owner._released.wait(pause):
                self.wfile.write(more)
        except OSError:
            self.server.owner.hung_up.set()

    def log_message(self, *_):
        pass


class Mailbox:
    """An SMTP server. `replies`, such as "451 later", refuse the next messages; the rest are kept in `messages`.

    With a `certificate` it speaks TLS: from the start if `mode` is "ssl", or else after STARTTLS.
    """

    def __init__(self, *replies, certificate=None, mode="starttls"):
        self._tls, self._mode = certificate and ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), mode
        if certificate:
            certificate.configure_cert(self._tls)
        self.replies, self.messages, self.recipients = list(replies), [], []

    def __enter__(self):
        self._loop = loop = asyncio.new_event_loop()
        at_once, later = (self._tls, None) if self._mode == "ssl" else (None, self._tls)
        listening = loop.create_server(
            lambda: SMTP(self, hostname="localhost", loop=loop, tls_context=later), "127.0.0.1", 0, ssl=at_once
        )
        self._server = loop.run_until_complete(listening)
        self.port = self._server.sockets[0].getsockname()[1]
        self.url = f"mailto://127.0.0.1:{self.port}?from=remit@example.com&to=team@example.com"
        if self._tls:
            self.url = f"{self.url.replace('mailto', 'mailtos')}&mode={self._mode}"
        self._thread = threading.Thread(target=loop.run_forever, daemon=True)
        self._thread.start()
        return self

    def __exit__(self, *_):
        asyncio.run_coroutine_threadsafe(self._close(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    async def _close(self):
        self._server.close()
        conversations = asyncio.all_tasks() - {asyncio.current_task()}
        for each in conversations:
            each.cancel()
        await asyncio.gather(*conversations, return_exceptions=True)

    async def handle_DATA(self, _server, _session, envelope):
        if self.replies:
            return self.replies.pop(0)
        self.recipients.append(envelope.rcpt_tos)
        self.messages.append(message_from_bytes(envelope.content, policy=policy.default))
        return "250 OK"
