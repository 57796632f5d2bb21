"""Searches a parent's output for its children's patterns. The time is bounded, as the store is locked meanwhile."""

import subprocess
import sys
import time

from remit.model.text.patterns import compile_pattern

SEARCH_SECONDS = 2
"""The time for searching on behalf of all the children of one run."""

_SURELY_QUICK = 5_000_000
"""The largest product of a pattern's size and a text's length that is searched in this process.

At worst RE2 takes a few nanoseconds for each instruction of the pattern and byte of the text.
"""
_SEARCH = "import re2, sys; p, _, t = sys.stdin.buffer.read().partition(b'\\0'); print(bool(re2.search(p, t)))"


class SearchTooSlow(Exception):
    """The time for searching ran out, or the search's process failed."""


class PatternSearcher:
    """A callable that says whether a pattern is found in a text. All its calls share one allowance of time."""

    def __init__(self) -> None:
        self._seconds_left = float(SEARCH_SECONDS)

    def __call__(self, pattern_text: str, text: str) -> bool:
        if self._seconds_left <= 0:
            raise SearchTooSlow
        began = time.monotonic()
        try:
            if compile_pattern(pattern_text).programsize * len(text) <= _SURELY_QUICK:
                return bool(compile_pattern(pattern_text).search(text))
            return self._search_in_subprocess(f"{pattern_text}\0{text}".encode(errors="replace"))
        finally:
            self._seconds_left -= time.monotonic() - began

    def _search_in_subprocess(self, pattern_and_text: bytes) -> bool:
        """Search in a child process, since killing one is the only way to interrupt a search."""
        command = [sys.executable, "-P", "-c", _SEARCH]
        try:
            result = subprocess.run(
                command, input=pattern_and_text, capture_output=True, timeout=self._seconds_left, check=True
            )
        except (subprocess.SubprocessError, OSError) as error:
            raise SearchTooSlow from error
        return result.stdout.strip() == b"True"
