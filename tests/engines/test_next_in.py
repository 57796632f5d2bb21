"""An agent chooses its task's next start with `finish`. A coding agent does so in `test_setup_changes.py`."""

from contextlib import closing

from tests.engines.openclaw.gateway import Gateway, Turn, connect
from tests.support.model_server import call, finish

TASK = {"prompt": "Look.", "schedule": "every 1h", "next_run": {"min": "5m", "max": "1d"}}


def test_the_built_in_agent_is_told_the_bounds_and_may_mend_a_bad_duration(world, model):
    model.play(
        call("shell", command='echo 9h > "$REMIT_NEXT"'),
        call("finish", outcome="nothing_to_report", summary="Not yet.", next_in="soon"),
        call("finish", outcome="nothing_to_report", summary="Not yet.", next_in="2h"),
    )
    world.enabled(confined=True, model="scripted:any", **TASK)
    assert world.run()["next_run"]["at"] == world.task()["next_run_at"] == "2030-01-07T10:00:30Z"
    assert "`next_in`, from 5m to 1d" in model.requests[0].text and "is not a duration" in model.requests[2].text


def test_a_failure_chooses_unless_it_pauses_the_task(world, model):
    model.play(call("finish", outcome="failure", summary="It is down.", next_in="10m"))
    world.enabled(model="scripted:any", pause_after=2, **TASK)
    assert world.run()["next_run"]["at"] == world.task()["next_run_at"] == "2030-01-07T08:10:30Z"
    assert "did not count, as this failure paused the task" in world.run()["next_run"]["message"]


def test_an_agent_whose_task_has_no_next_run_cannot_choose(world, model):
    model.play(call("finish", outcome="success", summary="Done.", next_in="10m"), finish())
    world.enabled(prompt="Look.", model="scripted:any", schedule="every 1h")
    assert (world.run()["next_run"], world.task()["next_run_at"]) == (None, "2030-01-07T09:00:00Z")
    assert "next_in" not in str(model.requests[0].body)


def test_openclaw_chooses_too(world):
    with closing(Gateway()) as gateway:
        connect(world, gateway.url)
        gateway.turns = [Turn(finish={"outcome": "success", "summary": "Done.", "next_in": "1m"})]
        world.enabled(agent="openclaw", **TASK)
        assert world.run()["next_run"]["at"] == "2030-01-07T08:05:30Z"
