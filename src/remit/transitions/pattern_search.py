"""Matches children's patterns against a parent's output, which holds the store's lock, for a bounded time."""

import subprocess
import sys
import time

from remit.model.text.patterns import pattern

SECONDS = 2
"""For all the children of one run."""

_SURELY_QUICK = 5_000_000
"""At worst RE2 takes a few nanoseconds for each instruction of the pattern and byte of the text."""
_SEARCH = "import re2, sys; p, _, t = sys.stdin.buffer.read().partition(b'\\0'); print(bool(re2.search(p, t)))"


class TooSlow(Exception):
    pass


class Searcher:
    def __init__(self) -> None:
        self._left = float(SECONDS)

    def __call__(self, written: str, text: str) -> bool:
        if self._left <= 0:
            raise TooSlow
        began = time.monotonic()
        try:
            if pattern(written).programsize * len(text) <= _SURELY_QUICK:
                return bool(pattern(written).search(text))
            return self._in_a_process(f"{written}\0{text}".encode(errors="replace"))
        finally:
            self._left -= time.monotonic() - began

    def _in_a_process(self, given: bytes) -> bool:
        """Nothing else can interrupt a search."""
        command = [sys.executable, "-P", "-c", _SEARCH]
        try:
            done = subprocess.run(command, input=given, capture_output=True, timeout=self._left, check=True)
        except (subprocess.SubprocessError, OSError) as error:
            raise TooSlow from error
        return done.stdout.strip() == b"True"
