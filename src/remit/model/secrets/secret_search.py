"""Finds secrets in bytes, in time that is linear in the bytes."""

import sys
from collections.abc import Iterable, Iterator
from itertools import compress, count

from remit.model.secrets.secret_forms import find_random_stretches, list_secret_forms

Span = tuple[int, int]

_WORD = 8
_STRETCH = 2 * _WORD
"""The length of a random substring that is masked by itself.

At twice a word, every stretch holds one whole aligned word, so output can be sifted a word at a time.
"""


class SecretSearch:
    """Finds the forms of some secrets, and random-looking parts of them, in bytes."""

    def __init__(self, values: Iterable[str], *, never: bytes) -> None:
        """Prepare the search for these secret values. A form that is part of `never` is not looked for."""
        self._forms = {form for value in values for form in list_secret_forms(value) if form not in never}
        self._stretches: set[bytes] = set()
        self._wholes: list[bytes] = []
        for form in self._forms:
            stretches = list(find_random_stretches(form, _STRETCH))
            self._stretches.update(stretches)
            if not stretches or len(stretches) < len(form) - _STRETCH + 1:
                self._wholes.append(form)
        self._joined = b"\0".join(self._forms)
        self._words = {
            int.from_bytes(form[start : start + _WORD], sys.byteorder)
            for form in self._forms
            for start in range(len(form) - _WORD + 1)
        }

    def find_spans(self, data: bytes) -> list[Span]:
        """Return the start and end of each match, in order of their starts. Matches may overlap."""
        words = memoryview(data)[: len(data) - len(data) % _WORD].cast("Q")
        if self._words.isdisjoint(words):
            return sorted(_find_occurrences(data, (form for form in self._wholes if len(form) < _STRETCH)))
        found = list(_find_occurrences(data, self._wholes))
        for offset in compress(count(0, _WORD), map(self._words.__contains__, words)):
            starts = range(max(0, offset - _WORD + 1), offset + 1)
            found += [(at, at + _STRETCH) for at in starts if data[at : at + _STRETCH] in self._stretches]
        return sorted(found)

    def count_undecided_bytes(self, data: bytes) -> int:
        """Return how many bytes at the end of the data could turn out to belong to a secret, once more arrives."""
        size = 0
        while size < min(len(data), _STRETCH - 1) and data[-size - 1 :] in self._joined:
            size += 1
        if size and data[-1:].isspace():  # no stretch holds a blank, so a line need not wait for the next
            return self.measure_start_at_end(data)
        return size if size < _STRETCH - 1 else max(size, self.measure_start_at_end(data))

    def measure_start_at_end(self, data: bytes) -> int:
        """Return the length of the longest start of a secret that the data ends with."""
        return max((measure_overlap(data[-len(form) :], form) for form in self._forms), default=0)

    def measure_end_at_start(self, data: bytes) -> int:
        """Return the length of the longest end of a secret that the data starts with."""
        return max((measure_overlap(data[: len(form)][::-1], form[::-1]) for form in self._forms), default=0)


def _find_occurrences(data: bytes, wanted: Iterable[bytes]) -> Iterator[Span]:
    for form in wanted:
        end = 0
        while (start := data.find(form, end)) >= 0:
            yield start, (end := start + len(form))


def measure_overlap(tail: bytes, form: bytes) -> int:
    """Return the length of the longest end of `tail` that `form` starts with."""
    start, view = tail.find(form[:1]), memoryview(tail)
    while start >= 0 and not form.startswith(view[start:]):
        start = tail.find(form[:1], start + 1)
    return len(tail) - start if start >= 0 else 0
