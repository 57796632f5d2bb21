"""What the routes do, on the real store, scheduler and sandbox."""

import hashlib
import json
from pathlib import Path

from remit.cli.commands.reference import preview
from tests.api.routes import checked, create, fault, walk
from tests.api.sample_data import furnish
from tests.support.cli import wait_for
from tests.support.model_server import call, finish


def test_from_a_draft_to_an_artifact(world, admin):
    script = 'echo hello; mkdir "$REMIT_ARTIFACTS/out"; echo "<b>hi" > "$REMIT_ARTIFACTS/out/page.html"'
    assert create(admin, shell=script, schedule="daily at 9:00")["state"] == "draft"
    assert fault(admin.post("/tasks/job/runs")) == (409, "not-approved")
    review = admin.get("/tasks/job/review").json()
    assert (len(review["times"]), review["allowed"]["network"]) == (5, ["none"])
    approval = {"expected_revision": review["revision"], "expected_grant": None, "enable": True, "expires": "30d"}
    task = admin.post("/tasks/job/grants", json=approval).json()
    assert (task["state"], task["grant"]["grantor"]) == ("enabled", "owner (token t1)")
    assert task["grant"]["expires_at"] == "2030-02-06T08:00:30Z"

    started = admin.post("/tasks/job/runs")
    assert (started.status_code, started.json()["status"]) == (201, "queued")
    world.tick()
    run = f"/runs/{started.json()['id']}"
    receipt = admin.get(f"{run}/receipt").json()
    assert receipt == admin.get(run).json() == world.runs()[0]
    assert (receipt["status"], receipt["summary"]) == ("succeeded", "hello")
    assert admin.get("/tasks/job").json() == world.task()
    assert [each["text"] for each in admin.get(f"{run}/transcript").json()["items"]] == ["hello\n"]

    [artifact] = admin.get(f"{run}/artifacts").json()["items"]
    file = admin.get(f"{run}/artifacts/{artifact['name']}")
    assert (file.text, hashlib.sha256(file.content).hexdigest()) == ("<b>hi\n", artifact["sha256"])
    assert file.headers["content-type"] == "application/octet-stream"
    assert file.headers["content-disposition"].startswith('attachment; filename="page.html"')
    assert admin.get(f"{run}/artifacts/..%2F..%2F..%2Fremit.db").status_code == 404
    Path(world.home.artifacts(receipt["id"]), artifact["name"]).write_text("<b>ho\n")
    assert fault(admin.get(f"{run}/artifacts/{artifact['name']}")) == (409, "artifact-damaged")
    assert [each["action"] for each in admin.get("/audit?task=job").json()["items"]] == [
        *("ran", "enabled", "approved", "created")
    ]


def test_an_artifacts_name_cannot_write_headers(world, admin):
    world.approved(shell=["sh", "-c", 'echo x > "$REMIT_ARTIFACTS/$0"', '.é"; a=\r\nX: y'])
    file = admin.get(f"/runs/{world.run()['id']}/artifacts/.%C3%A9%22;%20a=%0D%0AX:%20y")
    assert (
        file.headers["content-disposition"]
        == "attachment; filename=\"____ a=__X_ y\"; filename*=UTF-8''_%C3%A9_%3B%20a%3D__X_%20y"
    )


def test_a_tasks_life(admin):
    create(admin, schedule="every 5m", permissions={"unconfined": True})
    assert admin.post("/tasks/job/grants", json={"expected_revision": 1}).json()["state"] == "ready"
    moves = {"enable": "enabled", "pause": "paused", "resume": "enabled", "revoke": "draft"}
    assert {move: admin.post(f"/tasks/job/{move}").json()["state"] for move in moves} == moves
    assert admin.get("/tasks/job/grants").json()["items"][0]["revoked_at"]

    definition = admin.get("/tasks/job").json()["definition"]
    for keys, revision in ((definition, 1), (definition | {"shell": "false"}, 2)):
        assert admin.put("/tasks/job", json={"definition": keys, "expected_revision": 1}).json()["revision"] == revision
    assert [each["definition"]["shell"] for each in admin.get("/tasks/job/revisions").json()["items"]] == [
        "false",
        "true",
    ]
    assert admin.get("/tasks/job/revisions/1").json()["definition"] == definition
    assert [admin.get(f"/tasks/job/revisions/{each}").status_code for each in (0, 3, 10**30)] == [404, 404, 404]
    assert "draft" in admin.get("/tasks/job/why").json()["next"][0]

    assert admin.post("/tasks/job/duplicate").json()["name"] == "job-copy"
    assert fault(admin.post("/tasks/job/duplicate", json={"name": "job-copy"})) == (409, "name-taken")
    assert admin.delete("/tasks/job?expected_revision=2").json()["state"] == "deleted"
    found = {
        query: [each["name"] for each in admin.get(f"/tasks?{query}").json()["items"]]
        for query in ("q=FALSE", "q=%25", "state=deleted", "state=ready")
    }
    assert list(found.values()) == [["job-copy"], [], ["job"], []]


def test_a_stale_revision_changes_nothing(world, admin):
    world.enabled()
    before, stale = world.task(), {"expected_revision": 2}
    moves = ("enable", "pause", "resume", "revoke", "duplicate", "grants")
    answers = [
        *(admin.post(f"/tasks/job/{move}", json=stale) for move in moves),
        admin.put("/tasks/job", json=stale | {"definition": {"shell": "false"}}),
        admin.delete("/tasks/job", params=stale),
    ]
    assert set(map(fault, answers)) == {(409, "stale-revision")}
    for unsure in (admin.post("/tasks/job/grants"), admin.put("/tasks/job", json={"definition": {"shell": "false"}})):
        assert unsure.json()["error"]["message"] == "expected_revision: is required."
    assert world.task() == before


def test_a_grant_is_amended_only_from_the_one_that_was_reviewed(world, admin):
    seen = world.approved(confined=True, permissions={"network": ["a.example"]}).grant.id
    change = {"expected_revision": 1, "allow": {"network": ["b.example"]}, "deny": {"network": ["a.example"]}}
    assert fault(admin.post("/tasks/job/grants", json=change | {"expected_grant": None})) == (409, "stale-grant")
    amended = admin.post("/tasks/job/grants", json=change | {"expected_grant": seen}).json()
    assert amended["grant"]["permissions"]["network"] == ["b.example"]
    again = admin.post("/tasks/job/grants", json={"expected_revision": 1, "expected_grant": seen})
    assert fault(again) == (409, "stale-grant")


def test_a_credential_and_a_rule_are_granted_and_taken_away(world, admin):
    world.approved(confined=True)
    rights = {"credentials": {"SHOP_TOKEN": "shop.test"}, "network": ["GET shop.test/a"]}
    for change, wanted in (("allow", rights), ("deny", {})):
        answer = admin.post("/tasks/job/grants", json={"expected_revision": 1, change: rights})
        assert answer.is_success, answer.text
        held = answer.json()["grant"]["permissions"]
        assert {key: held[key] for key in rights if held.get(key)} == wanted


def test_allowing_rejecting_and_cancelling(world, admin):
    world.approved(approval="required")
    ends = []
    for verb in ("allow", "reject", "cancel"):
        run = admin.post("/tasks/job/runs").json()["id"]
        world.tick()
        assert admin.get("/runs?status=waiting").json()["items"][0]["id"] == run
        assert admin.post(f"/runs/{run}/{verb}").status_code == 200
        world.tick()
        ends.append(admin.get(f"/runs/{run}").json()["status"])
        assert admin.post(f"/runs/{run}/{verb}").status_code == 409
    assert ends == ["succeeded", "skipped", "cancelled"]


def test_a_missed_slot_is_run_once(world, admin):
    world.enabled(schedule="daily at 9:00")
    world.advance(hours=12)
    assert admin.post("/tasks/job/runs", json={"missed": True}).json()["trigger"] == "recovery"
    assert fault(admin.post("/tasks/job/runs", json={"missed": True})) == (409, "recovered")


def test_answering_an_agent_and_undoing_its_work(world, model, admin):
    model.play(
        call("ask", question="Which?"), call("write_file", path="new.txt", content="x"), finish("success", "Done.")
    )
    world.approved(confined=True, prompt="Ask.", model="scripted:any", permissions={"write": ["."]})
    with world.serving():
        run = f"/runs/{admin.post('/tasks/job/runs').json()['id']}"
        wait_for(lambda: admin.get(run).json()["status"] == "waiting")
        assert admin.get("/me").json()["scheduler_alive"]
        assert admin.post(f"{run}/answer", json={"text": "The blue one."}).json()["status"] == "running"
        wait_for(lambda: admin.get(run).json()["status"] == "succeeded")
    assert "The blue one." in model.requests[1].results[0]
    assert {"prompt", "tool_call"} <= {each["kind"] for each in admin.get(f"{run}/transcript").json()["items"]}
    made = world.work / "new.txt"
    assert admin.get(f"{run}/undo").json()["removed"] == [str(made)] and made.exists()
    assert admin.post(f"{run}/undo").json()["removed"] == [str(made)] and not made.exists()


def test_chains_notices_deliveries_proposals_and_webhooks(world, admin):
    ids = furnish(world)
    assert admin.get("/tasks/child/tree").json()["children"][0]["after"]["task"] == "job"
    assert admin.get(f"/runs/{ids['run']}/tree").json()["children"][0]["task"] == "child"

    assert admin.post(f"/inbox/{ids['notice']}/dismiss").json() == {"dismissed": [ids["notice"]]}
    assert ids["notice"] not in admin.get("/inbox").text and ids["notice"] in admin.get("/inbox?all=true").text
    assert [each["id"] for each in admin.get("/deliveries?status=dead").json()["items"]] == [ids["delivery"]]
    assert admin.post(f"/deliveries/{ids['delivery']}/resend").json()["status"] == "pending"

    assert admin.get("/tasks/job/webhook").json()["set_at"] is None
    hook = admin.post("/tasks/job/webhook").json()
    assert admin.get("/tasks/job/webhook").json() == hook | {"secret": None}
    assert admin.post(f"/hooks/{ids['task']}", headers={"Authorization": f"Bearer {hook['secret']}"}).status_code == 202

    [pause] = [each["id"] for each in admin.get("/proposals").json()["items"] if each["action"] == "pause"]
    assert admin.post(f"/proposals/{pause}/reject").json()["task_state"] == "enabled"
    update = f"/proposals/{ids['proposal']}"
    examined = admin.get(update).json()
    assert "every 2h" in examined["diff"]
    assert fault(admin.post(f"{update}/allow", json={"basis": "another"})) == (409, "stale-grant")
    assert admin.post(f"{update}/allow", json={"basis": examined["basis"]}).json()["task_revision"] == 2
    assert admin.post("/inbox/dismiss").status_code == 200 and not admin.get("/inbox").json()["items"]


def test_secrets(world, admin):
    world.approved(shell='test "$KEY" = a-private-value', permissions={"unconfined": True, "secrets": ["KEY"]})
    kept = admin.put("/secrets/KEY", json={"value": "a-private-value"})
    assert kept.json()["tasks"] == ["job"] and "a-private-value" not in kept.text
    assert walk(admin, "/secrets") == [[kept.json()]]
    assert world.run()["status"] == "succeeded"
    assert [admin.delete("/secrets/KEY").status_code for _ in range(2)] == [200, 404]


def test_people_and_tokens(world, http, admin):
    assert admin.post("/people", json={"name": "Ada", "write": [str(world.work)]}).json()["name"] == "ada"
    assert admin.patch("/people/ada", json={"allow": {"hosts": ["a.example"]}}).json()["hosts"] == ["a.example"]
    assert [each["name"] for each in admin.get("/people").json()["items"]] == ["ada", "owner"]
    asked = {"name": "laptop", "scopes": ["schedule.write", "grant.approve"], "owner": "ada"}
    ada = checked(http.anonymous(Authorization=f"Bearer {admin.post('/tokens', json=asked).json()['token']}"))
    assert ada.get("/me").json() == {
        "name": "ada (token laptop)",
        "owner": "ada",
        "admin": False,
        "scopes": ["grant.approve", "schedule.write"],
        "scheduler_alive": False,
        "halted": False,
    }
    create(ada, permissions={"network": ["b.example"]})
    assert fault(ada.post("/tasks/job/grants", json={"expected_revision": 1})) == (403, "beyond-bounds")
    assert admin.delete("/tokens/laptop").json()["status"] == "revoked"
    assert ada.get("/me").status_code == 401
    assert [len(admin.get(path).json()["items"]) for path in ("/tokens", "/tokens?all=true")] == [1, 2]
    assert admin.post("/people/ada/disable").json()["disabled_at"]
    assert not admin.post("/people/ada/enable").json()["disabled_at"]


def test_halting(world, admin):
    world.approved()
    assert admin.post("/halt", json={"reason": "drill"}).json() == admin.get("/halt").json()
    assert admin.get("/me").json()["halted"] and fault(admin.post("/tasks/job/runs")) == (409, "halted")
    assert not admin.delete("/halt").json()["halted"]
    assert admin.post("/tasks/job/runs").status_code == 201


def test_the_preview_is_the_commands(admin, capsys):
    asked = {"schedule": "daily at 2:30", "timezone": "Europe/Berlin", "after": "2030-03-30", "count": 3}
    preview(**asked, as_json=True)
    assert (document := admin.get("/preview", params=asked).json()) == json.loads(capsys.readouterr().out)
    assert document["notes"]
    assert admin.get("/preview", params={"schedule": "once at 2029-01-01 09:00"}).status_code == 400
