from concurrent.futures import ThreadPoolExecutor

from remit.control.tasks import propose
from remit.http.service import CHANGED_BYTES
from tests.api.routes import create, fault

KEY = {"Idempotency-Key": "one"}
TASK = {"name": "job", "definition": {"shell": "true"}}


def stored(world):
    return world.execute("SELECT key, fingerprint, body FROM replies ORDER BY created_at")


def test_a_repeat_gets_the_same_reply_and_does_nothing(world, api, admin):
    first = admin.post("/tasks", json=TASK, headers=KEY)
    admin.delete("/tasks/job")
    again = admin.post("/tasks", json=dict(reversed(TASK.items())), headers=KEY)
    assert (again.status_code, again.json(), again.headers["idempotency-replayed"]) == (201, first.json(), "true")
    assert not admin.get("/tasks").json()["items"]
    assert fault(admin.post("/tasks", json=TASK | {"name": "other"}, headers=KEY)) == (409, "key-reused")
    assert api().post("/tasks", json=TASK, headers=KEY).json()["id"] != first.json()["id"]


def test_a_key_is_for_one_path_and_query(admin):
    create(admin), create(admin, "other")
    admin.delete("/tasks/job", headers=KEY)
    for path in ("/tasks/other", "/tasks/job?expected_revision=1"):
        assert fault(admin.delete(path, headers=KEY)) == (409, "key-reused")


def test_requests_that_race_are_carried_out_once(admin):
    create(admin)
    with ThreadPoolExecutor(8) as pool:
        answers = list(pool.map(lambda _: admin.post("/tasks/job/duplicate", headers=KEY), range(8)))
    assert set(map(fault, answers)) <= {(201, None), (409, "key-in-progress")}
    assert [each["name"] for each in admin.get("/tasks").json()["items"]] == ["job", "job-copy"]


def test_a_refusal_frees_the_key(world, admin):
    assert admin.delete("/tasks/job", headers=KEY).status_code == 404
    assert admin.delete("/tasks/job?expected_revision=x", headers=KEY).status_code == 400
    assert admin.post("/tasks", json=TASK, headers={"Idempotency-Key": "k" * 201}).status_code == 400
    assert stored(world) == []
    assert admin.post("/tasks", json=TASK, headers=KEY).status_code == 201


def test_an_internal_error_is_logged_leaks_nothing_and_keeps_the_key(admin, monkeypatch, caplog):
    with monkeypatch.context() as patch:
        patch.setattr(propose, "apply_proposals", lambda *_: {}["an inner detail"])
        failed = admin.post("/tasks", json=TASK, headers=KEY)
    assert fault(failed) == (500, "internal") and "inner detail" not in failed.text
    assert "inner detail" in caplog.text
    assert fault(admin.post("/tasks", json=TASK, headers=KEY)) == (409, "key-in-progress")


def test_keys_are_purged_after_a_day(world, admin):
    create(admin)
    for key in ("one", "two"):
        admin.post("/tasks/job/duplicate", headers={"Idempotency-Key": key})
    world.advance(hours=24)
    assert admin.post("/tasks/job/duplicate", headers=KEY).json()["name"] == "job-copy-3"
    assert [key for key, *_ in stored(world)] == ["one"]


def test_a_runs_key_is_its_own(world, api, admin):
    world.approved()
    first = admin.post("/tasks/job/runs", headers=KEY)
    world.advance(days=2)
    again = api("run.start").post("/tasks/job/runs", headers=KEY)
    assert (first.status_code, again.status_code, again.json()["id"]) == (201, 200, first.json()["id"])
    assert [run["key"] for run in world.runs()] == ["one"] and stored(world) == []


def test_what_is_shown_once_is_not_stored(world, admin):
    world.approved(webhook=True)
    for path, body in (("/tokens", {"name": "new", "scopes": ["sweep"]}), ("/tasks/job/webhook", None)):
        assert admin.post(path, json=body, headers={"Idempotency-Key": path}).status_code == 201
        assert fault(admin.post(path, json=body, headers={"Idempotency-Key": path})) == (409, "shown-once")
    assert [body for *_, body in stored(world)] == [None, None]


def test_the_fingerprint_of_a_secret_depends_on_the_token(world, api):
    for _ in range(2):
        api().put("/secrets/KEY", json={"value": "a-private-value"}, headers=KEY)
    assert len({fingerprint for _, fingerprint, _ in stored(world)}) == 2
    assert "a-private-value" not in str(stored(world))


def test_large_replies_are_not_kept_past_the_allowance(world, http, admin):
    world.approved(shell="true #" + "x" * 99_000)
    http.service.charge("owner", CHANGED_BYTES.burst - 5_000)
    assert admin.delete("/tasks/job", headers=KEY).status_code == 200
    assert [body for *_, body in stored(world)] == [None]
