"""The company's proxy that Remit's own environment names, through which the egress proxy then goes.

Every run that connects to a host loads this, so it does without `urllib.request` and `h11`, which are slow to import.
"""

import base64
import os
import re
import socket
from contextlib import suppress
from ipaddress import ip_network
from typing import NamedTuple
from urllib.parse import unquote, urlsplit

from remit.model.access.hosts import format_host_port, parse_ip_address, split_host_port

_HEADER_BYTES = 64 * 1024
_STATUS_LINE = re.compile(rb"HTTP/1\.[01] +([0-9]{3})")


class CompanyProxyError(OSError):
    """The company's proxy cannot be used, or turned a connection down. The message is fit for a receipt."""


class CompanyProxy(NamedTuple):
    """An HTTP proxy, with the headers that sign in to it."""

    host: str
    port: int
    headers: tuple[tuple[bytes, bytes], ...]

    def __repr__(self) -> str:
        return f"The proxy {format_host_port(self.host, self.port)}"

    def open_tunnel(self, connection: socket.socket, host: str, port: int) -> None:
        """Ask the proxy, over a connection to it, for a tunnel to a host. Raises OSError."""
        target = format_host_port(host, port)
        lines = [f"CONNECT {target} HTTP/1.1\r\nHost: {target}".encode(), *map(b": ".join, self.headers), b"\r\n"]
        connection.sendall(b"\r\n".join(lines))
        answer = bytearray()
        while not answer.endswith((b"\n\r\n", b"\n\n")):
            # A byte at a time, since what follows the headers is the host's.
            if len(answer) > _HEADER_BYTES or not (byte := connection.recv(1)):
                answer.clear()
                break
            answer += byte
        if not (line := _STATUS_LINE.match(answer)):
            raise CompanyProxyError(f"{self} gave no answer in HTTP when asked for {target}.")
        if (status := int(line[1])) // 100 != 2:
            hint = " It wants a user and a password, which go in its URL." if status == 407 else ""
            raise CompanyProxyError(f"{self} answered {status} when asked for {target}.{hint}")


def find_company_proxy(scheme: str, host: str, port: int) -> CompanyProxy | None:
    """Return the proxy for a host, by HTTPS_PROXY, HTTP_PROXY, ALL_PROXY and NO_PROXY. Raises CompanyProxyError."""
    variable = next(filter(_read_variable, (f"{scheme.upper()}_PROXY", "ALL_PROXY")), None)
    exempt = _read_variable("NO_PROXY").lower().replace(",", " ").split()
    if not variable or any(_is_exempt_by(entry, host, port) for entry in exempt):
        return None
    url = _read_variable(variable)
    with suppress(ValueError):
        parts = urlsplit(url if "://" in url else f"http://{url}")
        if parts.scheme == "http" and parts.hostname:
            login = base64.b64encode(f"{unquote(parts.username or '')}:{unquote(parts.password or '')}".encode())
            headers = ((b"Proxy-Authorization", b"Basic " + login),) if parts.username else ()
            return CompanyProxy(parts.hostname, parts.port or 80, headers)
    raise CompanyProxyError(f"Where Remit runs, {variable} is not like http://proxy.example:3128, so nothing was sent.")


def _read_variable(name: str) -> str:
    return os.environ.get(name.lower(), os.environ.get(name, "")).strip()


def _is_exempt_by(entry: str, host: str, port: int) -> bool:
    """Whether an entry of NO_PROXY covers a host: `*`, a name with those below it, an address or a range."""
    if address := parse_ip_address(host):
        with suppress(ValueError):
            return address in ip_network(entry, strict=False)
    name, named_port = split_host_port(entry.lstrip("*."))
    return entry == "*" or (named_port in (None, port) and f".{host}".endswith(f".{name}"))
