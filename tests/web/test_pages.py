import json
import os
import re
import shutil
from pathlib import Path

from remit.control import secrets
from remit.control.model_tools import dispatch
from remit.web.transcript import PAGE_BYTES
from tests.support.cli import wait_for
from tests.support.model_server import call, finish
from tests.support.receivers import Hook


def names_on(page):
    return re.findall(r'<th scope="row"><a [^>]+>([^<]+)', page)


def test_search_filters_and_pages_of_tasks(world, person):
    world.apply(**{f"task-{number:02}": {"shell": f"echo 100% of {number}"} for number in range(60)})
    world.approve("task-07", enable=True)
    first = person.get("/")
    second = person.get(re.search(r'rel="next" href="([^"]+)"', first)[1])
    assert names_on(first) + names_on(second) == [f"task-{number:02}" for number in range(60)]
    assert names_on(person.get("/?state=enabled")) == ["task-07"]
    assert names_on(person.get("/?q=TASK-59")) == names_on(person.get("/?q=100%25+of+59")) == ["task-59"]
    assert "No task matches" in person.get("/?q=_")


def test_the_pages_say_whether_tasks_can_run(world, person):
    world.enabled()
    paths = ("/", "/new", "/tasks/job")
    assert all("only while Remit is running" in person.get(path) for path in paths)
    assert all("No scheduler is running" in person.get(path) for path in paths)
    with world.serving():
        assert all("It is running now" in person.get(path) for path in paths)
        person.post("/settings/halt", reason="moving house")
        assert all("moving house" in person.get(path) for path in (*paths, "/inbox"))
        person.post("/tasks/job/run", 409, revision=1)
        person.post("/settings/lift")
        assert "moving house" not in person.get("/")


def test_a_workspace_that_is_gone_is_said_to_be(world, person):
    (folder := world.work / "project").mkdir()
    world.approved(workspace=str(folder))
    assert "cannot be reached" not in person.get("/tasks/job")
    folder.rmdir()
    assert all("The workspace cannot be reached" in person.get(f"/tasks/job{part}") for part in ("", "/review"))
    assert str(folder) in person.get("/tasks/job/edit")


def test_a_task_says_when_its_manifest_has_drifted(world, person):
    world.apply(job={"shell": "true"})
    assert 'id="drift"' not in person.get("/tasks/job")
    (world.work / "remit.yaml").write_text("tasks: {job: {shell: date}}")
    assert 'id="drift"' in person.get("/tasks/job")


def test_a_second_click_is_the_same_run_and_a_stale_page_starts_none(world, person):
    world.approved()
    key = person.hidden("/tasks/job", "key")
    assert len({person.post("/tasks/job/run", revision=1, key=key) for _ in range(2)}) == 1
    world.approved(shell="echo changed")
    for action in ("run", "enable", "pause", "delete", "revoke", "duplicate"):
        person.post(f"/tasks/job/{action}", 409, revision=1)
    assert (len(world.runs()), world.state()) == (1, ("ready", None))


def test_the_missed_slot_is_offered_once(world, person):
    world.enabled(schedule="daily at 9:00")
    world.advance(hours=12)
    world.tick()
    assert "Run the missed slot" in person.get("/tasks/job")
    person.post("/tasks/job/run", revision=1, missed="yes")
    world.tick()
    assert world.outcomes() == ["scheduler-down", "succeeded"]
    assert "Run the missed slot" not in person.get("/tasks/job")


def test_duplicate_revoke_and_delete(world, person):
    task = world.enabled()
    assert "job-copy" in person.get(person.post("/tasks/job/duplicate", revision=1))
    person.post("/tasks/job/revoke", revision=1)
    assert (world.state(), world.state("job-copy")) == (("draft", "revoked"), ("draft", None))
    person.post("/tasks/job/delete", revision=1)
    assert names_on(person.get("/?state=deleted")) == ["job"]
    assert all(word in person.get(f"/tasks/{task.id}/history") for word in ("approved", "revoked", "deleted"))


def test_an_artifact_that_has_been_altered_is_refused(world, person):
    world.approved(shell='echo kept > "$REMIT_ARTIFACTS/a b.html"')
    path = f"/runs/{(run_id := world.run()['id'])}/artifact?name=a+b.html"
    answer = person.client.get(path)
    assert (answer.text, answer.headers["content-type"]) == ("kept\n", "application/octet-stream")
    (file := Path(world.home.artifacts(run_id), "a b.html")).chmod(0o600)
    file.write_text("altered")
    assert "no longer matches the hash" in person.get(path, 409)


def test_a_transcript_of_100_mb_comes_a_page_at_a_time(world, person):
    world.approved(shell="echo")
    run_id, padding = world.run()["id"], "x" * 9_950
    with open(world.home.transcript(run_id), "w") as file:
        for number in range(10_000):
            print(json.dumps({"at": 0, "kind": "output", "text": f"line {number}: {padding}\n"}), file=file)
    assert os.path.getsize(world.home.transcript(run_id)) > 100_000_000

    def lines(query):
        page = person.get(f"/runs/{run_id}{query}")
        assert len(page) < 3 * PAGE_BYTES
        return [int(each) for each in re.findall(r"line (\d+):", page)]

    start = [line for number in (1, 2, 3) for line in lines(f"?page={number}")]
    assert start == list(range(len(start))) and len(start) > 30
    assert lines("")[-1] == lines("?page=99999")[-1] == 9_999
    shutil.rmtree(world.home.root / "runs")


def test_a_question_an_undo_and_the_spend(world, model, person):
    world.home.config.write_text(model.provider("scripted", price=(1000, 1000)))
    questions = [call("ask", question=each) for each in ("Which name?", "Are you sure?")]
    model.play(*questions, call("write_file", path="new.txt", content="x"), finish())
    world.approved(confined=True, prompt="Write.", model="scripted:any", permissions={"write": ["."]})
    with world.serving():
        run_page = person.post("/tasks/job/run", revision=1)
        wait_for(lambda: "Which name?" in person.get("/inbox"))
        assert "Nothing has been spent" in person.get("/spend")
        [first] = re.findall(r'action="(/questions/\w+)"', person.get(run_page))
        assert "x" * 10_001 in person.post(first, 400, answer="x" * 10_001)
        person.post(first, answer="new.txt")
        second = wait_for(lambda: re.findall(r'action="(/questions/\w+)"', person.get("/inbox")))[0]
        assert "meant for the first" in person.post(first, 404, answer="meant for the first")
        person.post(second, answer="Yes.")
        wait_for(lambda: world.runs()[0]["finished_at"])
    assert model.requests[2].results == ["new.txt", "Yes."]
    assert person.get("/spend").count(f"${world.runs()[0]['usage']['cost']:.2f}") >= 5
    assert "[tool_call write_file]" in person.get(f"{run_page}/transcript")
    assert "new.txt" in person.get(f"{run_page}/undo") and (world.work / "new.txt").exists()
    assert f"{run_page}/undo" in person.get(run_page)
    person.post(f"{run_page}/undo", 200)
    assert not (world.work / "new.txt").exists()
    assert "Undone by" in person.get(run_page) and f"{run_page}/undo" not in person.get(run_page)


def test_what_waits_for_a_decision_stays_on_top(world, person):
    world.enable_all(gated={"approval": "required"}, **{f"bad-{n}": {"shell": "false"} for n in range(30)})
    waiting = world.fire("gated")
    for number in range(30):
        world.fire(f"bad-{number}")
    world.tick()
    inbox = person.get("/inbox")
    assert f"/runs/{waiting.id}/allow" in inbox.split("<article")[1]
    assert re.search(r'id="waiting-\w+"><a [^>]+>(\w+)', person.get("/"))[1] == "gated"
    person.post("/inbox/read", notice=re.findall(r'name="notice" value="(\w+)"', inbox))
    assert len(world.notices()) == 6
    person.post(f"/runs/{waiting.id}/allow")
    person.post(f"/runs/{waiting.id}/reject", 409)
    world.tick()
    person.post(f"/runs/{world.fire('gated').id}/reject")
    assert world.outcomes("gated") == ["succeeded", "rejected"]


def test_a_models_proposal_is_reviewed_and_allowed(world, person):
    change = {"schedule_id": world.enabled().id, "expected_revision": 1, "schedule": "every 2m"}
    made = dispatch.call_tool(
        dispatch.make_model_session(world.session, "MCP"), "schedule_update", change, can_ask=False
    )
    path = f"/proposals/{made.proposal_id}"
    assert "+schedule: every <mark>2m</mark>" in person.get(path)
    person.post(f"{path}/allow", 409)
    person.post(f"{path}/allow", basis=person.hidden(path, "basis"))
    assert (world.state(), world.task()["revision"]) == (("enabled", None), 2)


def test_secrets_tokens_and_channels(world, http, person):
    person.post("/settings/secrets", secret="KEY", value="line one\r\nline two\r\n")
    assert secrets.reveal(world.session, ["KEY"]) == {"KEY": "line one\nline two"}
    assert "line one" not in person.get("/settings") + person.post(
        "/settings/secrets", 400, secret="1", value="line one"
    )
    assert "<p>The value is empty.</p>" in person.post("/settings/secrets", 400, secret="KEY", value="")
    person.post("/settings/secrets/KEY/delete")
    assert secrets.list_secrets(world.session) == []

    token = re.search(r"remit_[\w-]{40}", person.post("/settings/tokens", 200, token="ci", scope="schedule.read"))[0]
    program = http.anonymous(Authorization=f"Bearer {token}")
    assert program.get("/api/v1/tasks").status_code == 200 and token not in person.get("/settings")
    person.post("/settings/tokens/ci/revoke")
    assert program.get("/api/v1/tasks").status_code == 401

    with Hook(200, 500) as hook:
        world.configure(f'[channels.ops]\nwebhook = "{hook.url}"')
        assert "arrived" in person.get(person.post("/settings/channels", channel="ops"))
        assert "did not reach ops" in person.post("/settings/channels", 409, channel="ops")
    world.configure("this is not TOML")
    assert "Halt everything" in person.get("/settings")


def test_a_webhooks_secret_is_shown_once(world, http, person):
    task = world.approved(webhook=True, enable=True)
    secret = re.search(r"whsec_[^<]+", person.post("/tasks/job/webhook", 200))[0]
    assert secret not in person.get("/tasks/job") + person.get("/tasks/job/webhook")
    assert http.anonymous(Authorization=f"Bearer {secret}").post(f"/api/v1/hooks/{task.id}").status_code == 202
