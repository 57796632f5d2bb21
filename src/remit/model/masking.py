"""Keeps secrets, and text that cannot be stored, out of everything that a run writes down."""

import re
from collections.abc import Mapping

from remit.model.outcome import Outcome
from remit.model.text import storable

SHORTEST_KEY = 8
"""Anything shorter is a placeholder, such as local servers are given."""

MASK = "[key hidden]"

_PIECE = 16  # output that is cut or paged can split a key, so any stretch of it this long is masked too


class Mask:
    def __init__(self, secrets: Mapping[str, str]) -> None:
        self._pieces: set[str] = set()
        for key in map(str.strip, secrets.values()):
            size = max(SHORTEST_KEY, min(len(key), _PIECE))
            self._pieces |= {key[start : start + size] for start in range(len(key) - size + 1)}

    def __call__(self, text: str) -> str:
        spans = sorted(found.span() for piece in self._pieces for found in re.finditer(re.escape(piece), text))
        kept: list[str] = []
        position = 0
        for start, end in spans:
            if start >= position:
                kept += [text[position:start], MASK]
            position = end
        return storable("".join(kept) + text[position:])

    def outcome(self, outcome: Outcome) -> Outcome:
        return outcome
