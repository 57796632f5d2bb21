"""What an agent could not read or reach never stops its task, and what its precheck could not read does."""

import pytest

from tests.support.model_server import HttpError, call, finish
from tests.support.programs import need_program
from tests.support.web import Website

TASK = {"prompt": "Look.", "model": "scripted:small", "confined": True, "schedule": "@yearly", "enable": True}


@pytest.fixture
def private(world):
    (path := world.root / "private.txt").write_text("news\n")
    return path


@pytest.mark.parametrize(("last", "keys"), [(finish("failure"), {}), (finish(), {"verify": "false"})])
def test_a_failure_after_a_command_was_refused_a_host_does_not_stop_the_task(world, model, last, keys):
    need_program("curl")
    with Website() as site:
        model.play(call("shell", command=f"curl -s http://127.0.0.1:{site.port}/"), last)
        world.approved(**TASK, **keys)
        run = world.run()
    assert (run["status"], site.requests, world.state()) == ("failed", [], ("enabled", None))
    assert f"It may not reach 127.0.0.1:{site.port}. If that is the cause" in run["message"]


def test_a_refused_read_is_not_offered_as_the_cause_of_a_bad_key(world, model, private):
    model.play(call("read_file", path=str(private)), HttpError(401))
    world.approved(**TASK)
    run = world.run()
    assert (run["reason"], len(run["refusals"])) == ("model", 1)
    assert "If that is the cause" not in run["message"]


def test_a_precheck_that_was_kept_from_looking_has_not_found_nothing(world, model, private):
    world.approved(**TASK, precheck=f"grep -qs news {private} || exit 1")
    run = world.run()
    assert (run["status"], model.requests) == ("denied", [])
    assert run["repair"].startswith(f"remit approve job --allow-read {private}")
