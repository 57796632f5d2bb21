from remit.control.proposals import decide


def test_from_the_task_to_its_confinement(world, person):
    (world.work / "<b>out").mkdir()
    task = world.enabled(shell="date > '<b>out/log'", schedule="daily at 3:00")
    assert f'href="/tasks/{task.id}/learn"' in person.get("/tasks/job")
    assert "all of your rights" in person.get("/tasks/job/learn")
    person.post("/tasks/job/learn", 409, revision=1, basis="another")
    run_page = person.post("/tasks/job/learn", revision=1, basis=person.hidden("/tasks/job/learn", "basis"))
    world.tick()
    [proposal] = decide.list_open_proposals(world.session)
    path = f"/proposals/{proposal.id}"
    assert path in person.get(run_page) and path in person.get("/inbox")
    assert "&lt;b&gt;out" in person.get(path) and "<b>out" not in person.get(path) + person.get("/inbox")
    person.post(f"{path}/allow", basis=person.hidden(path, "basis"), write_manifest="yes")
    assert world.state() == ("enabled", None) and not world.task()["grant"]["permissions"]["unconfined"]
    assert "unconfined" not in (world.work / "remit.yaml").read_text()


def test_watching_and_stopping(world, person):
    world.enable_all(job={"schedule": "daily at 3:00"}, root={"shell": "sudo true"})
    assert "sudo" in person.post("/watch", 200)
    assert "Its next run is watched" in person.get("/tasks/job")
    person.post("/tasks/job/unwatch")
    assert "Its next run is watched" not in person.get("/tasks/job")
