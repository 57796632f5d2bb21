"""python -m tests.simulation FIRST COUNT"""

import argparse
import gc
import sys
import time
from collections import Counter

from tests.simulation.simulation import ACTIONS_IN_A_STORM, Failure, simulate


def main():
    parser = argparse.ArgumentParser("python -m tests.simulation", description="Check Remit's promises, seed by seed.")
    parser.add_argument("first", type=int)
    parser.add_argument("count", type=int)
    parser.add_argument("--trace", action="store_true", help="Print all that happens in each seed.")
    parser.add_argument("--actions", type=int, default=ACTIONS_IN_A_STORM, help="Commands and hazards in each seed.")
    given = parser.parse_args()
    gc.freeze()
    gc.set_threshold(20_000)
    totals, seeds, failed = Counter(), Counter(), []
    for done, seed in enumerate(range(given.first, given.first + given.count), 1):
        try:
            sim = simulate(seed, given.actions)
        except Failure as failure:
            print(f"Seed {seed}: {failure.verdict}" if failed and not given.trace else failure, flush=True)
            failed.append(seed)
        else:
            totals += sim.counts
            seeds.update(sim.counts.keys())
            if given.trace:
                print(*sim.trace, sep="\n")
        if done % 500 == 0:
            print(f"{done:,} seeds, {len(failed)} failed, {totals['steps']:,} steps", file=sys.stderr)
    faults = sum(count for name, count in totals.items() if name.startswith("fault"))
    print(f"\n{'times':>10} {'seeds':>7}")
    for name in sorted(totals):
        print(f"{totals[name]:10,} {seeds[name]:7,}  {name}")
    print(f"{given.count:,} seeds, {len(failed)} failed, {faults:,} faults, {time.process_time():.0f} s of processor.")
    return bool(failed)


sys.exit(main())
