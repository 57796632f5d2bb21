"""Where a task's key and work are sent. A task only names these places, so its grant pins what the names meant."""

import re
from collections.abc import Sequence

from remit.model.fast_dataclass import frozen

SERVICES = {
    "anthropic": "https://api.anthropic.com",
    "openai-chat": "https://api.openai.com/v1",
    "openai-responses": "https://api.openai.com/v1",
    "google": "https://generativelanguage.googleapis.com",
}
"""The address of each model API's own service."""

_URL = re.compile(r"(?P<scheme>[A-Za-z]+://)?(?:[^/?#]*@)?(?P<host>[^/?#]*)(?P<path>[^?#]*)")
_USUAL_PORTS = {"http://": ":80", "https://": ":443"}


@frozen
class Destination:
    """The address and API of a model's provider, as a grant pins them.

    It is empty if the config had no such provider.
    """

    address: str = ""
    api: str = ""
    key_names: tuple[str, ...] = ()
    """The secrets or variables that its key may come from."""

    @property
    def in_words(self) -> str:
        key = f"the key {' or '.join(self.key_names)}" if self.key_names else "no key"
        return f"{self.address} ({self.api} API, {key})" if self.address else "no address"


def normalize_address(url: str) -> str:
    """Return a URL in one spelling, and without a password or a query, which may hold a key."""
    parts = _URL.match(url.strip())
    assert parts
    scheme = (parts["scheme"] or "").lower()
    return scheme + parts["host"].lower().removesuffix(_USUAL_PORTS.get(scheme, "")) + parts["path"].rstrip("/")


def describe_github_addresses(addresses: Sequence[str]) -> str:
    return f"{addresses[0]} (API {addresses[1]})"


def explain_github_move(pinned: Sequence[str], found: Sequence[str]) -> str | None:
    """Return the message for a GitHub that is not at the addresses that a grant pinned, or None if it is."""
    if not pinned or tuple(pinned) == tuple(found):
        return None
    granted, configured = describe_github_addresses(pinned), describe_github_addresses(found)
    return f"Its grant is for GitHub at {granted}, but config.toml has {configured}, so nothing was sent."
