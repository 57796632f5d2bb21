"""The proxy, between real clients and this file's own listeners."""

import os
import queue
import select
import socket
import ssl
import threading
import urllib.request

import pytest
import trustme

from remit.model.outcome import Refusal
from remit.sandbox.egress import proxy, requests
from tests.sandbox.egress.frontend import LOCAL, until_closed
from tests.support.web import Website


@pytest.fixture
def site():
    with Website() as site:
        yield site


@pytest.fixture
def listener():
    with socket.create_server((LOCAL, 0)) as listener:
        listener.settimeout(20)
        yield listener


def test_https_by_curl_and_urllib(start_proxy, tmp_path, monkeypatch):
    authority, way = trustme.CA(), start_proxy("*.test", LOCAL)
    authority.cert_pem.write_to_path(trusted := tmp_path / "ca.pem")
    monkeypatch.setenv("no_proxy", "")
    opener = urllib.request.build_opener(
        urllib.request.ProxyHandler({"https": way.url}),
        urllib.request.HTTPSHandler(context=ssl.create_default_context(cafile=trusted)),
    )
    with Website(authority.issue_cert("a.test")) as site:
        site.pages["/"] = (200, {}, body := os.urandom(3_000_000))
        assert way.curl("--cacert", trusted, f"https://a.test:{site.port}/").stdout == body
        assert opener.open(f"https://A.test:{site.port}/").read() == body
    assert (way.names.asked, way.refusals) == (["a.test", "a.test"], [])


@pytest.mark.parametrize(("url", "target"), [("https://a.test/", "a.test:443"), ("http://A.test./", "a.test:80")])
def test_a_refused_name_is_reported_and_never_looked_up(start_proxy, url, target):
    way = start_proxy()
    ended = way.curl(url)
    assert ended.returncode and not ended.stdout and (b"403" in ended.stderr) == url.startswith("https")
    assert (way.refusals, way.names.asked) == ([Refusal("host", target, "a.test")], [])


@pytest.mark.parametrize(
    ("held", "host", "named"), [((), LOCAL, LOCAL), ((), "localhost", "localhost"), (("a.test",), "a.test", LOCAL)]
)
def test_a_repair_works_in_one_step(start_proxy, site, held, host, named):
    way, url = start_proxy(*held), f"http://{host}:{site.port}/"
    assert way.curl(url).returncode and not site.requests
    assert way.refusals == [Refusal("host", f"{host}:{site.port}", f"{named}:{site.port}")]
    assert start_proxy(*held, way.refusals[0].allow).curl(url).stdout == b"hello"


def test_only_granted_addresses_are_dialled_and_the_next_if_one_fails(start_proxy, site):
    way = start_proxy("a.test", "127.0.0.3", LOCAL)
    way.names["a.test"] = ["127.0.0.2", "127.0.0.3", LOCAL]
    with socket.create_server(("127.0.0.2", site.port)) as ungranted, socket.socket() as unanswered:
        unanswered.bind(("127.0.0.3", site.port))
        assert way.curl(f"http://a.test:{site.port}/").stdout == b"hello"
        ungranted.setblocking(False)
        with pytest.raises(BlockingIOError):
            ungranted.accept()


def test_an_unreachable_host_is_a_failure_and_no_refusal(start_proxy):
    way = start_proxy("gone.test")
    plain, secure = way.curl("http://gone.test/"), way.curl("https://gone.test/")
    assert plain.returncode and not plain.stdout and b"502" in secure.stderr and not way.refusals


def test_each_request_on_a_connection_is_checked(start_proxy, site):
    way = start_proxy("a.test", "b.test", LOCAL)
    sent = "".join(f"GET http://{name}.test:{site.port}/{name} HTTP/1.1\r\nHost: other.test\r\n\r\n" for name in "abc")
    assert until_closed(way.send(sent)).count(b"hello") == 2
    seen = [(path, headers.get_all("Host")) for path, headers in site.requests]
    assert seen == [("/a", [f"a.test:{site.port}"]), ("/b", [f"b.test:{site.port}"])]
    assert [each.target for each in way.refusals] == [f"c.test:{site.port}"]


def test_headers_for_the_proxy_stop_there(start_proxy, site):
    headers = ("-H", "Connection: X-Hop", "-H", "X-Hop: 1", "-H", "X-Kept: 1", "--proxy-user", "me:dummy")
    assert start_proxy(LOCAL).curl(*headers, "--head", f"http://{LOCAL}:{site.port}?q=1").returncode == 0
    [(path, seen)] = site.requests
    assert (path, set(seen)) == ("/?q=1", {"Host", "User-Agent", "Accept", "X-Kept", "Connection"})


@pytest.mark.parametrize("version", ["--http1.1", "--http1.0"])
def test_large_bodies_flow_both_ways_at_once(start_proxy, site, version):
    def echo(handler):
        handler.wfile.write(b"HTTP/1.0 200 OK\r\n\r\n")
        left = int(handler.headers["Content-Length"])
        while left and (chunk := handler.rfile.read1(min(left, 65536))):
            left -= handler.wfile.write(chunk)
        handler.close_connection = True

    site.pages["/"], body = echo, os.urandom(20_000_000)
    ended = start_proxy(LOCAL).curl(version, "--data-binary", "@-", f"http://{LOCAL}:{site.port}/", stdin=body)
    assert (ended.returncode, ended.stdout == body) == (0, True)


def test_a_chunked_upload_and_an_answer_that_comes_early(start_proxy, site):
    site.pages["/take"] = lambda handler: handler.reply(200, {}, handler.rfile.read(len(b"2\r\nhi\r\n0\r\n\r\n")))
    site.pages["/spurn"] = (413, {}, b"too large")
    way, url = start_proxy(LOCAL), f"http://{LOCAL}:{site.port}"
    assert way.curl("-T", "-", f"{url}/take", stdin=b"hi").stdout == b"2\r\nhi\r\n0\r\n\r\n"
    early = way.send(f"PUT {url}/spurn HTTP/1.1\r\nHost: x\r\nContent-Length: 99\r\n\r\nhalf")
    assert until_closed(early).endswith(b"too large")


@pytest.mark.parametrize("version", ["--http1.1", "--http1.0"])
def test_a_body_that_is_cut_short_is_a_failure(start_proxy, site, version):
    site.pages["/"] = lambda handler: handler.wfile.write(
        b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n1\r\na\r\n"
    )
    assert start_proxy(LOCAL).curl(version, f"http://{LOCAL}:{site.port}/").returncode


def test_a_tunnel_carries_early_bytes_and_a_half_close(start_proxy, listener):
    client = start_proxy(LOCAL).send(f"CONNECT {LOCAL}:{listener.getsockname()[1]} HTTP/1.0\r\n\r\nearly")
    client.shutdown(socket.SHUT_WR)
    with listener.accept()[0] as host:
        host.sendall(until_closed(host.dup()).upper())
    assert until_closed(client).endswith(b"\r\n\r\nEARLY")


@pytest.mark.parametrize(
    ("sent", "status"),
    [
        ("GET / HTTP/1.1\r\nHost: a.test\r\n\r\n", b""),
        ("GET https://a.test/ HTTP/1.0\r\n\r\n", b""),
        ("GET http://a.test:99999/ HTTP/1.0\r\n\r\n", b""),
        pytest.param(f"GET http://a.test/ HTTP/1.0\r\nLong: {'x' * 70_000}\r\n\r\n", b"", id="long"),
        ("GET http://a.test/ HTTP/1.0\r\nUnfinished: ", b""),
        ("\x16\x03\x01", b""),
        ("CONNECT a.test HTTP/1.0\r\n\r\n", b"400"),
        ("CONNECT a..test:443 HTTP/1.0\r\n\r\n", b"403"),
    ],
)
def test_a_faulty_request_goes_nowhere(start_proxy, monkeypatch, sent, status):
    monkeypatch.setattr(requests, "HEADER_SECONDS", 0.5)
    way = start_proxy("a.test")
    assert until_closed(way.send(sent))[9:12] == status
    assert not way.names.asked and not any(each.allow for each in way.refusals)


def test_connections_past_the_limit_wait_their_turn(start_proxy, site, monkeypatch):
    monkeypatch.setattr(proxy, "CONNECTIONS", 1)
    way, url = start_proxy(LOCAL), f"http://{LOCAL}:{site.port}/"
    first = way.send("")
    second = way.send(f"GET {url} HTTP/1.0\r\n\r\n")
    assert not select.select([second], [], [], 0.2)[0]
    first.shutdown(socket.SHUT_WR)
    until_closed(first)
    assert until_closed(second).endswith(b"hello")
    assert way.curl(url).stdout == b"hello"


def test_close_ends_tunnels_and_does_not_wait_for_a_name(start_proxy, listener):
    way, port, asked, answer = start_proxy("a.test", LOCAL), listener.getsockname()[1], threading.Event(), queue.Queue()
    way.names["a.test"] = lambda: asked.set() or answer.get()
    tunnelled, waiting = (way.send(f"CONNECT {host}:{port} HTTP/1.0\r\n\r\n") for host in (LOCAL, "a.test"))
    host = listener.accept()[0]
    assert b"200" in tunnelled.recv(100) and asked.wait(20)
    way.proxy.close()
    assert [until_closed(each) for each in (tunnelled, waiting, host, way.send(""))] == [b""] * 4
    answer.put([LOCAL])
    for thread in threading.enumerate():
        if thread.name == "egress":
            thread.join()
    listener.setblocking(False)
    with pytest.raises(BlockingIOError):
        listener.accept()
