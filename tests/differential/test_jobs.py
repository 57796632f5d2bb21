"""Real jobs, run bare and then confined."""

import pytest

from tests.differential.check import check, run_nights_bare
from tests.differential.jobs import BUSY, JOBS, ONCE_FALSE
from tests.differential.machine import IN_TMP, OUTSIDE_TMP, Machine
from tests.differential.services import Shop
from tests.support.programs import need_program

PLACES = {"home-in-tmp": IN_TMP, "home-outside-tmp": OUTSIDE_TMP}
USING_TMP = [name for name, job in JOBS.items() if any(sign in repr(job) for sign in ("@TMP@", "@NAME@", "/tmp"))]


@pytest.fixture
def compare(request, sandbox_name, record_property):
    def compare(job, place):
        for program in job.programs.split():
            need_program(program)
        services = [
            Shop(request.getfixturevalue("database_server")) if each is Shop else each() for each in job.services
        ]
        with Machine(job, sandbox_name, place, services) as machine:
            nights = run_nights_bare(machine)
            for job_run in nights:
                assert job_run.seems_well != job.fails, job_run.report
            assert job.fails or any(job_run.after != job_run.before for job_run in nights), "The job does nothing."
            record_property("repairs", check(machine, nights))
            return machine.receipts

    return compare


@pytest.mark.parametrize("place", PLACES)
@pytest.mark.parametrize("name", ONCE_FALSE)
def test_a_job_that_once_succeeded_falsely(compare, name, place):
    compare(ONCE_FALSE[name], PLACES[place])


@pytest.mark.parametrize("place", PLACES)
@pytest.mark.parametrize("name", USING_TMP)
def test_a_job_that_uses_tmp(compare, name, place):
    compare(JOBS[name], PLACES[place])


@pytest.mark.parametrize("name", [name for name in JOBS if name not in USING_TMP])
def test_a_job(compare, sandbox_name, name):
    """Each job has its home in /tmp on one sandbox, and outside on the other."""
    turn = sum(name.encode()) + (sandbox_name == "landlock")
    compare(JOBS[name], (IN_TMP, OUTSIDE_TMP)[turn % 2])


@pytest.mark.parametrize("name", BUSY)
def test_a_job_that_is_no_longer_watched(compare, name):
    receipts = compare(BUSY[name], OUTSIDE_TMP)
    assert not all(each["watched"] for each in receipts)
