"""Unified diffs in bounded time. On lines that repeat, difflib's own takes time that grows with their cube."""

from collections.abc import Iterator, Sequence
from difflib import Match, SequenceMatcher

_STEPS = 5_000_000
"""The comparisons that one differ may make, which take about a second."""


class BoundedDiffer:
    """Writes unified diffs within a budget of steps that all of them share.

    Once the steps are spent, what is left to compare is shown as replaced: a longer diff, and still a true one.
    """

    def __init__(self, steps: int = _STEPS) -> None:
        self.steps_left = steps

    def find_matches(self, old: Sequence[str], new: Sequence[str]) -> list[Match]:
        """Return the runs of items that two sequences share, in order."""
        return _Matcher(self, old, new).get_matching_blocks()

    def hunks(self, old: Sequence[str], new: Sequence[str], context: int = 3, end: str = "\n") -> Iterator[str]:
        """Yield a diff's lines, without the two that name the files. `end` follows each hunk's heading."""
        for group in _Matcher(self, old, new).get_grouped_opcodes(context):
            yield f"@@ -{_format_range(group[0][1], group[-1][2])} +{_format_range(group[0][3], group[-1][4])} @@{end}"
            for kind, old_start, old_end, new_start, new_end in group:
                yield from ((" " if kind == "equal" else "-") + line for line in old[old_start:old_end])
                if kind != "equal":
                    yield from ("+" + line for line in new[new_start:new_end])


class _Matcher(SequenceMatcher[str]):
    """A SequenceMatcher that finds no more matches once its differ's steps are spent."""

    b2j: dict[str, list[int]]

    def __init__(self, differ: BoundedDiffer, old: Sequence[str], new: Sequence[str]) -> None:
        super().__init__(None, old, new)
        self._differ, self._old = differ, old

    def find_longest_match(self, alo: int = 0, ahi: int | None = None, blo: int = 0, bhi: int | None = None) -> Match:
        steps = sum(1 + len(self.b2j.get(line, ())) for line in self._old[alo:ahi])
        if steps > self._differ.steps_left:
            return Match(alo, blo, 0)
        self._differ.steps_left -= steps
        return super().find_longest_match(alo, ahi, blo, bhi)


def _format_range(start: int, end: int) -> str:
    return str(end) if end - start == 1 else f"{start + (end > start)},{end - start}"
