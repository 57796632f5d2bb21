"""Measuring several subjects in turn, and a row of the table for two of them."""

import statistics
import sys
import tempfile
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

Figures = dict[str, list[float]]


def in_turn(measures: Mapping[str, Callable[[Path], float]], rounds: int) -> Figures:
    figures: Figures = {name: [] for name in measures}
    for name, measure in [*measures.items()] * rounds:
        # Not the temp folder, which is often in memory, where a commit costs nothing.
        with tempfile.TemporaryDirectory(prefix=".bench-", dir=".") as folder:
            figures[name].append(measure(Path(folder).resolve()))
        print(f"{name}: {figures[name][-1]:.4g}", file=sys.stderr)
    return figures


def row(
    label: str,
    ours: Sequence[float],
    peer: str,
    theirs: Sequence[float],
    *,
    least: float | None = None,
    most: float | None = None,
) -> str:
    """Each round is compared with the peer's next to it, as a shared machine's speed drifts."""
    ratios = [mine / other for mine, other in zip(ours, theirs, strict=True)]
    ratio, target = statistics.median(ratios), ""
    if least or most:
        is_met = ratio >= least if least else ratio <= most
        target = f"{least or most} or {'more' if least else 'less'}: {verdict(is_met)}"
    spread = f" ({min(ratios):.2f} to {max(ratios):.2f})" if ratios[1:] else ""
    mine, other = (f"{statistics.median(each):,.4g}" for each in (ours, theirs))
    return f"| {label} | {mine} | {peer}: {other} | {ratio:.2f}{spread} | {target} |"


def verdict(is_met: bool) -> str:
    return "met" if is_met else "**missed**"
