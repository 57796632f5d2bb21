"""Numbers the lines of a file's patch, as GitHub gives it for a pull request."""

import re
from collections.abc import Iterator

_HUNK = re.compile(r"@@ -(\d+)(?:,\d+)? \+(\d+)(?:,\d+)? @@")


def number_lines(patch: str) -> Iterator[tuple[int | None, int | None, str]]:
    """Yield each line with its numbers in the old file and in the new. It has None for a file that it is not in."""
    old = new = 0
    for line in patch.removesuffix("\n").split("\n") if patch else ():
        if hunk := _HUNK.match(line):
            old, new = int(hunk[1]), int(hunk[2])
        is_old, is_new = line[:1] in " -", line[:1] in " +"
        yield old if is_old else None, new if is_new else None, line
        old, new = old + is_old, new + is_new


def list_commentable_lines(patch: str, side: str) -> list[int]:
    """Return the lines of one side, LEFT or RIGHT, on which a review may comment."""
    return [number for old, new, _ in number_lines(patch) if (number := old if side == "LEFT" else new)]


def is_one_range(numbers: list[int], first: int, last: int) -> bool:
    """Whether `first` comes before `last`, and the numbers have those two and all between."""
    return first < last and sum(first <= number <= last for number in numbers) == last - first + 1


def format_ranges(numbers: list[int]) -> str:
    """Write numbers as ranges, such as `1-4, 9`."""
    present = set(numbers)
    starts, ends = ([number for number in numbers if number + step not in present] for step in (-1, 1))
    return ", ".join(f"{start}-{end}" if end > start else str(start) for start, end in zip(starts, ends, strict=True))
