"""The Unix sockets and the ports to listen on that a grant names."""

import re
from collections.abc import Iterable

from remit.model.errors import BadInput

ABSTRACT = "@"
"""Starts the name of a socket that has no path."""
FREE_PORT = "0"
"""Stands for any port that the kernel chooses."""


def parse_ports(written: Iterable[str | int]) -> tuple[str, ...]:
    """Ports in their one spelling, lowest first."""
    ports = set()
    for each in map(str, written):
        if not re.fullmatch(r"[0-9]{1,5}", each.strip()) or int(each) > 65535:
            raise BadInput(f"{each[:80]!r} is not a port. Write a number up to 65535, or 0 for any free port.")
        ports.add(int(each))
    return tuple(map(str, sorted(ports)))


def port_in_words(port: str) -> str:
    return "a free port" if port == FREE_PORT else f"port {port}"
