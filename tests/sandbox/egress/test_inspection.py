"""Credentials and request rules at the proxy, between real clients and this file's own sites."""

import base64
import gzip
import hashlib
import os
import random
import socket
import ssl
import threading
import zlib
from functools import partial
from http.client import HTTPSConnection
from ipaddress import ip_address

import pytest
import trustme

from remit.model.outcome import Refusal
from remit.sandbox.egress.inspection import HostCredential
from remit.sandbox.egress.reply_mask import MaskedBody, ValueMask
from tests.sandbox.egress.frontend import LOCAL, until_closed
from tests.support.web import Website

VALUE, PLACEHOLDER = "dummy-Zq81/xWv47+LmNp02RtYb", "remit_placeholder_0123"
BEARER = ("-H", f"Authorization: Bearer {PLACEHOLDER}")
MASKED = ValueMask([VALUE])(VALUE.encode())
AUTHORITY = trustme.CA()


@pytest.fixture
def site(tmp_path, monkeypatch):
    AUTHORITY.cert_pem.write_to_path(tmp_path / "real.pem")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "real.pem"))
    with Website(AUTHORITY.issue_cert("a.test", "b.test", LOCAL)) as site:
        site.a, site.b = (f"https://{name}.test:{site.port}" for name in "ab")
        yield site


@pytest.fixture
def inspect(start_proxy, tmp_path):
    """Start a proxy that has a credential for a.test."""
    credentials = [HostCredential("TOKEN", ("a.test",), PLACEHOLDER, VALUE)]
    return lambda *network: start_proxy(*network, LOCAL, credentials=credentials, trusted=tmp_path / "attempt.pem")


def connect(way, site):
    client = HTTPSConnection(LOCAL, way.port, context=ssl.create_default_context(cafile=way.env["SSL_CERT_FILE"]))
    client.set_tunnel("a.test", site.port)
    return client


def authorizations(site):
    return [headers["Authorization"] for _, headers in site.requests]


def test_the_value_goes_only_in_headers_and_only_to_its_host(inspect, site, tmp_path):
    way = inspect("a.test", "b.test")
    site.pages["/away"] = (302, {"Location": f"{site.b}/"}, b"")
    site.pages["/body"] = lambda handler: handler.reply(200, {}, handler.rfile.read(len(PLACEHOLDER)))
    assert way.curl(*BEARER, f"{site.a}/?key={PLACEHOLDER}").stdout == b"hello"
    assert way.curl("-u", f"me:{PLACEHOLDER}", site.a).stdout == b"hello"
    assert way.curl("-d", PLACEHOLDER, f"{site.a}/body").stdout == PLACEHOLDER.encode()
    assert site.requests[0][0] == f"/?key={PLACEHOLDER}"
    assert authorizations(site) == [
        f"Bearer {VALUE}",
        f"Basic {base64.b64encode(f'me:{VALUE}'.encode()).decode()}",
        None,
    ]

    # The other host's TLS is not opened, so it is the real authority that vouches for it.
    site.requests.clear()
    assert b"certificate" in way.curl(*BEARER, site.b).stderr
    (both := tmp_path / "both.pem").write_bytes(AUTHORITY.cert_pem.bytes() + (tmp_path / "attempt.pem").read_bytes())
    assert way.curl(*BEARER, "--cacert", both, "--location-trusted", f"{site.a}/away").stdout == b"hello"
    assert authorizations(site) == [f"Bearer {VALUE}", f"Bearer {PLACEHOLDER}"]


@pytest.mark.parametrize("coding", ["", "gzip", "deflate"])
def test_a_reply_is_masked(inspect, site, coding):
    def echo(handler):
        body = f"{VALUE} {handler.headers['Authorization']}".encode()
        packed = {"": bytes, "gzip": gzip.compress, "deflate": zlib.compress}[coding](body)
        handler.reply(401, {"Content-Encoding": coding, "X-Seen": VALUE}, packed)

    site.pages["/"] = echo
    ended = inspect("a.test").curl("-i", "--compressed", "-u", f"me:{PLACEHOLDER}", site.a)
    assert (ended.returncode, ended.stdout.count(MASKED)) == (0, 3) and VALUE.encode() not in ended.stdout
    assert authorizations(site)[0][12:-4].encode() not in ended.stdout
    assert site.requests[0][1]["Accept-Encoding"] == "gzip"


def test_a_reply_that_cannot_be_searched_is_dropped(inspect, site):
    way, site.pages["/"] = inspect("a.test"), (200, {"Content-Encoding": "br"}, b"packed")
    ended = way.curl(site.a)
    assert ended.returncode and not ended.stdout and "could not be masked" in way.warnings[0]


def test_a_value_is_masked_however_its_body_is_split():
    chance, mask = random.Random(1), ValueMask([VALUE])
    for _ in range(300):
        whole = "".join(chance.choices([VALUE, VALUE[:9], "d", " "], k=6)).encode()
        cuts, body = sorted(chance.choices(range(len(whole)), k=5)), MaskedBody(mask)
        pieces = [
            out for start, end in zip([0, *cuts], [*cuts, None], strict=True) for out in body.add(whole[start:end])
        ]
        assert b"".join([*pieces, *body.end()]) == whole.replace(VALUE.encode(), MASKED)


def test_a_stream_arrives_as_it_is_sent_and_the_connection_is_kept(inspect, site):
    was_read, peers = threading.Event(), []

    def stream(handler):
        peers.append(handler.client_address)
        handler.wfile.write(b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n6\r\nfirst\n\r\n")
        handler.wfile.write(b"4\r\nlast\r\n0\r\n\r\n" if was_read.wait(20) else b"")

    site.pages["/"], client = stream, connect(inspect("a.test"), site)
    for _ in range(2):
        client.request("GET", "/")
        assert (response := client.getresponse()).readline() == b"first\n"
        was_read.set()
        assert response.read() == b"last"
    client.close()
    assert peers[0] == peers[1]


def test_large_bodies_arrive_whole(inspect, site):
    body = os.urandom(20_000_000)
    site.pages["/"] = lambda handler: handler.reply(200, {}, handler.rfile.read(len(body)))
    ended = inspect("a.test").curl("--data-binary", "@-", site.a, stdin=body)
    assert hashlib.sha1(ended.stdout).digest() == hashlib.sha1(body).digest()


def test_a_websocket_gets_the_credential_and_is_masked(inspect, site):
    def upgrade(handler):
        handler.wfile.write(b"HTTP/1.1 101 Switching\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n")
        handler.wfile.write(handler.rfile.read(4) + handler.headers["X-Key"].encode())
        handler.close_connection = True

    site.pages["/"], client = upgrade, connect(inspect("a.test"), site)
    client.request("GET", "/", headers={"Connection": "Upgrade", "Upgrade": "websocket", "X-Key": PLACEHOLDER})
    assert b" 101 " in client.sock.recv(4096)
    client.sock.sendall(b"ping")
    assert until_closed(client.sock) == b"ping" + MASKED


@pytest.mark.parametrize("certificate", [trustme.CA().issue_cert("a.test"), AUTHORITY.issue_cert("b.test")])
def test_nothing_goes_to_a_host_that_cannot_be_verified(inspect, site, certificate):
    way = inspect("a.test")
    with Website(certificate) as other:
        assert way.curl(*BEARER, f"https://a.test:{other.port}/").returncode and not other.requests
    assert "could not be verified" in way.warnings[0]


@pytest.mark.parametrize(
    ("options", "path", "arrives_as"),
    [
        ((), "/orders/7?all=../1", "/orders/7?all=../1"),
        (("--head",), "/orders/7/lines", "/orders/7/lines"),
        ((), "/x/..//%6Frders/./7", "/%6Frders/7"),
        ((), "/orders/a%2Fb", "/orders/a%2Fb"),
        (("-d", ""), "/orders/7", None),
        (("-H", "X-HTTP-Method-Override: DELETE"), "/orders/7", None),
        (("-H", "Upgrade: websocket"), "/orders/7", None),
        (("-H", "Host: b.test"), "/orders/7", None),
        (("--request-target", "https://b.test/orders/7"), "/orders/7", None),
        *(((), path, None) for path in ("/orders", "/ordersx/7", "/Orders/7", "/orders/7?_method=delete")),
        *(((), f"/orders/{up}admin", None) for up in ("../", "%2e%2E/", "..%2F", "..;/", "%252e%252e/", "..\\")),
    ],
)
def test_a_rule_is_held_to(inspect, site, options, path, arrives_as):
    way = inspect("GET a.test/orders/*", "b.test")
    ended = way.curl("-f", "--path-as-is", *options, site.a + path)
    assert [seen for seen, _ in site.requests] == ([arrives_as] if arrives_as else [])
    assert (bool(ended.returncode), len(way.refusals)) == ((False, 0) if arrives_as else (True, 1))


def test_a_refused_request_says_so_and_its_repair_allows_it(inspect, site):
    way, rule = inspect("GET a.test/orders/*"), f"POST a.test:{site.port}/caf%C3%A9/%2A"
    request = ("-d", "", f"{site.a}/caf%c3%a9/*?key=1")
    assert f"does not allow it to send {rule}".encode() in way.curl(*request).stdout
    assert way.refusals == [Refusal("host", rule, rule)]
    assert inspect(rule).curl(*request).stdout == b"hello"


def test_a_narrowed_host_is_not_reached_by_its_address_or_another_protocol(inspect, site):
    way = inspect("GET a.test/orders/*")
    assert way.curl("-fk", "-H", "Host: a.test", f"https://{LOCAL}:{site.port}/admin").returncode
    assert until_closed(way.send(f"CONNECT a.test:{site.port} HTTP/1.0\r\n\r\nSSH-2.0-x\r\n")).endswith(b"\r\n\r\n")
    assert (site.requests, len(way.refusals)) == ([], 2)


def test_a_client_that_ignores_the_proxy_is_served_by_the_name_that_it_asks_for(inspect, site, tmp_path):
    way = inspect("GET a.test/orders/*", "b.test")
    destination = way.inspector.find_destination(ip_address(LOCAL), site.port, ["b.test"])
    way.serve = partial(way.proxy.serve_direct, destination)
    curl = partial(way.curl, "-f", "--noproxy", "*", "--connect-to", f"::{LOCAL}:{way.port}", *BEARER)
    assert curl(f"{site.a}/orders/7").stdout == b"hello"
    assert curl(f"{site.a}/admin").returncode and curl("-k", f"https://c.test:{site.port}/").returncode
    assert curl("--cacert", tmp_path / "real.pem", f"{site.b}/admin").stdout == b"hello"
    assert authorizations(site) == [f"Bearer {VALUE}", f"Bearer {PLACEHOLDER}"] and len(way.refusals) == 2


def test_another_protocol_passes_unread_to_a_host_that_only_has_a_credential(inspect):
    with socket.create_server((LOCAL, 0)) as listener:
        client = inspect("a.test").send(f"CONNECT a.test:{listener.getsockname()[1]} HTTP/1.0\r\n\r\nSSH-{PLACEHOLDER}")
        with client, listener.accept()[0] as host:
            assert host.recv(100) == f"SSH-{PLACEHOLDER}".encode()


@pytest.fixture
def company(start_proxy, monkeypatch):
    """A second proxy as the company's. It alone can look up a.test and b.test."""
    company = start_proxy("a.test", "b.test", LOCAL)
    monkeypatch.setattr(company.proxy._dialler, "_resolve", lambda name: company.names.asked.append(name) or [LOCAL])
    for name in ("HTTP_PROXY", "HTTPS_PROXY"):
        monkeypatch.setenv(name, company.url)
    return company


def test_through_a_company_proxy(inspect, site, company, tmp_path, monkeypatch):
    way = inspect("a.test", "b.test")
    way.names.clear()
    assert way.curl(*BEARER, site.a).stdout == way.curl("--cacert", tmp_path / "real.pem", site.b).stdout == b"hello"
    assert authorizations(site) == [f"Bearer {VALUE}", None]
    with Website() as plain:
        assert way.curl(*BEARER, f"http://a.test:{plain.port}/").stdout == b"hello"
    assert authorizations(plain) == [f"Bearer {PLACEHOLDER}"] and "plain HTTP" in way.warnings[0]
    assert way.curl(f"https://c.test:{site.port}/").returncode and len(way.refusals) == 1
    monkeypatch.setenv("NO_PROXY", "other.test, .a.test")
    assert way.curl(site.a).returncode
    assert company.names.asked == ["a.test", "b.test", "a.test"]


def test_a_company_proxy_that_turns_remit_down_is_named_without_its_password(start_proxy, monkeypatch):
    way = start_proxy("c.test")
    with socket.create_server((LOCAL, 0)) as listener:
        monkeypatch.setenv("https_proxy", f"me:p%40ss@{LOCAL}:{(port := listener.getsockname()[1])}")
        client = way.send("CONNECT c.test:443 HTTP/1.0\r\n\r\n")
        with listener.accept()[0] as asked:
            assert b"Proxy-Authorization: Basic " + base64.b64encode(b"me:p@ss") in asked.recv(4096)
            asked.sendall(b"HTTP/1.1 407 Who?\r\n\r\n")
    assert b" 502 " in until_closed(client) and not way.refusals
    assert way.warnings[0].startswith(f"The proxy {LOCAL}:{port} answered 407 when asked for c.test:443.")
