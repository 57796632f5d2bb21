"""Finds the words that differ between the removed and added lines of a diff, for a page to mark."""

import re
from collections.abc import Iterable, Sequence
from itertools import groupby
from typing import NamedTuple

from remit.model.text.diffs import BoundedDiffer

_STEPS = 500_000
"""The comparisons for one diff, which take about a tenth of a second. Later changes are then left unmarked."""
_LONGEST_CHANGE = 50_000
"""The characters of one change, above which it is left unmarked."""
_LEAST_SHARED = 0.3
"""Two texts that share less than this part of the shorter are unrelated, and marks would not help."""
# Chinese and Japanese have no blanks between words, so each of their characters counts as one.
_WORD = re.compile(r"(?:[^\W\u3040-\u9fff][\u0300-\u036f]*)+|[ \t]+|.", re.DOTALL)


class Piece(NamedTuple):
    """A part of a diff's line."""

    text: str
    is_changed: bool = False


def mark_changed_words(lines: Iterable[str]) -> list[list[Piece]]:
    """Cut each line of a diff into pieces, which together are that line. The first piece starts with its sign.

    The lines of a run of removals are compared with all of the additions after it, so a word that has only moved to the
    next line is not marked.
    """
    marked, differ = list[list[Piece]](), BoundedDiffer(_STEPS)
    removed: list[str] = []
    for sign, group in groupby(lines, key=lambda line: line[:1]):
        run = list(group)
        names_files = bool(removed) and removed[-1].startswith("--- ") and run[0].startswith("+++ ")
        if sign == "+" and removed and not names_files and (pieces := _mark_change(differ, removed, run)):
            marked[-len(removed) :] = pieces
        else:
            marked += ([Piece(line)] for line in run)
        removed = run if sign == "-" else []
    return marked


def _mark_change(differ: BoundedDiffer, removed: list[str], added: list[str]) -> list[list[Piece]] | None:
    """Return the pieces of the removed lines and then of the added ones, or None if they are to be left whole."""
    if not differ.steps_left or sum(map(len, (*removed, *added))) > _LONGEST_CHANGE:
        return None
    old, new = (_WORD.findall("\n".join(line[1:] for line in side)) for side in (removed, added))
    # A blank alone between two changed words would only break up the mark.
    matches = [
        (old_start, new_start, size)
        for old_start, new_start, size in differ.find_matches(_unwrap(old), _unwrap(new))
        if 0 in (old_start, new_start) or "".join(old[old_start : old_start + size]).strip()
    ]
    shared = sum(len(word) for start, _, size in matches for word in old[start : start + size])
    if not shared or shared < _LEAST_SHARED * min(sum(map(len, old)), sum(map(len, new))):
        return None
    old_kept = {index for start, _, size in matches for index in range(start, start + size)}
    new_kept = {index for _, start, size in matches for index in range(start, start + size)}
    return [*_cut_into_lines("-", old, old_kept), *_cut_into_lines("+", new, new_kept)]


def _unwrap(words: Sequence[str]) -> list[str]:
    return [" " if word == "\n" else word for word in words]


def _cut_into_lines(sign: str, words: Sequence[str], kept: set[int]) -> list[list[Piece]]:
    lines = [[Piece(sign)]]
    for index, word in enumerate(words):
        if word == "\n":
            lines.append([Piece(sign)])
        elif (last := lines[-1][-1]).is_changed == (index not in kept):
            lines[-1][-1] = Piece(last.text + word, last.is_changed)
        else:
            lines[-1].append(Piece(word, index not in kept))
    return lines
