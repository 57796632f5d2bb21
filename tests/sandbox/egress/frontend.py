"""An egress proxy behind a listener, with the names a.test and b.test for loopback."""

import os
import socket
import subprocess
import threading
from contextlib import suppress

from remit.model.access.request_rules import parse_network
from remit.sandbox.egress import proxy
from remit.sandbox.egress.authority import CertificateAuthority
from remit.sandbox.egress.inspection import Inspection
from remit.sandbox.egress.inspector import Inspector
from tests.support.web import Names

LOCAL = "127.0.0.1"


class ProxyFrontend:
    """Stands in for the supervisor, which hands the proxy each connection. With `trusted`, the proxy inspects."""

    def __init__(self, network, credentials=(), trusted=None):
        self.names = Names({"a.test": [LOCAL], "b.test": [LOCAL]})
        self.refusals, self.warnings, self.inspector = [], [], None
        self.env = {"PATH": os.environ["PATH"]}
        network = parse_network(network)
        if trusted:
            trusted.write_bytes((authority := CertificateAuthority()).certificate)
            self.inspector = Inspector(Inspection(network, credentials, authority, self.warnings.append, self.names))
            self.env["CURL_CA_BUNDLE"] = self.env["SSL_CERT_FILE"] = str(trusted)
        self.proxy = proxy.EgressProxy(
            network, self.refusals.append, inspector=self.inspector, warn=self.warnings.append, resolve=self.names
        )
        self.serve = self.proxy.serve
        self.listener = socket.create_server((LOCAL, 0))
        self.port = self.listener.getsockname()[1]
        self.url = f"http://{LOCAL}:{self.port}"
        threading.Thread(target=self._accept, daemon=True).start()

    def _accept(self):
        with suppress(OSError), self.listener:
            while True:
                client = self.listener.accept()[0]
                self.serve(client)

    def curl(self, *arguments, stdin=b""):
        argv = ["curl", "-q", "-sS", "--proxy", self.url, *arguments]
        return subprocess.run(argv, input=stdin, capture_output=True, env=self.env)

    def send(self, text):
        client = socket.create_connection(self.listener.getsockname(), timeout=20)
        client.sendall(text.encode())
        return client

    def close(self):
        self.proxy.close()
        self.listener.shutdown(socket.SHUT_RDWR)


def until_closed(client):
    data = b""
    with client, suppress(ConnectionResetError):
        while chunk := client.recv(65536):
            data += chunk
    return data
