"""The names of hosts, as they are found in real messages."""

import ssl
from contextlib import suppress
from ipaddress import ip_address

from remit.sandbox.learning import host_names

ANSWER = (
    b"\x12\x34\x81\x80\0\1\0\2\0\0\0\0\4Shop\7example\0\0\1\0\1"
    b"\xc0\x0c\0\5\0\1\0\0\0\x3c\0\6\3cdn\xc0\x11"
    b"\xc0\x2a\0\1\0\1\0\0\0\x3c\0\4\xc0\0\2\7"
)


def test_an_answer_with_an_alias_gives_the_name_that_was_asked_for():
    assert host_names.parse_dns_answer(ANSWER) == ("shop.example", [ip_address("192.0.2.7")])


def test_an_answer_that_is_cut_short_gives_nothing():
    assert not any(host_names.parse_dns_answer(ANSWER[:size]) for size in range(len(ANSWER)))


def test_the_name_in_a_tls_hello():
    client = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).wrap_bio(
        ssl.MemoryBIO(), sent := ssl.MemoryBIO(), server_hostname="shop.example"
    )
    with suppress(ssl.SSLWantReadError):
        client.do_handshake()
    assert host_names.find_requested_host(sent.read()) == "shop.example"


def test_a_request_to_a_site_is_told_from_one_to_a_proxy():
    direct = b"GET /a HTTP/1.1\r\nAccept: */*\r\nHost: shop.example:8080\r\n\r\n"
    proxied = b"CONNECT shop.example:443 HTTP/1.1\r\nHost: shop.example:443\r\n\r\n"
    assert [host_names.find_requested_host(each) for each in (direct, proxied)] == ["shop.example", None]
    assert [host_names.find_proxied_host(each) for each in (direct, proxied)] == [None, "shop.example"]
