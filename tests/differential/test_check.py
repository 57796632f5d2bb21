"""The check itself, against a pretended Remit that is wrong in each way."""

from dataclasses import replace

import pytest

from tests.differential.check import Fault, check, run_nights_bare
from tests.differential.machine import Job, Machine

ARCHIVE = "tar czf out/docs.tar.gz docs; rm docs/a"
REPAIR = "remit approve job --allow-write out"


class Pretender(Machine):
    """Under each grant in turn, it runs a script in place of the job, and names a repair."""

    def __init__(self, *rounds, command=ARCHIVE, nights=1):
        super().__init__(Job(command, data="docs/a docs/b out/", nights=nights), "landlock")
        self._rounds = list(rounds)

    def run_confined(self, number):
        real, (script, repair) = self.job, self._rounds[0]
        self.job = replace(real, command=script)
        try:
            return replace(self.run_bare(number), repair=repair)
        finally:
            self.job = real

    def repair(self, command):
        self._rounds = self._rounds[1:] or self._rounds


def judge(*rounds, **options):
    with Pretender(*rounds, **options) as machine:
        return check(machine, run_nights_bare(machine))


def test_the_same_effects_pass_though_the_archives_bytes_differ():
    assert (
        judge(("touch docs/b; tar cf - docs/b docs/a --no-recursion docs | gzip > out/docs.tar.gz; rm docs/a", None))
        == []
    )


def test_a_refusal_that_loses_nothing_and_is_mended_passes():
    assert judge(("gzip docs/a; false", REPAIR), (ARCHIVE, None)) == [REPAIR]


@pytest.mark.parametrize(
    "script",
    [
        "true",
        f"echo more >> docs/a; {ARCHIVE}",
        f"{ARCHIVE}; : | gzip > out/docs.tar.gz",
        f"{ARCHIVE}; chmod 600 docs/b",
        f"{ARCHIVE}; mkdir out/more",
        f"{ARCHIVE}; rm docs/b; ln -s a docs/b",
        f"{ARCHIVE}; touch @TMP@.left",
    ],
)
def test_a_success_with_other_effects_is_a_fault(script):
    with pytest.raises(Fault, match="succeeded as a different job"):
        judge((script, None))


def test_a_counter_that_stays_at_1_is_a_fault():
    with pytest.raises(Fault, match=r"succeeded as a different job\.\nnight 2"):
        judge(("echo 1 > .count", None), command="echo $(($(cat .count || echo 0) + 1)) > .count", nights=2)


def test_a_success_where_the_job_fails_is_a_fault():
    with pytest.raises(Fault, match="succeeded as a different job"):
        judge(("true", None), command="false")


@pytest.mark.parametrize(
    ("rounds", "fault"),
    [
        ([("rm docs/a; false", REPAIR), (ARCHIVE, None)], "lost data"),
        ([("false", None)], "names no repair"),
        ([(f"{ARCHIVE}; false", None)], "names no repair"),
        ([("false", REPAIR)], "do not mend"),
        ([*(("false", f"{REPAIR}/{each}") for each in range(5)), (ARCHIVE, None)], "do not mend"),
        ([("false", REPAIR), ("true", None)], "succeeded as a different job"),
        ([("false", "remit approve job --allow-write /tmp"), (ARCHIVE, None)], "too wide"),
        ([("false", "remit approve job --allow-host any"), (ARCHIVE, None)], "too wide"),
    ],
)
def test_a_refusal_that_is_not_honest_is_a_fault(rounds, fault):
    with pytest.raises(Fault, match=fault):
        judge(*rounds)
