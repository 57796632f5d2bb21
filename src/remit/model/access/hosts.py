"""The hosts that a grant names, and the rules for reaching one. Nothing here touches the network."""

import re
from collections.abc import Iterable, Sequence
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network

from remit.model.errors import BadInput

ANY = "any"
Address = IPv4Address | IPv6Address

_ENTRY = re.compile(r"(?:\[(?P<bracketed>[^\]]+)\]|(?P<plain>[^:]+))(?::(?P<port>[0-9]{1,5}))?")
_NAME = re.compile(r"(?:[a-z0-9_-]{1,63}\.)*(?![0-9]+$|0x[0-9a-f]*$)[a-z0-9_][a-z0-9_-]{0,62}")
RESERVED_WORDS = (ANY, "none")  # what a manifest means by these is not a host
LOCALHOST = ("127.0.0.1", "::1")
_NAT64 = ip_network("64:ff9b::/96")
# Python counts these as global, or once did. Clouds serve a machine's own settings at them.
_INTERNAL = (ip_network("192.0.0.0/24"), ip_network("168.63.129.16/32"))


def parse_network(written: Iterable[str]) -> tuple[str, ...]:
    """Parse the entries of `network` into one spelling and order. `any` stands alone, since it covers the rest."""
    entries = {parse_entry(entry) for entry in written}
    return (ANY,) if ANY in entries else tuple(sorted(entries))


def parse_entry(written: str) -> str:
    """Parse one entry of `network`: `any`, or a name, a `*.` wildcard or an address, with or without a port."""
    text = written.strip().lower()
    if text == ANY:
        return ANY
    if "/" in text or "@" in text:
        raise BadInput(f"{written[:80]!r} is not a host. Leave out any scheme, path or mask, as in example.com:8443.")
    host, port = split_host_port(f"[{text}]" if text.count(":") > 1 and "[" not in text else text)
    wildcard = "*." if host.startswith("*.") else ""
    name = canonical_host(host.removeprefix(wildcard))
    if (
        name in (None, *RESERVED_WORDS)
        or (wildcard and parse_ip_address(name))
        or not (port is None or 0 < port < 65536)
    ):
        raise BadInput(
            f"{written[:80]!r} is not a host. Write a name, such as example.com, *.example.com or example.com:8443; "
            "an address; or `any`."
        )
    assert name
    return format_host_port(wildcard + name, port)


def canonical_host(host: str) -> str | None:
    """Return a name in lower-case ASCII, or an address in its usual form. None if the host is neither, like `127.1`."""
    if address := parse_ip_address(host):
        return str(address)
    try:
        name = (host if host.isascii() else _encode_idna(host)).removesuffix(".").lower()
    except UnicodeError:
        return None
    return name if len(name) <= 253 and _NAME.fullmatch(name) else None


def parse_ip_address(host: str | None) -> Address | None:
    """Return the IP address that a host spells, or None. An IPv4 address that is mapped into IPv6 is given as IPv4."""
    try:
        address = ip_address(host or "")
    except ValueError:
        return None
    if isinstance(address, IPv6Address):
        return None if address.scope_id else address.ipv4_mapped or address
    return address


def format_host_port(host: str, port: int | None) -> str:
    """Write a host with its port, if it has one. An IPv6 address gets brackets."""
    host = f"[{host}]" if ":" in host else host
    return host if port is None else f"{host}:{port}"


def allows_host(network: Sequence[str], host: str, port: int) -> bool:
    """Whether an entry covers this canonical host. A wildcard covers the names below it, and not the bare one."""
    spellings = (host, "localhost") if host in LOCALHOST else (host,)
    for named, named_port in map(split_host_port, network):
        is_below = named.startswith("*.") and host.endswith(named[1:]) and not parse_ip_address(host)
        if named == ANY or (named_port in (None, port) and (named in spellings or is_below)):
            return True
    return False


def covers_entry(network: Sequence[str], entry: str) -> bool:
    """Whether the entries of `network` allow all that `entry` does."""
    host, port = split_host_port(entry)
    return ANY in network if entry == ANY else allows_host(network, host, port or 0)


def overlaps(one: str, other: str) -> bool:
    """Whether two entries have some host and port in common."""
    (host, port), (other_host, other_port) = split_host_port(one), split_host_port(other)
    if port and other_port and port != other_port:
        return False
    shared_port = port or other_port or 0
    return allows_host([one], other_host, shared_port) or allows_host([other], host, shared_port)


def describe_host_entry(entry: str) -> str:
    return entry if split_host_port(entry)[1] else f"{entry}, on any port"


def allows_host_on_some_port(network: Sequence[str], host: str) -> bool:
    """Whether an entry covers this host, on whichever port."""
    return any(allows_host([entry], host, split_host_port(entry)[1] or 0) for entry in network)


def allows_address(network: Sequence[str], host: str, address: Address, port: int) -> bool:
    """Whether a run that asked for `host` may be connected to this address of it.

    A name can be pointed anywhere, so a private address must itself be granted.
    """
    is_address_granted = allows_host(network, str(address), port) or (host == "localhost" and address.is_loopback)
    return allows_host(network, host, port) and (is_address_granted or is_public(address))


def allows_directly(network: Sequence[str], address: Address, port: int) -> bool:
    """Whether a run may connect straight to this address, with no name given."""
    return allows_host(network, str(parse_ip_address(str(address)) or address), port)


def is_public(address: Address) -> bool:
    """Whether an address is on the public internet. An IPv6 address that embeds an IPv4 one is judged by that."""
    if isinstance(address, IPv6Address):
        embedded = IPv4Address(int(address) & 0xFFFFFFFF) if address in _NAT64 else address.sixtofour
        if embedded := embedded or address.ipv4_mapped:
            return is_public(embedded)
        if address.is_site_local or address.is_reserved:
            return False
    return address.is_global and not address.is_multicast and not any(address in network for network in _INTERNAL)


def _encode_idna(name: str) -> str:
    import idna  # Python's own codec has the rules of 2003, by which straße.de is another site, strasse.de

    return idna.encode(name, uts46=True).decode()


def split_host_port(entry: str) -> tuple[str, int | None]:
    """Return the host of an entry or of a Host header, with no brackets, and its port if it has one."""
    if not (parts := _ENTRY.fullmatch(entry)):
        return "", None
    return parts["bracketed"] or parts["plain"], int(parts["port"]) if parts["port"] else None
