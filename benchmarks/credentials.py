"""What the egress proxy adds when it opens TLS for a credential: the same HTTPS requests through it and directly."""

import multiprocessing
import socket
import ssl
import statistics
import time
from collections.abc import Callable
from contextlib import closing
from functools import partial
from http.client import HTTPSConnection
from http.server import BaseHTTPRequestHandler
from multiprocessing.connection import Connection
from typing import Any

import trustme

from benchmarks.rounds import verdict
from remit.model.limits import MIB
from remit.sandbox.egress.authority import CertificateAuthority
from remit.sandbox.egress.inspection import HostCredential, Inspection
from remit.sandbox.egress.inspector import Inspector
from remit.sandbox.egress.proxy import EgressProxy
from tests.support.web import Loopback

PAIRS, NEW_PAIRS, TRANSFERS = 1_000, 100, 5
TRANSFER_MIB = 256
LOCAL = "127.0.0.1"
VALUE, PLACEHOLDER = "bench-Zq81xWv47LmNp02RtYb65Kd", "remit_placeholder_bench"
BLOCK = (b'{"id": 48213, "customer": "Ada", "item": "blue teapot", "paid": true}\n' * 16_000)[:MIB]

Connect = Callable[[], HTTPSConnection]


def rows() -> list[str]:
    """The site, the proxy and the client are a process each, as in a run."""
    processes = multiprocessing.get_context("spawn")
    ours, theirs = processes.Pipe()
    started = []

    def start(target: Callable[..., None], *arguments: object) -> Any:
        started.append(processes.Process(target=target, args=(theirs, *arguments), daemon=True))
        started[-1].start()
        return ours.recv()

    try:
        site, real = start(_site)
        proxy, attempts = start(_proxy, site, real)
        ways = (
            (partial(_connect, ssl.create_default_context(cadata=real), site), VALUE),
            (partial(_connect, ssl.create_default_context(cadata=attempts), site, proxy), PLACEHOLDER),
        )
        with closing(ways[0][0]()) as direct, closing(ways[1][0]()) as through:
            kept = [(_time_request(direct, VALUE), _time_request(through, PLACEHOLDER)) for _ in range(PAIRS)]
        new = [[_time_request(connect(), token) for connect, token in ways] for _ in range(NEW_PAIRS)]
        return [
            _latency_row("on a kept connection", kept, most=2),
            _latency_row("on a new connection", new),
            *(
                _rate_row(name, [[_measure_rate(*way, method) for way in ways] for _ in range(TRANSFERS)])
                for name, method in (("Download", "GET"), ("Upload", "PUT"))
            ),
        ]
    finally:
        for process in started:
            process.kill()
            process.join()


def _latency_row(how: str, pairs: list[Any], most: float | None = None) -> str:
    direct, through = (statistics.median(times) for times in zip(*pairs, strict=True))
    added = statistics.median(slow - fast for fast, slow in pairs)
    target = f"adds under {most}: {verdict(added < most)}, {added:.2f}" if most else ""
    label = f"Request with a credential, {how}, ms"
    return f"| {label} | {through:.2f} | Directly: {direct:.2f} | {through / direct:.2f} | {target} |"


def _rate_row(name: str, pairs: list[list[float]]) -> str:
    direct, through = (statistics.median(rates) for rates in zip(*pairs, strict=True))
    ratio = statistics.median(slow / fast for fast, slow in pairs)
    target = f"200, or a ratio of 0.25: {verdict(through >= 200 or ratio >= 0.25)}"
    return f"| {name} with a credential, MiB/s | {through:,.0f} | Directly: {direct:,.0f} | {ratio:.2f} | {target} |"


def _connect(context: ssl.SSLContext, site: int, proxy: int | None = None) -> HTTPSConnection:
    """Return a client that connects at its first request."""
    connection = HTTPSConnection(LOCAL, proxy or site, context=context)
    if proxy:
        connection.set_tunnel(LOCAL, site)
    return connection


def _time_request(connection: HTTPSConnection, token: str) -> float:
    start = time.perf_counter()
    connection.request("GET", "/orders/1000", headers={"Authorization": f"Bearer {token}"})
    if len(connection.getresponse().read()) != 1000:
        raise SystemExit("The site did not get its token.")
    return 1000 * (time.perf_counter() - start)


def _measure_rate(connect: Connect, token: str, method: str) -> float:
    size, buffer = TRANSFER_MIB * MIB, bytearray(MIB)
    sent, wanted = (size, 1) if method == "PUT" else (0, size)
    headers = {"Authorization": f"Bearer {token}", "Content-Length": str(sent)}
    with closing(connect()) as connection:
        start = time.perf_counter()
        connection.request(method, f"/orders/{wanted}", [BLOCK] * (sent // MIB), headers)
        if sum(iter(partial(connection.getresponse().readinto, buffer), 0)) != wanted:
            raise SystemExit("The body did not arrive whole.")
        return TRANSFER_MIB / (time.perf_counter() - start)


class _Handler(BaseHTTPRequestHandler):
    """Reads a request's body, and answers the right token with as many bytes as the path says."""

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self) -> None:
        for _ in range(int(self.headers.get("Content-Length", 0)) // MIB):
            self.rfile.read(MIB)
        size = int(self.path.rpartition("/")[2]) if self.headers["Authorization"] == f"Bearer {VALUE}" else 0
        self.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%s" % (size, BLOCK[: size % MIB]))
        for _ in range(size // MIB):
            self.wfile.write(BLOCK)

    do_PUT = do_GET


def _site(pipe: Connection) -> None:
    authority = trustme.CA()
    with Loopback(_Handler, authority.issue_cert(LOCAL)) as site:
        pipe.send((site.port, authority.cert_pem.bytes().decode()))
        time.sleep(3600)


def _proxy(pipe: Connection, site: int, trusted: str) -> None:
    host, authority = f"{LOCAL}:{site}", CertificateAuthority()
    network = (f"GET {host}/orders/*", f"PUT {host}/orders/*")
    inspection = Inspection(network, [HostCredential("TOKEN", (host,), PLACEHOLDER, VALUE)], authority, print)
    inspection.client_context.load_verify_locations(cadata=trusted)
    proxy = EgressProxy(network, print, inspector=Inspector(inspection))
    with socket.create_server((LOCAL, 0)) as listener:
        pipe.send((listener.getsockname()[1], authority.certificate.decode()))
        while True:
            proxy.serve(listener.accept()[0])
