"""The rules alone: nothing here is looked up or dialled."""

from ipaddress import ip_address

import pytest

from remit.model.access import hosts
from remit.model.errors import BadInput
from remit.model.refusals import make_host_refusal


@pytest.mark.parametrize(
    ("written", "entry"),
    [
        (" Example.COM. ", "example.com"),
        ("*.Example.com:8443", "*.example.com:8443"),
        ("ANY", "any"),
        ("straße.example", "xn--strae-oqa.example"),
        ("10.0.0.5:5432", "10.0.0.5:5432"),
        ("0:0:0:0:0:0:0:1", "[::1]"),
        ("[::1]:080", "[::1]:80"),
        ("::ffff:10.0.0.5", "10.0.0.5"),
        ("my_db", "my_db"),
    ],
)
def test_an_entry_has_one_spelling(written, entry):
    assert hosts.parse_entry(written) == hosts.parse_entry(entry) == entry


@pytest.mark.parametrize(
    "written",
    [
        *("", "*", "*.", "a.*.example", "*example.com", "*.10.0.0.5", "a..example", "a b", "a\nb", "a" * 64, "☃\0"),
        *("https://example.com", "10.0.0.0/8", "me@example.com", "a.example:0", "a.example:65536", "a.example:"),
        *("127.1", "2130706433", "0x7f000001", "010.0.0.1", "\uff11.0.0.1", "fe80::1%eth0", "none", "any:80", "any."),
    ],
)
def test_what_is_not_a_host(written):
    with pytest.raises(BadInput, match="is not a host"):
        hosts.parse_entry(written)


def test_a_list_is_sorted_and_any_stands_alone():
    assert hosts.parse_network(["b.example", "A.example", "a.example"]) == ("a.example", "b.example")
    assert hosts.parse_network(["a.example", "any"]) == ("any",)


@pytest.mark.parametrize(
    ("entry", "host", "port", "allowed"),
    [
        ("example.com", "example.com", 22, True),
        ("example.com", "www.example.com", 443, False),
        ("example.com:443", "example.com", 443, True),
        ("example.com:443", "example.com", 80, False),
        ("*.example.com", "a.b.example.com", 443, True),
        ("*.example.com", "example.com", 443, False),
        ("*.example.com", "notexample.com", 443, False),
        ("*.example.com", "a.example.com.other.example", 443, False),
        ("[::1]:80", "::1", 80, True),
        ("localhost:80", "127.0.0.1", 80, True),
        ("localhost:80", "127.0.0.1", 81, False),
        ("localhost", "127.0.0.2", 80, False),
        ("any", "example.com", 1, True),
    ],
)
def test_what_an_entry_covers(entry, host, port, allowed):
    assert hosts.allows_host([entry], host, port) is allowed
    assert not hosts.allows_host([], host, port)


@pytest.mark.parametrize(
    "written",
    [
        *("127.0.0.1", "0.0.0.0", "10.1.2.3", "172.16.0.1", "192.168.1.1", "100.64.0.1", "169.254.169.254"),
        *("192.0.0.192", "168.63.129.16", "224.0.0.1", "255.255.255.255", "::", "::1", "fe80::1", "fd00::1"),
        *("fec0::1", "ff02::1", "::10.0.0.1", "64:ff9b::a00:1", "64:ff9b:1::1", "2002:a00:1::"),
    ],
)
def test_a_private_address_must_be_named_beside_the_name(written):
    address, entry = ip_address(written), hosts.parse_entry(written)
    assert not hosts.allows_address(["a.example"], "a.example", address, 80)
    assert not hosts.allows_address(["a.example", f"{entry}:81"], "a.example", address, 80)
    assert not hosts.allows_address([entry], "a.example", address, 80)
    assert hosts.allows_address(["a.example", f"{entry}:80"], "a.example", address, 80)


@pytest.mark.parametrize("written", ["93.184.215.14", "2606:2800::1", "64:ff9b::5db8:d70e", "::ffff:93.184.215.14"])
def test_a_public_address_needs_only_the_name(written):
    assert hosts.allows_address(["a.example"], "a.example", ip_address(written), 80)
    assert not hosts.allows_directly(["a.example"], ip_address(written), 80)


@pytest.mark.parametrize(
    ("entry", "written", "allowed"),
    [
        ("localhost:80", "::1", True),
        ("localhost:81", "127.0.0.1", False),
        ("10.0.0.5", "::ffff:10.0.0.5", True),
        ("10.0.0.5", "10.0.0.6", False),
    ],
)
def test_a_connection_with_no_name(entry, written, allowed):
    assert hosts.allows_directly([entry], ip_address(written), 80) is allowed


@pytest.mark.parametrize(
    ("host", "port", "allow"),
    [
        ("example.com", 443, "example.com"),
        ("example.com", 22, "example.com:22"),
        ("localhost", 80, "localhost:80"),
        ("10.0.0.5", 443, "10.0.0.5:443"),
        ("::1", 80, "[::1]:80"),
    ],
)
def test_a_repair_allows_what_was_refused(host, port, allow):
    assert make_host_refusal(host, port).allow == allow
    assert hosts.allows_host(hosts.parse_network([allow]), host, port)


@pytest.mark.parametrize("host", ["any", "none"])
def test_a_host_named_like_a_keyword_has_no_repair(host):
    assert make_host_refusal(host, 80).allow is None
