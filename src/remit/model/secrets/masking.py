"""Keeps secrets, and text that cannot be stored, out of everything that a run writes down."""

from collections.abc import Iterable, Mapping
from dataclasses import fields, is_dataclass, replace
from enum import Enum
from typing import TYPE_CHECKING, Any

from remit.model.advice import rewrite
from remit.model.outcome import Outcome
from remit.model.text.storable import storable

if TYPE_CHECKING:
    from remit.model.secrets.secret_search import Search, Span

MASK = "[secret hidden]"

_MASK = MASK.encode()
_SHORTEST_AT_A_CUT = 3
_SLICE = 256 * 1024


class Mask:
    def __init__(self, secrets: Mapping[str, str]) -> None:
        self._search: Search | None = None
        if secrets:
            from remit.model.secrets import secret_search

            self._search = secret_search.Search(secrets.values(), never=_MASK)

    def __call__(self, text: str) -> str:
        text = storable(text)
        return self.excerpt(text.encode()).decode(errors="replace") if self._search else text

    def excerpt(self, data: bytes, *, cut_before: bool = False, cut_after: bool = False) -> bytes:
        """Where it was cut from something longer, the part of a secret that is left at the cut is masked too."""
        if not self._search:
            return data
        ending = self._search.ending(data) if cut_before else 0
        begun = self._search.begun(data) if cut_after else 0
        stream = MaskedStream(self._search, hidden=ending if ending >= _SHORTEST_AT_A_CUT else 0)
        start = _MASK if ending >= _SHORTEST_AT_A_CUT else b""
        return start + stream.add(data) + stream.end(hidden=begun if begun >= _SHORTEST_AT_A_CUT else 0)

    def stream(self) -> "MaskedStream":
        return MaskedStream(self._search)

    def outcome(self, outcome: Outcome) -> Outcome:
        """With every text in it masked, however deep."""
        masked: Outcome = self._within(outcome) if self._search else outcome
        return masked

    def _within(self, value: Any) -> Any:
        match value:
            case Enum():
                return value
            case str():
                return rewrite(value, self)
            case bytes():
                return self.excerpt(value)
            case tuple() | list() | frozenset():
                return type(value)(map(self._within, value))
            case Mapping():
                return {self._within(key): self._within(each) for key, each in value.items()}
            case _ if is_dataclass(value) and not isinstance(value, type):
                return replace(value, **{each.name: self._within(getattr(value, each.name)) for each in fields(value)})
        return value


class MaskedStream:
    """Masks bytes however they are split. It holds back only an end that could be the start of a secret."""

    def __init__(self, search: "Search | None", hidden: int = 0) -> None:
        self._search = search
        self._held = b""
        self._hidden = hidden  # how far into what is held the last mask reaches
        self.has_masked = False

    def add(self, chunk: bytes) -> bytes:
        if not self._search:
            return chunk
        released = []
        for start in range(0, len(chunk), _SLICE):
            data = self._held + chunk[start : start + _SLICE]
            released.append(self._release(data, self._search.spans(data), len(data) - self._search.undecided(data)))
        return b"".join(released)

    def end(self, hidden: int = 0) -> bytes:
        """What was held back, with its last `hidden` bytes masked whatever they are."""
        if not self._search:
            return b""
        size = len(self._held)
        spans = self._search.spans(self._held) + ([(size - hidden, size)] if hidden else [])
        return self._release(self._held, sorted(spans), size)

    def _release(self, data: bytes, spans: "Iterable[Span]", until: int) -> bytes:
        parts, position = [], self._hidden
        for start, end in spans:
            if start >= until:
                break
            if start >= position:
                parts += [data[position:start], _MASK]
                self.has_masked = True
            position = max(position, end)
        self._held, self._hidden = data[until:], max(0, position - until)
        return b"".join([*parts, data[position:until]])
