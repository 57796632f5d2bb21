"""Compiles the regular expressions that users write."""

from functools import lru_cache
from typing import Any

from remit.model.errors import BadInput


@lru_cache(maxsize=128)
def compile_pattern(text: str) -> Any:
    """Compile a pattern with RE2, whose search takes time that is linear in the text. Raises BadInput."""
    import re2

    options = re2.Options()
    options.log_errors = False
    try:
        return re2.compile(text, options)
    except re2.error as error:
        problem = error.args[0].decode(errors="replace") if isinstance(error.args[0], bytes) else error.args[0]
        raise BadInput(
            f"this is not a pattern ({problem[:200]}). It is RE2: no lookarounds or backreferences."
        ) from error
