"""Keeps secrets, and text that cannot be stored, out of everything that a run writes down."""

from collections.abc import Iterable, Mapping
from dataclasses import fields, is_dataclass, replace
from enum import Enum
from typing import TYPE_CHECKING, Any, TypeVar

from remit.model.advice import rewrite
from remit.model.text.storable import make_storable

if TYPE_CHECKING:
    from remit.model.secrets.secret_search import SecretSearch, Span

MASK = "[secret hidden]"

_MASK = MASK.encode()
_SHORTEST_AT_A_CUT = 3
_SLICE = 256 * 1024
_Outcome = TypeVar("_Outcome")


class Mask:
    """Replaces secrets with "[secret hidden]". Calling it masks a text, and also makes the text storable."""

    def __init__(self, secrets: Mapping[str, str]) -> None:
        self._search: SecretSearch | None = None
        if secrets:
            from remit.model.secrets import secret_search

            self._search = secret_search.SecretSearch(secrets.values(), never=_MASK)

    def __call__(self, text: str) -> str:
        text = make_storable(text)
        return self.excerpt(text.encode()).decode(errors="replace") if self._search else text

    def excerpt(self, data: bytes, *, cut_before: bool = False, cut_after: bool = False) -> bytes:
        """Mask bytes that may have been cut from something longer, including a secret's remains at either cut."""
        if not self._search:
            return data
        leading_bytes = self._search.measure_end_at_start(data) if cut_before else 0
        trailing_bytes = self._search.measure_start_at_end(data) if cut_after else 0
        stream = MaskedStream(self._search, hidden=leading_bytes if leading_bytes >= _SHORTEST_AT_A_CUT else 0)
        start = _MASK if leading_bytes >= _SHORTEST_AT_A_CUT else b""
        return (
            start + stream.add(data) + stream.end(hidden=trailing_bytes if trailing_bytes >= _SHORTEST_AT_A_CUT else 0)
        )

    def stream(self) -> "MaskedStream":
        """Return a masker for bytes that arrive in chunks."""
        return MaskedStream(self._search)

    def apply_to_outcome(self, outcome: _Outcome) -> _Outcome:
        """Return an outcome with every text in it masked, however deeply it is nested."""
        masked: _Outcome = self._mask_value(outcome) if self._search else outcome
        return masked

    def _mask_value(self, value: Any) -> Any:
        match value:
            case Enum():
                return value
            case str():
                return rewrite(value, self)
            case bytes():
                return self.excerpt(value)
            case tuple() | list() | frozenset():
                return type(value)(map(self._mask_value, value))
            case Mapping():
                return {self._mask_value(key): self._mask_value(item) for key, item in value.items()}
            case _ if is_dataclass(value) and not isinstance(value, type):
                masked = {field.name: self._mask_value(getattr(value, field.name)) for field in fields(value)}
                return replace(value, **masked)
        return value


class MaskedStream:
    """Masks bytes however they are split. It holds back only an end that could be the start of a secret."""

    def __init__(self, search: "SecretSearch | None", hidden: int = 0) -> None:
        self._search = search
        self._held = b""
        self._hidden = hidden  # how far into what is held the last mask reaches
        self.has_masked = False

    def add(self, chunk: bytes) -> bytes:
        """Take the next chunk, and return the masked bytes that are safe to pass on so far."""
        if not self._search:
            return chunk
        released = []
        for start in range(0, len(chunk), _SLICE):
            data = self._held + chunk[start : start + _SLICE]
            released.append(
                self._release(data, self._search.find_spans(data), len(data) - self._search.count_undecided_bytes(data))
            )
        return b"".join(released)

    def end(self, hidden: int = 0) -> bytes:
        """Return the bytes that were held back, masked. The last `hidden` of them are masked whatever they are."""
        if not self._search:
            return b""
        size = len(self._held)
        spans = self._search.find_spans(self._held) + ([(size - hidden, size)] if hidden else [])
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
