"""The quick set. For more: python -m tests.simulation FIRST COUNT"""

import os
import subprocess
import sys
from pathlib import Path

from tests.simulation.commits import FAULTS
from tests.simulation.simulation import simulate
from tests.simulation.themes import THEMES

MUST_BE_REACHED = {
    *(f"fault: {each}" for each in (*FAULTS, "clock jumps ahead", "clock jumps back", "kill -9", "send fails")),
    *(f"started: {each}" for each in ("schedule", "manual", "chain", "webhook", "retry")),
    *(f"leases taken from a {each} worker" for each in ("dead", "frozen")),
    *("run: missed scheduler-down", "run: waiting", "message: delivered", "runs removed by retention"),
    *("pauses kept through a revision", "amendments kept through a revision", "outcomes passed on in a handover"),
    *("places given up by long or waiting runs", "retries owed for an unreachable provider", "fault: store replaced"),
    "starts chosen by a run",
}


def test_the_promises_hold_in_seeds_that_reach_the_hard_cases():
    unreached = set(MUST_BE_REACHED)

    for seed in range(200):
        unreached -= simulate(seed).counts.keys()
        if seed >= 2 * len(THEMES) and not unreached:
            break

    assert not unreached


def test_a_seed_replays_exactly_in_a_process_that_orders_its_sets_differently():
    other_order = "1" if os.environ.get("PYTHONHASHSEED") != "1" else "2"
    command = [sys.executable, "-m", "tests.simulation", "2", "3", "--trace"]
    there = subprocess.run(
        command, cwd=Path(__file__).parents[2], env=os.environ | {"PYTHONHASHSEED": other_order}, capture_output=True
    )

    here = {seed: simulate(seed).trace for seed in (4, 3, 2)}

    assert there.stdout.decode().partition("\n\n")[0].splitlines() == [*here[2], *here[3], *here[4]], there.stderr
    assert here[2] != here[3]
