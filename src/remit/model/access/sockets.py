"""The Unix sockets and the ports to listen on that a grant names."""

import re
from collections.abc import Iterable
from pathlib import PurePosixPath

from remit.model.errors import BadInput
from remit.model.text.storable import is_storable

ABSTRACT = "@"
"""The prefix of an abstract socket, which has a name and no path."""
FREE_PORT = "0"
"""The entry of `listen` that stands for any port that the kernel chooses."""

_ABSTRACT_BYTES = 107


def check_abstract_name(written: str) -> str:
    if not is_storable(written) or not 0 < len(written.removeprefix(ABSTRACT).encode()) <= _ABSTRACT_BYTES:
        raise BadInput(f"an abstract socket is written as @ and a name of up to {_ABSTRACT_BYTES} bytes of text.")
    return written


def covers_socket(entry: str, socket: str) -> bool:
    """Whether an entry of `sockets` covers this socket. An abstract name is no folder, even with slashes."""
    return socket == entry if entry.startswith(ABSTRACT) else PurePosixPath(socket).is_relative_to(entry)


def parse_ports(written: Iterable[str | int]) -> tuple[str, ...]:
    """Parse ports into one spelling, lowest first and without repeats. Raises BadInput."""
    ports = set()
    for port in map(str, written):
        if not re.fullmatch(r"[0-9]{1,5}", port.strip()) or int(port.strip()) > 65535:
            raise BadInput(f"{port[:80]!r} is not a port. Write a number up to 65535, or 0 for any free port.")
        ports.add(int(port.strip()))
    return tuple(map(str, sorted(ports)))


def describe_port(port: str) -> str:
    return "a free port" if port == FREE_PORT else f"port {port}"
