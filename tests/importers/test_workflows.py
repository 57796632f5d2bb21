"""openclaw-scheduler and agentcli."""

import pytest

from tests.importers.conftest import said

JOB = {"name": "job", "schedule_cron": "* * * * *", "session_target": "shell", "payload_message": "true"}
TASK = {"id": "task", "shell": {"program": "true"}, "schedule": {"cron": "0 9 * * *"}}


def manifest(*tasks, **defaults):
    return {"version": "0.2", "workflows": [{"id": "flow", "tasks": list(tasks)} | defaults]}


def test_a_failure_waits_for_a_person_as_it_did(world, bring):
    restart, health, export = bring("openclaw-scheduler").jobs
    assert restart.keys["after"] == {"task": "health", "on": "failure", "each": True, "matches": "^DOWN"}
    assert (restart.keys["approval_timeout"], "schedule" in restart.keys) == ("15m", False)
    assert "never approved" in said(restart.job)
    assert (health.keys["timeout"], health.keys["notify"], health.keys["timezone"]) == (
        "2s",
        {"when": "failure"},
        "UTC",
    )
    kept = {"overlap": "queue", "pool": "main-db", "retries": 2, "idempotent": True, "notify": {"when": "always"}}
    assert kept.items() <= export.keys.items()
    assert [note.place for note in export.job.notes] == ["[2].max_trigger_fanout", "[2].delivery_to"]
    assert [note.place for note in health.job.notes] == ["[1].delivery_to"]
    bring.enable_all()
    world.minute()
    assert (world.outcomes("health"), world.outcomes("restart")) == (["exit-code"], ["waiting"])


def test_a_broken_chain_runs_nothing_by_itself(bring):
    def child(name, parent, **more):
        return JOB | {"id": name, "name": name, "parent_id": parent, "trigger_on": "success"} | more

    bad = child("bad", "root", trigger_condition="regex:(?=x)")
    jobs = [child("a", "b"), child("b", "a"), child("lost", "gone"), child("under", "bad"), bad, JOB | {"id": "root"}]
    results = bring("openclaw-scheduler", jobs).jobs
    for each, words in zip(results, ("cycle", "cycle", "not imported", "not imported", "RE2"), strict=False):
        assert words in said(each.job)
        assert not each.keys.keys() & {"schedule", "after"}
    assert [each.change for each in results] == [*["created"] * 4, "left out", "created"]


@pytest.mark.parametrize(
    "more",
    [
        {"enabled": 0},
        {"delete_after_run": 1},
        {"execution_intent": "plan"},
        {"execution_read_only": True},
        {"authorization": '{"ref": "policy"}'},
        {"contract_required_trust_level": "supervised", "contract_trust_enforcement": "block"},
    ],
)
def test_a_limit_that_cannot_be_kept_holds_the_job(preview, more):
    result = preview.one("openclaw-scheduler", JOB | more)
    assert (result.change, result.keys.get("schedule")) == ("created", None)


def test_the_target_says_what_a_job_is(preview):
    turn = JOB | {"session_target": "isolated", "payload_kind": "systemEvent", "payload_model": "opus"}
    [job] = preview.read("openclaw-scheduler", turn | {"schedule_at": "2099-01-01 09:00:00"}).jobs
    wanted = {"prompt": "true", "agent": "openclaw", "model": "opus", "schedule": "once at 2099-01-01T09:00:00Z"}
    assert wanted.items() <= job.keys.items()


def test_a_watchdog_alerts_and_then_disarms(world, bring):
    watchdog = JOB | {"job_type": "watchdog", "watchdog_check_cmd": ". ./check"}
    late = {"name": "late", "watchdog_timeout_min": 5, "watchdog_started_at": "2020-01-01T00:00:00Z"}
    bring("openclaw-scheduler", [watchdog, watchdog | late])
    bring.enable_all()
    check = world.root / "user" / "check"
    check.write_text("echo still going")
    assert world.run("late")["summary"] == "Not done after 5 minutes."
    for script in ("exit 2", "echo stuck; exit 1", """echo '{"status": "done"}'""", "exit 1"):
        check.write_text(script)
        world.run()
    assert world.outcomes() == ["succeeded", "exit-code", "succeeded", "nothing-to-do"]


def test_a_workflow_runs_as_it_did(world, bring):
    build, handler, publish = bring("agentcli").jobs
    assert handler.keys["after"] == {"task": "shop-build", "on": "failure", "each": True, "delay": "1m"}
    assert (build.keys["verify"][-1], publish.keys["timeout"]) == ("test -s report", "none")
    assert "workflows[0].tasks[1].output: is not carried over" in said(publish.job)
    bring.enable_all()
    world.minute()
    assert (world.work / "published").read_text() == "it's 100% READY\n"
    assert [world.outcomes(each.name) for each in (build, handler, publish)] == [["succeeded"], [], ["succeeded"]]


def test_a_contract_confines_a_command_and_holds_a_turn(world, bring):
    contract = {"sandbox": "strict", "network": "none", "allowed_paths": ["."]}
    turn = {"id": "turn", "prompt": "Look.", "schedule": TASK["schedule"], "model_policy": {"model": "opus"}}
    given = manifest(TASK | {"contract": {"network": "unrestricted"}}, turn, contract=contract)
    given["workflows"][0]["model_policy"] = {"provider": "anthropic", "model": "haiku"}
    held = bring.read("agentcli", given).jobs[1]
    assert (held.keys["model"], len(held.hold_reasons)) == ("anthropic/opus", 1)
    bring("agentcli", given)
    permissions = world.task("flow-task")["definition"]["permissions"]
    assert (permissions["unconfined"], permissions["network"], permissions["write"]) == (
        False,
        "any",
        [str(world.work)],
    )


@pytest.mark.parametrize(
    ("approval", "asks", "is_held"),
    [
        ({"required": True}, True, False),
        ({"policy": "manual", "required": False}, True, False),
        ({"policy": "auto-approve", "required": True}, False, False),
        ({"policy": "auto-reject"}, True, True),
    ],
)
def test_approvals(preview, approval, asks, is_held):
    keys = preview.one("agentcli", manifest(TASK | {"approval": approval})).keys
    assert ("approval" in keys, "schedule" not in keys) == (asks, is_held)


def test_a_bad_task_or_workflow_hides_no_other(bring):
    given = manifest(TASK | {"command": "ls", "on_failure": {"shell": {"program": "true"}}}, TASK | {"id": "good"})
    given["workflows"].insert(0, {"tasks": [TASK]})
    workflow, bad, handler, good = bring("agentcli", given).jobs
    assert (said(workflow.job), bad.change) == ("workflows[0].id: is missing.", "left out")
    assert ("after" in handler.keys, good.change) == (False, "created")


def test_a_read_only_command_with_no_network_keeps_its_schedule_and_cannot_write(world, bring):
    (world.work / "status").write_text("fine\n")
    task = TASK | {"shell": {"program": "sh", "args": ["-c", "cat status; echo changed > status"]}}
    task |= {"intent": {"mode": "plan", "read_only": True}, "contract": {"network": "none", "allowed_paths": ["."]}}
    result = bring.one("agentcli", manifest(task))
    assert (result.keys["schedule"], result.job.hold_reasons) == ("0 9 * * *", [])
    assert bring.output(result).startswith("fine\n")
    assert (world.work / "status").read_text() == "fine\n"


@pytest.mark.parametrize(
    ("delivery", "channel"),
    [
        ({"to": "@me"}, "me"),
        ({"channel": "slack", "to": "@ops"}, "slack-ops"),
        ({"channel": "slack", "to": "#ops"}, "slack-channel-ops"),
        ({"channel": "signal", "to": "+1 (555) 0100"}, "signal-1-555-0100"),
        ({"channel": "telegram", "to": "-1001"}, "telegram-group-1001"),
    ],
)
def test_a_channel_is_named_with_the_words_of_its_address(preview, delivery, channel):
    result = preview.one("agentcli", manifest(TASK | {"delivery": {"mode": "announce"} | delivery}))
    assert f"a channel named {channel}," in said(result.job)


def test_a_channel_with_a_dash_for_each_sign_is_still_used(world, bring):
    world.configure('[channels.-me]\nwebhook = "https://hooks.example/chat"')
    result = bring.one("agentcli", manifest(TASK | {"delivery": {"mode": "announce", "to": "@me"}}))
    assert result.keys["notify"]["to"] == ["-me"]
