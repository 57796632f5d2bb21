"""The entries of `credentials`: a secret, and a host to which the egress proxy may send it, as `NAME=host`."""

from collections.abc import Iterable, Mapping, Sequence

from remit.model.access import hosts
from remit.model.access.request_rules import list_named_hosts, parse_network
from remit.model.errors import BadInput
from remit.model.secrets.secret import check_secret_name

CredentialMap = Mapping[str, str | Sequence[str]]
"""The form that a manifest and JSON have: each secret's host, or list of hosts."""


def parse_credentials(written: Iterable[str] | CredentialMap) -> tuple[str, ...]:
    """Parse credentials, as `NAME=host` or as a map, into one spelling and order. Raises BadInput."""
    entries = flatten_credentials(written) if isinstance(written, Mapping) else written
    return tuple(sorted(set(map(_parse_credential, entries))))


def flatten_credentials(by_name: CredentialMap) -> tuple[str, ...]:
    listed = {name: [named] if isinstance(named, str) else named for name, named in by_name.items()}
    return tuple(sorted(f"{name}={host}" for name, named in listed.items() for host in named))


def group_credentials(entries: Iterable[str]) -> dict[str, list[str]]:
    """Return the hosts of each secret among stored entries."""
    grouped: dict[str, list[str]] = {}
    for name, _, host in (entry.partition("=") for entry in entries):
        grouped.setdefault(name, []).append(host)
    return grouped


def format_credentials(entries: Iterable[str]) -> dict[str, str | list[str]]:
    """Return stored entries as a manifest has them."""
    return {name: named if named[1:] else named[0] for name, named in group_credentials(entries).items()}


def covers_credential(granted: str, entry: str) -> bool:
    (held_name, _, held_host), (name, _, host) = granted.partition("="), entry.partition("=")
    return held_name == name and (held_host == host or hosts.covers_entry([held_host], host))


def describe_credential(entry: str) -> str:
    name, _, host = entry.partition("=")
    return f"{name}, sent only to {host}"


def add_credential_hosts(network: Sequence[str], credentials: Iterable[str]) -> tuple[str, ...]:
    """Return `network` with each credential's host that it says nothing of. A host that it narrows stays narrow."""
    named = list_named_hosts(network)
    wanted = (entry.partition("=")[2] for entry in credentials)
    missing = [host for host in wanted if not any(hosts.overlaps(host, other) for other in named)]
    return parse_network((*network, *missing)) if missing else tuple(network)


def check_not_held(credentials: Iterable[str], secrets: Sequence[str]) -> None:
    """Raise BadInput if a credential is also among the secrets whose values the same command gets."""
    if both := next((name for name in group_credentials(credentials) if name in secrets), None):
        raise BadInput(f"{both} is both a secret, which a run holds, and a credential, which it does not. Keep one.")


def explain_unfit_value(name: str, value: str) -> str | None:
    """Say why a secret's value could not go in a header, or return None if it can."""
    if value.strip().isprintable():
        return None
    return f"{name} has a line break or a control character, so it cannot be a credential, which goes in a header."


def _parse_credential(written: str) -> str:
    name, _, host = (part.strip() for part in written.partition("="))
    if not host:
        # What was typed is not shown, in case it is the secret itself.
        raise BadInput("a credential needs its host, as in {SHOP_TOKEN: shop.example}, or SHOP_TOKEN=shop.example.")
    check_secret_name(name)
    if host.lower() in hosts.RESERVED_WORDS or " " in host or "/" in host:
        raise BadInput(f"{name} must name only a host, such as shop.example. Methods and paths go in `network`.")
    return f"{name}={hosts.parse_entry(host)}"
