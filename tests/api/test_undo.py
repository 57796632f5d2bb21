"""No surface says that a run is undone when it is not."""

import shutil

from tests.journeys.test_undo import AGENT, cli
from tests.support.model_server import call, finish
from tests.support.pages import Person


def test_undo_says_when_it_put_back_only_part_or_nothing(world, model, admin, http):
    model.play(call("shell", command="echo run > kept; echo run > edited"), finish())
    run = world.ran(**AGENT, permissions={"write": ["."]})["id"]
    (world.work / "edited").write_text("mine")
    person, route = Person(http), f"/runs/{run}/undo"
    assert "<h1>Partly undone</h1>" in person.post(route, 200) and not (world.work / "kept").exists()
    assert "Partly undone by" in person.get(f"/runs/{run}")
    assert "<h1>Nothing was put back</h1>" in person.post(route, 200)
    refused = admin.post(route)
    assert (refused.status_code, refused.json()["error"]["code"]) == (409, "not-undone")

    shutil.rmtree(world.home.undo(run))
    done = cli(world, "undo", run)
    assert done.returncode == 1 and "The record of its changes is not" in done.stdout
