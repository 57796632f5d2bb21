"""Users' regular expressions."""

from functools import lru_cache
from typing import Any

from remit.model.errors import BadInput


@lru_cache(maxsize=128)
def pattern(text: str) -> Any:
    """RE2, whose time is linear in the output."""
    import re2

    options = re2.Options()
    options.log_errors = False
    try:
        return re2.compile(text, options)
    except re2.error as error:
        why = error.args[0].decode(errors="replace") if isinstance(error.args[0], bytes) else error.args[0]
        raise BadInput(f"this is not a pattern ({why[:200]}). It is RE2: no lookarounds or backreferences.") from error
