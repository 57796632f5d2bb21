"""Parameters and trials, through the API."""

from tests.api.routes import fault

KEYS = {"shell": "echo $REMIT_PARAM_DAYS", "parameters": {"days": {"type": "integer", "default": 3}}}


def test_parameters(world, api):
    world.approved(**KEYS)
    client = api("run.start", "schedule.read")
    for wrong, code in (
        ({"days": "x"}, "bad-parameter"),
        ({"nights": 1}, "bad-parameter"),
        ({"days": []}, "bad-input"),
    ):
        assert fault(client.post("/tasks/job/runs", json={"parameters": wrong})) == (400, code)
    assert client.post("/tasks/job/runs", json={"parameters": {"days": 7}}).json()["parameters"] == {"days": 7}
    world.tick()
    assert [run["summary"] for run in world.runs()] == ["7"]
    assert client.get("/tasks/job").json()["definition"]["parameters"] == KEYS["parameters"]


def test_a_trial(world, api, admin):
    world.enabled(schedule="daily at 3:00")
    body = {"name": "job", "definition": KEYS | {"schedule": "in 20 minutes"}}
    review = admin.post("/trials/review", json=body).json()
    assert (review["base"], review["is_new"]) == (1, False) and "+shell: echo" in review["diff"]
    assert fault(admin.post("/trials", json=body | {"basis": "x"})) == (409, "stale-grant")
    assert fault(api("grant.approve", "run.start").post("/trials", json=body)) == (403, "forbidden")
    world.advance(minutes=5)
    run = admin.post("/trials", json=body | {"basis": review["basis"], "parameters": {"days": 7}}).json()
    world.tick()
    assert [(run["trial"], run["summary"]) for run in world.runs()] == [(True, "7")]
    assert admin.get(f"/tasks/job/revisions/{run['revision']}").json()["definition"]["shell"] == KEYS["shell"]
    assert (world.state(), world.task()["revision"]) == (("enabled", None), 1)
