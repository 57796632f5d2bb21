"""Decides about single requests to the inspected hosts: those that a rule narrows, or that have a credential.

The egress proxy and the built-in agent's `fetch` both go by it.
"""

import base64
import binascii
import re
import ssl
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache, cached_property, lru_cache
from urllib.parse import parse_qs

from remit.model.access.hosts import (
    LOCALHOST,
    Address,
    allows_host,
    canonical_host,
    format_host_port,
    parse_ip_address,
    split_host_port,
)
from remit.model.access.request_rules import EVERY_METHOD, find_rules, list_rules, normalize_path, spell_path
from remit.model.outcome import Refusal
from remit.model.refusals import make_request_refusal
from remit.sandbox.egress.authority import CertificateAuthority
from remit.sandbox.egress.dial import HostRefused, Resolver, find_addresses, look_up
from remit.sandbox.egress.reply_mask import Header, ValueMask, limit_codings

_METHOD_HEADERS = (b"x-http-method-override", b"x-http-method", b"x-method-override")
_PATH_HEADERS = (b"x-original-url", b"x-rewrite-url", b"x-forwarded-host")
"""With these, some servers would act on another path or host than the one that was checked."""
_BASIC = re.compile(rb"basic +([A-Za-z0-9+/=]+)", re.IGNORECASE)
_LOOK_UP_SECONDS = 5.0


@dataclass(frozen=True)
class HostCredential:
    """A secret that a run knows only by its placeholder."""

    name: str
    hosts: tuple[str, ...]
    placeholder: str
    value: str = field(repr=False)


class Inspection:
    """The rules and credentials of a task's work, or of its setup, in one attempt. Any thread may use it."""

    def __init__(
        self,
        network: Sequence[str],
        credentials: Sequence[HostCredential],
        authority: CertificateAuthority,
        warn: Callable[[str], None],
        resolve: Resolver = look_up,
    ) -> None:
        """`warn` is given a sentence for the receipt."""
        self.credentials, self.authority, self.warn = credentials, authority, warn
        self._network, self._resolve = network, resolve
        self._find_rules = lru_cache(1024)(lambda host, port: find_rules(network, host, port))
        self._make_mask: Callable[[tuple[str, ...]], ValueMask] = cache(ValueMask)
        self._addresses: dict[str, tuple[float, frozenset[Address]]] = {}

    @cached_property
    def client_context(self) -> ssl.SSLContext:
        """The TLS context that verifies the real hosts, by the authorities that Remit itself trusts."""
        context = ssl.create_default_context()
        context.set_alpn_protocols(["http/1.1"])
        return context

    def is_narrowed(self, host: str, port: int) -> bool:
        return bool(self._find_rules(host, port))

    def is_inspected(self, host: str, port: int) -> bool:
        """Whether the grant allows this canonical host, and its requests must be read."""
        has_credential = self._find_credentials(host, port) and allows_host(self._network, host, port)
        return bool(has_credential) or self.is_narrowed(host, port)

    def is_unread(self, host: str, port: int) -> bool:
        """Whether the grant allows this canonical host, and no inspected host is behind it."""
        return allows_host(self._network, host, port) and not self.find_hosts_behind(host, port)

    def find_hosts_at(self, address: Address, port: int, looked_up: Iterable[str] = ()) -> list[str]:
        """Return the inspected hosts that a connection to an address could be meant for. It may look names up.

        `looked_up` are the names that the run is known to have found that address by.
        """
        entries = (*(rule.host for rule in list_rules(self._network)), *(h for c in self.credentials for h in c.hosts))
        named = sorted({split_host_port(entry)[0] for entry in entries if not entry.startswith("*")})
        known = [host for host in (str(address), *sorted(looked_up)) if self.is_inspected(host, port)]
        found = (host for host in named if self.is_inspected(host, port) and address in self._find_addresses(host))
        return list(dict.fromkeys((*known, *found)))

    def find_hosts_behind(self, host: str, port: int) -> list[str]:
        """Return the inspected hosts that a canonical host stands for: itself, or the narrowed ones at an address.

        A private address must be granted beside a name, and would otherwise be a way round that name's rules.
        """
        if self.is_inspected(host, port):
            return [host]
        if not (host == "localhost" or parse_ip_address(host)) or not allows_host(self._network, host, port):
            return []
        found = (name for address in self._find_addresses(host) for name in self.find_hosts_at(address, port))
        return [name for name in dict.fromkeys(found) if self.is_narrowed(name, port)]

    def check_request(
        self, host: str, port: int, method: str, target: str, headers: Sequence[Header], *, is_websocket: bool = False
    ) -> tuple[str, list[Header]]:
        """Return the target and the headers with which a request may go to a host. Raises HostRefused."""
        for claimed in (value.decode("latin-1") for name, value in headers if name.lower() == b"host"):
            name, named_port = split_host_port(claimed)
            is_same = (name := canonical_host(name) or "") == host or (name == "localhost" and host in LOCALHOST)
            if not is_same or named_port not in (None, port):
                raise refuse_other_host(claimed, host, port)
        if not (rules := self._find_rules(host, port)):
            return target, list(headers)
        written, mark, query = target.partition("?")
        if not written.startswith("/") or (path := normalize_path(written)) is None:
            raise HostRefused(make_request_refusal(method, host, port, written, has_repair=False))
        overrides = [value.decode("latin-1") for name, value in headers if name.lower() in _METHOD_HEADERS]
        overrides += parse_qs(query).get("_method", ())
        spelt = spell_path(path)
        # A WebSocket carries anything both ways, whichever method opened it.
        for wanted in (EVERY_METHOD,) if is_websocket else (method, *map(str.upper, overrides)):
            if not any(rule.matches(wanted, spelt) for rule in rules):
                raise HostRefused(make_request_refusal(wanted, host, port, spelt))
        return path + mark + query, [header for header in headers if header[0].lower() not in _PATH_HEADERS]

    def add_credentials(self, host: str, port: int, headers: Sequence[Header], *, is_private: bool) -> list[Header]:
        """Put the values of a host's credentials in place of their placeholders, if the way there `is_private`."""
        credentials = self._find_credentials(host, port)
        for credential in credentials:
            swapped = [(name, _swap(value, credential)) for name, value in headers]
            if is_private:
                headers = swapped
            elif swapped != list(headers):
                self.warn(f"{credential.name} was not sent to {format_host_port(host, port)}, as that was plain HTTP.")
        return limit_codings(headers) if credentials else list(headers)

    def get_mask(self, host: str, port: int) -> ValueMask | None:
        """Return the mask for a host's replies, or None if it has no credential."""
        values = tuple(credential.value for credential in self._find_credentials(host, port))
        return self._make_mask(values) if values else None

    def _find_credentials(self, host: str, port: int) -> list[HostCredential]:
        return [credential for credential in self.credentials if allows_host(credential.hosts, host, port)]

    def _find_addresses(self, host: str) -> frozenset[Address]:
        """Return every address that a host has been seen to have."""
        expires_at, found = self._addresses.get(host, (0.0, frozenset()))
        if time.monotonic() >= expires_at:
            with suppress(OSError):
                found |= set(find_addresses(host, self._resolve))
            self._addresses[host] = time.monotonic() + _LOOK_UP_SECONDS, found
        return found


def refuse_other_host(claimed: str, host: str, port: int) -> HostRefused:
    """Make the error for a request that names another host than its connection is for. No grant allows that."""
    shown = ascii(claimed[:255])[1:-1]
    return HostRefused(Refusal("host", f"{shown} over a connection to {format_host_port(host, port)}"))


def _swap(header: bytes, credential: HostCredential) -> bytes:
    placeholder, value = credential.placeholder.encode(), credential.value.encode()
    if basic := _BASIC.fullmatch(header):
        with suppress(binascii.Error):
            if placeholder in (login := base64.b64decode(basic[1] + b"==")):
                return header[: basic.start(1)] + base64.b64encode(login.replace(placeholder, value))
    return header.replace(placeholder, value)
