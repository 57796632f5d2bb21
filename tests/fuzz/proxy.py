"""The host that the proxy checks is the one that the request names, and the only one that it passes on.

This parses bytes. No name is looked up, and no socket is made.
"""

import socket
from contextlib import suppress
from urllib.parse import urlsplit

import h11

from remit.model.access.hosts import (
    allows_host,
    canonical_host,
    format_host_port,
    parse_ip_address,
    parse_network,
)
from remit.model.refusals import make_host_refusal
from remit.sandbox.egress.forward import rewrite_request
from remit.sandbox.egress.requests import parse_target

_LINES = (
    *("CONNECT a.test:443", "CONNECT [2001:db8::1]:22", "CONNECT A.Test.:00443", "GET http://192.0.2.1:8080?a=b#c"),
    *("GET HTTP://user:word@a.test:/a/../b", "GET http://[::ffff:192.0.2.1]//b.test", "GET https://a.test", "GET /"),
)
SEEDS = (
    *(f"{line} HTTP/1.1\r\nHost: b.test\r\n\r\n" for line in _LINES),
    "POST http://a.test/ HTTP/1.1\nhOST: b\nConnection: host, content-length\nContent-Length: 1\n\na",
    "PUT http://a.test/ HTTP/1.0\r\nTransfer-Encoding: chunked\r\nContent-Length: 1\r\nProxy-Authorization: a\r\n\r\n",
)
WORDS = (
    *(
        "http://",
        "CONNECT ",
        "@",
        ":",
        "::",
        "[",
        "]",
        "/",
        "\\",
        "?",
        "#",
        "%",
        "%2e",
        ".",
        "*.",
        "0x7f",
        "0",
        "65536",
    ),
    *("b.test", "xn--", "any", "\r\n", "\r\n ", "Host: c.test\r\n", "Connection: ", "Content-Length: 2\r\n", "é"),
)
ONCE_FAILED = ()


def check(data, world):
    try:
        request = _request_in(data)
        written, port, path = parse_target(request)
    except h11.RemoteProtocolError:
        return
    assert 0 < port < 65536
    if (name := canonical_host(written)) is None:
        return
    assert canonical_host(name) == name
    _check_named(request, name, port)
    _check_repair(name, port)
    if path is not None:
        _check_passed_on(request, name, port, path)


def _request_in(data):
    connection = h11.Connection(h11.SERVER)
    connection.receive_data(data)
    if not isinstance(request := connection.next_event(), h11.Request):
        raise h11.RemoteProtocolError("incomplete")
    return request


def _check_named(request, name, port):
    """Another parser, if it can read the target at all, finds the same. The resolver takes no name for an address."""
    with suppress(ValueError):
        url = urlsplit(("//" if request.method == b"CONNECT" else "") + request.target.decode())
        assert (canonical_host(url.hostname or ""), url.port or {"http": 80, "https": 443}[url.scheme]) == (name, port)
    with suppress(OSError):
        assert socket.inet_aton(name) == getattr(parse_ip_address(name), "packed", None)


def _check_repair(name, port):
    if allow := make_host_refusal(name, port).allow:
        assert allows_host(parse_network([allow]), name, port)
    assert allows_host(["a.test:443"], name, port) == ((name, port) == ("a.test", 443))


def _check_passed_on(request, name, port, path):
    onward = _request_in(h11.Connection(h11.CLIENT).send(rewrite_request(request, name, port, path)))
    assert (onward.method, onward.target[:1]) == (request.method, b"/")
    hosts = [value.decode() for key, value in onward.headers if key == b"host"]
    assert hosts == [format_host_port(name, None if port == 80 else port)]
    sent, passed = dict(request.headers), dict(onward.headers)
    framing = b"transfer-encoding" if b"transfer-encoding" in sent else b"content-length"
    assert passed.pop(framing, None) == sent.get(framing)
    assert passed.keys().isdisjoint({b"content-length", b"transfer-encoding", b"proxy-authorization"})
