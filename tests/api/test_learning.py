from tests.api.routes import fault


def test_learning_now_and_at_the_next_run(world, admin):
    (world.work / "out").mkdir()
    world.apply(job={"shell": "date > out/log", "schedule": "every 1m", "permissions": {"unconfined": True}})
    review = admin.get("/tasks/job/learn").json()
    assert review["permissions"]["unconfined"]
    assert fault(admin.post("/tasks/job/learn", json={"expected_revision": 1, "basis": "x"})) == (409, "stale-grant")
    run = admin.post("/tasks/job/learn", json={"expected_revision": 1, "basis": review["basis"]}).json()
    assert admin.get(f"/runs/{run['id']}/learned").json()["proposal"] is None
    world.tick()
    first = admin.get(f"/runs/{run['id']}/learned").json()["proposal"]
    assert (first["action"], first["run"], world.state()[0]) == ("confine", run["id"], "draft")

    world.approve(enable=True)
    assert fault(admin.post("/learn/next", json={})) == (400, "bad-input")
    for route, is_watched in (("next", True), ("stop", False), ("next", True)):
        assert [each["watched"] for each in admin.post(f"/learn/{route}", json={"all": True}).json()["tasks"]] == [
            is_watched
        ]
    world.minute()
    assert fault(admin.post(f"/proposals/{first['id']}/save")) == (409, "not-waiting")
    [second] = admin.get("/proposals").json()["items"]
    basis = admin.get(f"/proposals/{second['id']}").json()["basis"]
    assert admin.post(f"/proposals/{second['id']}/allow", json={"basis": basis}).json()["task_state"] == "enabled"
    assert admin.post("/tasks/job/manifest", json={}).status_code == 200
    assert "unconfined" not in (world.work / "remit.yaml").read_text()
