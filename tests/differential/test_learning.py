"""A sample of `learning.py`, which is run whole by hand."""

from tests.differential.learning import judge_jobs

SAMPLE = ["tar-with-a-date", "sqlite-prune", "tar-through-tmp"]


def test_learned_jobs_do_confined_what_they_do_bare(sandbox_name):
    assert {name: verdict.fault for name, verdict in judge_jobs(SAMPLE, sandbox_name)} == dict.fromkeys(SAMPLE)
