"""Web sites on loopback, and names for them that no name server is asked about."""

import socket
import ssl
import sys
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Names(dict):
    """A resolver that knows only what it is given, and remembers what it was asked."""

    def __init__(self, known=()):
        super().__init__(known)
        self.asked = []

    def __call__(self, name):
        self.asked.append(name)
        if name not in self:
            raise socket.gaierror(socket.EAI_NONAME, "Name or service not known")
        return self[name]() if callable(self[name]) else self[name]


class _Server(ThreadingHTTPServer):
    """An HTTP server that does not report a client for hanging up."""

    def handle_error(self, *about):
        if not isinstance(sys.exception(), OSError):  # a client may hang up whenever it likes
            super().handle_error(*about)


class Loopback:
    """An HTTP server on a free port, whose handlers find it as `server.owner`."""

    def __init__(self, handler, certificate=None):
        self._http = _Server(("127.0.0.1", 0), handler)
        self._http.owner = self
        self.port = self._http.server_port
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            certificate.configure_cert(context)
            self._http.socket = context.wrap_socket(self._http.socket, server_side=True)

    def __enter__(self):
        threading.Thread(target=self._http.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._http.shutdown()
        self._http.server_close()


class Website(Loopback):
    """`pages` maps a path to (status, headers, body), or to a function of the handler. Any other path says hello."""

    def __init__(self, certificate=None):
        super().__init__(_Handler, certificate)
        self.pages, self.requests = {}, []


class _Handler(BaseHTTPRequestHandler):
    """Handles one request to a `Website`."""

    protocol_version = "HTTP/1.1"

    def do_GET(self):
        self.server.owner.requests.append((self.path, self.headers))
        page = self.server.owner.pages.get(self.path, (200, {}, b"hello"))
        with suppress(ConnectionError):
            page(self) if callable(page) else self.reply(*page)

    do_POST = do_PUT = do_HEAD = do_GET

    def reply(self, status, headers, body):
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    def log_message(self, *_):
        pass
