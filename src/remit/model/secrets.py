"""What a secret may be called."""

import re

from remit.model.errors import BadInput


def check_secret_name(name: str) -> str:
    """A run gets a secret as the variable of that name."""
    if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]{0,127}", name) or name.startswith("REMIT_"):
        raise BadInput("a secret is named like a variable, as in GITHUB_TOKEN, and does not start with REMIT_.")
    return name
