"""Finds the names of hosts in what a program sends and receives, since `connect` is given only an address."""

import re
import struct
from contextlib import suppress
from ipaddress import ip_address

from remit.model.access.hosts import Address, canonical_host, parse_ip_address

_DNS_HEADER = struct.Struct("!6H")
_DNS_RECORD = struct.Struct("!HHIH")
_ADDRESS_SIZES = {(1, 4), (28, 16)}
"""The types A and AAAA, each with the length of its data."""
_TLS_SERVER_NAME = re.compile(rb"\0\0\0(.)\0(.)\0\0(.)(?=([\w.-]+))", re.DOTALL)


def parse_dns_answer(message: bytes) -> tuple[str, list[Address]] | None:
    """Return the name that a DNS response was asked for, with its addresses. None if it is no such response."""
    with suppress(IndexError, struct.error, ValueError):
        _, flags, questions, answers, _, _ = _DNS_HEADER.unpack_from(message)
        if not flags & 0x8000 or questions != 1:
            return None
        labels, offset = _read_labels(message, _DNS_HEADER.size)
        offset += 4
        addresses = []
        for _ in range(answers):
            offset = _read_labels(message, offset)[1]
            record_type, _, _, size = _DNS_RECORD.unpack_from(message, offset)
            offset += _DNS_RECORD.size + size
            if (record_type, size) in _ADDRESS_SIZES:
                addresses.append(ip_address(message[offset - size : offset]))
        name = canonical_host(b".".join(labels).decode())
        return (name, addresses) if name and addresses else None
    return None


def _read_labels(message: bytes, offset: int) -> tuple[list[bytes], int]:
    """Return the labels of a name up to its end or its first pointer, and the offset after it."""
    labels = []
    while 0 < (length := message[offset]) < 0xC0:
        labels.append(message[offset + 1 : (offset := offset + 1 + length)])
    return labels, offset + (2 if length else 1)


def parse_resolved_question(message: bytes) -> str | None:
    """Return the name in a request to systemd-resolved, which the C library may ask in place of a name server."""
    match = re.search(rb'"name":"([\w.-]+)"', message)
    return canonical_host(match[1].decode()) if match and b"ResolveHostname" in message else None


def parse_resolved_answer(message: bytes) -> list[Address]:
    """Return the addresses in an answer from systemd-resolved."""
    with suppress(ValueError):
        return [
            ip_address(bytes(map(int, each.split(b",")))) for each in re.findall(rb'"address":\[([\d,]+)\]', message)
        ]
    return []


def find_requested_host(first_bytes: bytes) -> str | None:
    """Return the host that the start of a connection asks for, in a TLS ClientHello or an HTTP request."""
    if first_bytes.startswith(b"\x16\x03"):
        # The extension holds three lengths, one inside another, which nothing else in the message is likely to.
        for match in _TLS_SERVER_NAME.finditer(first_bytes):
            if (size := ord(match[3])) + 3 == ord(match[2]) == ord(match[1]) - 2:
                return canonical_host(match[4][:size].decode())
    header = re.match(rb"(?i)[A-Z]+ /\S* HTTP/1\.\d\r\n(?:.+\n)*?host: *([\w.-]+)(?::\d+)?\r", first_bytes)
    return canonical_host(header[1].decode()) if header else None


def find_proxied_host(first_bytes: bytes) -> str | None:
    """Return the host that the start of a connection asks an HTTP proxy for."""
    request = re.match(rb"(?:CONNECT |[A-Z]+ http://)([\w.-]+)\S* HTTP/1", first_bytes)
    return canonical_host(request[1].decode()) if request else None


def read_hosts_file(path: str = "/etc/hosts") -> dict[Address, list[str]]:
    """Return the names that the hosts file gives to each address."""
    names: dict[Address, list[str]] = {}
    with suppress(OSError), open(path, errors="replace") as lines:
        for words in (line.partition("#")[0].split() for line in lines):
            if words and (address := parse_ip_address(words[0])) and not address.is_unspecified:
                names.setdefault(address, []).extend(filter(None, map(canonical_host, words[1:])))
    return names


def read_search_domains(path: str = "/etc/resolv.conf") -> list[str]:
    """Return the domains that the resolver adds to a short name."""
    with suppress(OSError), open(path, errors="replace") as lines:
        return [
            name.lower().rstrip(".")
            for words in map(str.split, lines)
            if words[:1] in (["search"], ["domain"])
            for name in words[1:]
        ]
    return []
