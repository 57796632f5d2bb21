"""Fills secrets into a channel's address, and finds the parts of an address that are safe to show."""

import re
from collections.abc import Mapping
from urllib.parse import quote, urlsplit

from remit.model.advice import Command, linked_step
from remit.model.errors import BadInput

PLACEHOLDER = re.compile(r"\$\{([^{}]*)\}")
"""Matches `${NAME}`, which stands for a secret's value."""

_START = re.compile(r"(?P<scheme>[a-z][a-z0-9+]{0,31})://(?:(?P<login>[^/?#]*)@)?(?P<host>[^/?#]*)", re.IGNORECASE)
_HOST = re.compile(r"(localhost|[\w-]+(?:\.[\w-]+)+|\[[0-9a-f:]+\]|[\w-]+(?=:\d))(?::\d+)?", re.IGNORECASE)
# Most other services have a token where the host would be.
_SCHEMES_WITH_HOST = re.compile("(http|mailto|json|xml|form|ntfy|gotify|mmost|rocket|apprise)s?")
_SERVICES_BY_WEB_ADDRESS = {
    "slack": re.compile(r"https?://hooks\.slack(-gov)?\.com/", re.IGNORECASE),
    "ntfy": re.compile(r"https?://ntfy\.sh/", re.IGNORECASE),
    "gchat": re.compile(r"https://chat\.googleapis\.com/v1/spaces/", re.IGNORECASE),
    "teams": re.compile(r"https://[\w.-]+(:443)?/([\w/]+/)?workflows/\w+/triggers/manual/paths/invoke", re.IGNORECASE),
    "discord": re.compile(r"https?://((ptb|canary)\.)?discord(app)?\.com/api/(v\d+/)?webhooks/", re.IGNORECASE),
}


def find_service_of_web_address(address: str) -> str | None:
    """Return the service whose incoming webhook this is, if it is one that Apprise knows by its web address."""
    return next((service for service, start in _SERVICES_BY_WEB_ADDRESS.items() if start.match(address)), None)


def require_secret(name: str, secrets: Mapping[str, str]) -> str:
    if name not in secrets:
        raise BadInput(f"the secret {name} is not set. " + linked_step("Set it with", Command("secret set", name)))
    return secrets[name].strip()


def fill_secrets(address: str, secrets: Mapping[str, str]) -> str:
    """Replace each placeholder with its secret's value. Raises BadInput if one is not set.

    A value is percent-encoded in a user, a password or a parameter. Elsewhere it may span parts of the address.
    """
    start = _START.match(address)
    login_end = start.end("login") if start else -1

    def substitute(placeholder: re.Match[str]) -> str:
        text, before = require_secret(placeholder[1], secrets), address[: placeholder.start()]
        is_parameter = "=" in before.partition("?")[2].rpartition("&")[2]
        return quote(text, safe="") if placeholder.end() <= login_end or is_parameter else text

    return PLACEHOLDER.sub(substitute, address)


def scheme_of(address: str) -> str | None:
    return start["scheme"].lower() if (start := _START.match(address)) else None


def host_of(address: str) -> str | None:
    """Return an address's host, or None unless it is surely a host and not a token."""
    start = _START.match(address)
    if not start or not _SCHEMES_WITH_HOST.fullmatch(start["scheme"].lower()):
        return None
    return host[1].lower() if (host := _HOST.fullmatch(start["host"])) else None


def is_web_address(address: str) -> bool:
    try:
        parts = urlsplit(address)
        is_whole = parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False
    return is_whole and address.isprintable() and " " not in address
