"""Keeps the model's key, and text that cannot be stored, out of everything that the agent writes down."""

import re

from remit.model.request import SHORTEST_KEY
from remit.model.text import storable

MASK = "[key hidden]"

_PIECE = 16  # output that is cut or paged can split a key, so any stretch of it this long is masked too


class Mask:
    def __init__(self, key: str | None) -> None:
        key = (key or "").strip()
        size = max(SHORTEST_KEY, min(len(key), _PIECE))
        self._pieces = {key[start : start + size] for start in range(len(key) - size + 1)}

    def __call__(self, text: str) -> str:
        spans = sorted(found.span() for piece in self._pieces for found in re.finditer(re.escape(piece), text))
        kept: list[str] = []
        position = 0
        for start, end in spans:
            if start >= position:
                kept += [text[position:start], MASK]
            position = end
        return storable("".join(kept) + text[position:])
