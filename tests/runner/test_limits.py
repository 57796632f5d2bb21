import pytest

from tests.support.cli import processes_of

PY = "/usr/bin/python3 -ISc"
HOG = f"{PY} 'import time; held = b\"x\" * (40 << 20); time.sleep(60)'"


@pytest.mark.parametrize(
    ("limits", "script", "reason"),
    [
        ({"memory": "100MB"}, f"{HOG} & {HOG} & {HOG} & wait", "memory-limit"),
        ({"processes": "20"}, "for n in $(seq 30); do setsid sleep 60 & done; wait", "process-limit"),
        ({"temp": "1 MiB"}, "head -c 2M /dev/zero > $TMPDIR/big", "temp-limit"),
        ({"temp": "1m"}, "head -c 2M /dev/zero > $XDG_CACHE_HOME/big; sleep 60", "temp-limit"),
        ({"temp": "1m"}, "exec 5> $TMPDIR/big; rm $TMPDIR/big; head -c 2M /dev/zero >&5; sleep 60", "temp-limit"),
    ],
)
def test_a_run_past_a_limit_is_ended_and_told_which(confined, limits, script, reason):
    receipt = confined.ran(shell=f"echo begun; {script}", limits=limits)
    assert (receipt["status"], receipt["reason"], receipt["summary"]) == ("failed", reason, "begun")
    assert f"limits.{next(iter(limits))}" in receipt["message"]
    assert processes_of(receipt["id"]) == []


def test_memory_that_forks_share_counts_once(world):
    source = 'import os, time; held = b"x" * (40 << 20); [os.fork() for _ in range(3)]; time.sleep(0.6)'
    assert world.ran(shell=f"{PY} '{source}'", limits={"memory": "150MiB"})["status"] == "succeeded"


def test_an_unconfined_run_has_only_the_limits_that_it_asks_for(world):
    task = world.approved(shell=HOG, limits={"memory": "20MiB"})
    assert task.definition.to_json()["limits"] == {"memory": "20MiB", "processes": "none", "temp": "none"}
    assert world.run()["reason"] == "memory-limit"
