"""What a worker records for an attempt, when things have moved on since it began."""

import pytest

from remit.model.outcome import Outcome
from remit.runner.job import OwnerQuestion
from remit.scheduler.execute import Executor
from remit.scheduler.settle import record_questions, settle

pytestmark = pytest.mark.sqlite


@pytest.fixture
def attempt(world, monkeypatch):
    """An agent's, claimed and given to no runner."""
    claimed = []
    monkeypatch.setattr(Executor, "start", lambda _, claim, *__: claimed.append(claim.attempt))
    world.configure('[providers.local]\nurl = "https://model.invalid"')
    world.approved(prompt="Look.", model="local:any")
    world.fire()
    world.tick()
    return claimed[0]


def test_a_question_that_is_recorded_again_is_asked_once(world, attempt):
    for _ in range(2):
        with world.store.write() as tx:
            record_questions(tx, {attempt: OwnerQuestion("Shall I?", 60)})

    assert world.notices() == ["question"]


def test_an_agent_reports_though_its_task_has_become_a_command(world, attempt):
    world.apply(job={"shell": "true"})

    with world.store.write() as tx:
        settle(tx, {attempt: Outcome(summary="All is well.")})

    assert world.messages() == ["All is well."]
