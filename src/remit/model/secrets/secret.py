"""A stored secret, and the rules for its name and its value."""

import re
from collections.abc import Collection, Iterable
from dataclasses import field
from datetime import datetime

from remit.model.advice import Command, terminal_only
from remit.model.errors import BadInput
from remit.model.fast_dataclass import frozen
from remit.model.limits import KIB
from remit.model.text.storable import is_storable

SHORTEST_SECRET = 6
"""The fewest characters in a secret.

Anything shorter turns up in ordinary output, where masking it would garble the text and give the value away.
"""
SECRET_BYTES = 64 * KIB

_SET_BY_REMIT = ("PATH", "HOME", "TMPDIR", "LANG", "USER", "XDG_RUNTIME_DIR")


@frozen
class Secret:
    """One of an owner's secrets, as it is stored."""

    owner: str
    name: str
    sealed: str = field(repr=False)
    """The value, encrypted."""
    set_by: str
    set_at: datetime


def check_secret_name(name: str) -> str:
    """Return a valid name for a secret, or raise BadInput. A run gets each secret as the variable of that name."""
    if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]{0,127}", name) or name.startswith("REMIT_"):
        raise BadInput("a secret is named like a variable, as in GITHUB_TOKEN, and does not start with REMIT_.")
    if name in _SET_BY_REMIT:
        raise BadInput(f"Remit sets {name} for a run, so a secret cannot have that name. Choose another.")
    return name


def check_no_clash(secrets: Iterable[str], env: Collection[str]) -> None:
    """Raise BadInput if a secret has the same name as a variable in `env`."""
    if clash := next((name for name in secrets if name in env), None):
        raise BadInput(f"{clash} is both a secret and a variable in `env`. Take it out of `env`.")


def check_secret_value(value: str) -> str:
    """Return a value that can be stored and masked, or raise BadInput."""
    if len(value.encode(errors="replace")) > SECRET_BYTES:
        raise BadInput(f"A secret may be up to {SECRET_BYTES // KIB} KiB. Keep more in a file that the task may read.")
    if not is_storable(value):
        raise BadInput("A secret must be UTF-8 text with no NUL. Encode this one first, as with base64.")
    if not value.strip():
        hint = terminal_only(f" Give it on standard input, as in: {Command('secret set', 'NAME', '< file')}")
        raise BadInput("The value is empty." + hint)
    if len(value.strip()) < SHORTEST_SECRET:
        raise BadInput(
            f"A secret needs at least {SHORTEST_SECRET} characters, or it could not be masked in output. "
            "Put a short value in `env`, or in a file that the task may read."
        )
    return value
