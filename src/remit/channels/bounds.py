"""Decides which addresses a member may give a channel of their own.

Remit sends from outside any sandbox, and shows what a destination answers. So a member's address may lead only to a
well-known service or to a host within their bounds, and may have no option that reads a file or names another host.
"""

import re
from urllib.parse import parse_qsl, urlsplit

from remit.channels.addresses import find_service_of_web_address, scheme_of
from remit.model.access.hosts import allows_host, canonical_host, format_host_port
from remit.model.errors import Forbidden
from remit.model.people import Person

_WELL_KNOWN = ("tgram", "slack", "discord", "pover", "gchat")
_NTFY_SH = re.compile(r"ntfys?://(ntfy\.sh/)?[A-Za-z0-9_-]+/?", re.IGNORECASE)
_PORTS = {
    **dict.fromkeys(("http", "ntfy", "gotify", "mmost", "json"), 80),
    **dict.fromkeys(("https", "ntfys", "gotifys", "mmosts", "jsons"), 443),
    "mailto": 25,
    "mailtos": 587,
}
_SAFE_OPTIONS = (
    *("app_token", "auth", "channel", "from", "key", "name", "pass", "priority", "silent", "sound", "tags", "thread"),
    *("to", "token", "topic", "user"),
)


def check_within_bounds(person: Person, address: str, *, is_webhook: bool) -> None:
    """Raise Forbidden unless this person may have Remit send to an address, which has its secrets filled in."""
    if person.is_admin:
        return
    scheme = scheme_of(address) or ""
    start, _, query = address.partition("?")
    if not is_webhook:
        options = [name.lower() for name, _ in parse_qsl(query.replace(";", "&"), keep_blank_values=True)]
        if any(name not in _SAFE_OPTIONS for name in options):
            raise Forbidden(
                f"The address of a member's channel may have only these options: {', '.join(_SAFE_OPTIONS)}."
            )
        if scheme in _WELL_KNOWN or _NTFY_SH.fullmatch(start):
            return
        if find_service_of_web_address(address) in ("slack", "discord", "gchat", "ntfy"):
            return
    if scheme not in _PORTS or (not is_webhook and scheme in ("http", "https")):
        raise Forbidden("Only an admin can add a channel of this kind, and share it with you.")
    host, port = _find_host(address, _PORTS[scheme])
    if not host or not allows_host(person.bounds.network, host, port):
        place = format_host_port(host, port) if host else "Its host"
        raise Forbidden(
            f"{place} is not among the hosts that {person.name} may reach. An admin can add it, or share a channel."
        )


def _find_host(address: str, default_port: int) -> tuple[str | None, int]:
    """Return an address's host and port. The host is None if libraries might not agree on it."""
    try:
        parts = urlsplit(address)
        is_plain = re.fullmatch(r"([\w.%:~+-]*@)?[\w.:\[\]-]+", parts.netloc, re.ASCII) and not parts.fragment
        return canonical_host(parts.hostname or "") if is_plain else None, parts.port or default_port
    except ValueError:
        return None, default_port
