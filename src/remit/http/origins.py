"""Refuses requests from other sites' pages, which a browser would let reach a server on loopback."""

from urllib.parse import urlsplit

from starlette.datastructures import Headers

from remit.model.access.hosts import parse_ip_address
from remit.model.errors import Forbidden


def check_origin(headers: Headers, url: str) -> None:
    """Refuse a request whose `Host` or `Origin` is not this server's. `url` is the server's own address."""
    host, origin = headers.get("host", "").lower(), headers.get("origin")
    name = _parse_hostname(host)
    # DNS rebinding: another site can point a name of its own at this machine. It cannot do that with an IP address.
    if not (name == "localhost" or parse_ip_address(name) or name == urlsplit(url).hostname):
        raise Forbidden("Remit does not answer to that name. Give it as `url` under [api] in config.toml.", code="host")
    if origin is not None and origin.lower() not in (url, f"http://{host}"):
        raise Forbidden("Remit takes no requests from the pages of other sites.", code="origin")


def _parse_hostname(host: str) -> str | None:
    try:
        return None if any(character in host for character in "@/\\?#") else urlsplit(f"//{host}").hostname
    except ValueError:
        return None
