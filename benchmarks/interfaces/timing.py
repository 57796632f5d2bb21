"""Times one action at two sizes, by the processor time of every process that takes part."""

import resource
import statistics
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import NamedTuple, TypeVar

import psutil

from benchmarks.rounds import verdict

SCALES = (1, 10)
MOST_RATIO = 12

Subject = TypeVar("Subject")


class Cost(NamedTuple):
    """Milliseconds of processor time, and by the clock."""

    processor: float
    elapsed: float


def measure(action: Callable[[], object], times: int = 1) -> Cost:
    """Return the mean cost of an action to this process and to all below it, servers included."""
    below = _read_descendants_time()
    own, began = time.process_time(), time.perf_counter()
    for _ in range(times):
        action()
    own, elapsed = time.process_time() - own, time.perf_counter() - began
    return Cost(1000 * (own + _read_descendants_time() - below) / times, 1000 * elapsed / times)


def compare(
    label: str,
    subjects: Sequence[Subject],
    cost_of: Callable[[Subject], Cost],
    rounds: int = 3,
    peer: tuple[str, Callable[[Subject], Cost]] | None = None,
) -> list[str]:
    """Return the table's rows for the small and the large subject, which take turns with each other and the peer."""
    turns = [*((cost_of, subject) for subject in subjects), *([(peer[1], subjects[1])] if peer else [])]
    costs = zip(*([function(subject) for function, subject in turns] for _ in range(rounds)), strict=True)
    small, large, *theirs = (Cost(*map(statistics.median, zip(*each, strict=True))) for each in costs)
    ratio = large.processor / small.processor
    start = f"| {label}, ms | {_describe(large)} |"
    target = f"{MOST_RATIO} or less: {verdict(ratio <= MOST_RATIO)}"
    found = [f"{start} A tenth: {_describe(small)} | {ratio:.2f} | {target} |"]
    if peer:
        found.append(f"{start} {peer[0]}: {_describe(theirs[0])} | {large.processor / theirs[0].processor:.2f} | |")
    print(*found, sep="\n", file=sys.stderr)
    return found


def require(is_done: object, what: object) -> None:
    """Stop unless the work that was timed had its effect."""
    if not is_done:
        raise SystemExit(f"The work was not done: {what}")


def _describe(cost: Cost) -> str:
    processor, elapsed = (f"{each:,.{int(each < 100)}f}" for each in cost)
    return f"{processor} ({elapsed} elapsed)"


def _read_descendants_time() -> float:
    ended = resource.getrusage(resource.RUSAGE_CHILDREN)
    seconds = ended.ru_utime + ended.ru_stime
    for process in psutil.Process().children(recursive=True):
        with suppress(psutil.Error, OSError):
            times = process.cpu_times()
            # The id that clock_getcpuclockid(3) gives. /proc counts only in hundredths of a second.
            seconds += time.clock_gettime(~process.pid << 3 | 2) + times.children_user + times.children_system
    return seconds
