"""python -m tests.simulation FIRST COUNT. Ctrl-C ends it after the seed in hand, with the figures so far."""

import argparse
import gc
import signal
import sys
import time
from collections import Counter
from threading import Event

from tests.simulation.simulation import ACTIONS_PER_SEED, Failure, simulate


def main():
    parser = argparse.ArgumentParser("python -m tests.simulation", description="Check Remit's promises, seed by seed.")
    parser.add_argument("first", type=int)
    parser.add_argument("count", type=int)
    parser.add_argument("--trace", action="store_true", help="Print all that happens in each seed.")
    parser.add_argument("--actions", type=int, default=ACTIONS_PER_SEED, help="Commands and hazards in each seed.")
    given, stopped = parser.parse_args(), Event()
    signal.signal(signal.SIGINT, lambda *_: stopped.set())
    gc.freeze()
    gc.set_threshold(20_000)
    times, seeds, done, failed = Counter(), Counter(), 0, 0
    while done < given.count and not stopped.is_set():
        try:
            sim = simulate(seed := given.first + done, given.actions)
        except Failure as failure:
            print(f"Seed {seed}: {failure.verdict}" if failed and not given.trace else failure, flush=True)
            failed += 1
        else:
            times.update(sim.counts)
            seeds.update(sim.counts.keys())
            if given.trace:
                print(*sim.trace, sep="\n")
        if (done := done + 1) % 250 == 0:
            print(summary(done, failed, times), file=sys.stderr)
    print(f"\n{'times':>10} {'seeds':>7}")
    for name in sorted(times):
        print(f"{times[name]:10,} {seeds[name]:7,}  {name}")
    print(summary(done, failed, times))
    return bool(failed)


def summary(done, failed, times):
    faults = sum(count for name, count in times.items() if name.startswith("fault"))
    return f"{done:,} seeds, {failed} failed: {times['steps']:,} steps, {faults:,} faults, {time.process_time():.0f} s."


sys.exit(main())
