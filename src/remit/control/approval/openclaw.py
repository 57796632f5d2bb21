"""Describes in review a task that runs on an OpenClaw gateway. `model.engines` names these functions."""

from collections.abc import Iterator
from ipaddress import ip_address
from urllib.parse import urlsplit

from remit.config import Config
from remit.control.secrets import reveal
from remit.control.session import Session
from remit.model.errors import RemitError


def describe_policies(config: Config) -> Iterator[tuple[str, str]]:
    """Yield review's lines about the gateway, each as a label and a text."""
    yield "gateway", f"{config.openclaw.url}, with your secret {config.openclaw.token_secret} as its token"
    yield "agent's tools", "OpenClaw's own, in its own workspace; Remit neither sees nor narrows them"
    yield "budget", "none; OpenClaw reports tokens only after a turn, and no cost"


def find_warnings(session: Session) -> Iterator[str]:
    """Warn that Remit cannot limit OpenClaw, and of a gateway token that is unreadable or sent unencrypted."""
    settings = session.config.openclaw
    yield "OpenClaw takes the turn as its owner's, with all of its tools, memory and channels. No budget holds it."
    if (address := urlsplit(settings.url)).scheme == "http" and not _is_loopback(address.hostname or ""):
        yield f"The gateway's token goes to {address.netloc} unencrypted. Use https, or a tunnel to this machine."
    try:
        reveal(session, [settings.token_secret])
    except RemitError as error:
        yield error.message


def _is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
