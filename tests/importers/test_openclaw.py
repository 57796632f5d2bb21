import subprocess
from contextlib import closing

import pytest

from remit.model.errors import BadInput
from tests.engines.openclaw.gateway import Gateway, connect, finishes
from tests.importers.conftest import said

COMMAND = {"name": "job", "schedule": {"kind": "cron", "expr": "0 9 * * *"}, "payload": {"argv": ["true"]}}


def test_an_agents_turn(world, bring):
    brief = bring.read("openclaw").jobs[0]
    assert brief.keys == {
        "schedule": "0 7 * * 1-5",
        "timezone": "Europe/Berlin",
        "prompt": "Sum up the night.",
        "agent": "openclaw",
        "model": "anthropic/claude-sonnet-5-5",
        "workspace": "~",
        "permissions": {"unconfined": True},
        "daily_cap": "none",
        "timeout": "1m30s",
        "notify": {"when": "report"},
    }
    assert brief.destination.channel == "telegram-1001"
    assert said(brief) == "jobs[0].payload.thinking: is not carried over."
    imported = bring("openclaw").jobs[0]
    beat = {"every": "1h", "activeHours": {"start": "08:00", "end": "22:00"}}
    heartbeat = bring.one("openclaw", {"agents": {"defaults": {"heartbeat": beat}}})
    assert (imported.change, heartbeat.change) == ("created", "created")
    assert world.task(heartbeat.name)["definition"].keys() & {"precheck", "model"} == {"precheck"}
    with closing(Gateway()) as gateway:
        gateway.turns = [finishes(text="A quiet night.")]
        connect(world, gateway.url)
        assert "A quiet night." in bring.output(imported)
    assert gateway.requests[0][0]["x-openclaw-model"] == "anthropic/claude-sonnet-5-5"


def test_commands(world, bring, monkeypatch):
    monkeypatch.setenv("TZ", "Asia/Tokyo")
    _, queue, renew, disabled = bring("openclaw").jobs
    assert (queue.keys["schedule"], queue.keys["timeout"]) == ("every 1h30m", "10m")
    assert queue.keys["notify"] == {"when": "report", "after": 3}
    assert bring.output(queue) == "depth of orders\n"
    bring.enable_all()
    assert world.task(renew.name)["next_run_at"] == "2099-03-01T09:00:00Z"
    assert world.task(disabled.name)["next_run_at"] is None
    assert world.task(disabled.name)["definition"]["timezone"] == "Asia/Tokyo"
    assert "Its schedule was 0 3 * * *" in disabled.keys["description"]


@pytest.mark.parametrize(
    ("given", "schedule"),
    [
        ({"cron": "0 30 9 * * ?"}, "30 9 * * *"),
        ({"expr": "*/15 * * * * *"}, "every 15s"),
        ({"expr": "0 9 */2 * mon"}, "0 9 1-31/2 * mon"),
        ({"expr": "0 9 15 * +1"}, None),
        ({"expr": "*/7 * * * * *"}, None),
        ({"kind": "Every", "everyMs": "1500"}, "every 2s"),
        ({"atMs": 4102444800000}, "once at 2100-01-01T00:00:00Z"),
        ({"at": "2099-01-01 09:00+02:00"}, "once at 2099-01-01T07:00:00Z"),
        ({"kind": "on-exit", "command": "make"}, None),
    ],
)
def test_schedules(preview, given, schedule):
    result = preview.one("openclaw", COMMAND | {"schedule": given})
    assert (result.change, result.keys.get("schedule")) == ("created", schedule)
    assert schedule or "only by hand" in said(result.job)


@pytest.mark.parametrize(
    "more",
    [
        {"Enabled": "FALSE"},
        {"trigger": {"script": "return {fire: false}"}},
        {"pacing": {"max": "4h"}},
        {"deleteAfterRun": True},
        {"payload": {"message": "Look.", "toolsAllow": []}},
        {"payload": {"message": "Look."}, "agentId": "family"},
    ],
)
def test_a_limit_that_cannot_be_kept_holds_the_job(preview, more):
    [job] = preview.read("openclaw", COMMAND | more).jobs
    assert len(job.hold_reasons) == 1


def test_each_bad_job_has_its_place(bring):
    faults = [
        {"enabled": "maybe"},
        {"payload": {"kind": "script", "script": "1"}},
        {"schedule": {"at": "2020-01-01T00:00:00Z"}},
        {"schedule": {"everyMs": -1}},
        {"payload": {"argv": ["\ud800"]}},
        {"id": "last"},
        {"id": "last"},
    ]
    jobs = bring("openclaw", {"jobs": [7, *(COMMAND | {"id": n} | each for n, each in enumerate(faults))]}).jobs
    assert [each.job.notes[0].place if each.change == "left out" else each.change for each in jobs] == [
        *("jobs[0]", "jobs[1].enabled", "jobs[2].payload.kind", "jobs[3]", "jobs[4].schedule.everyMs"),
        *("jobs[5].payload.argv", "created", "jobs[7]"),
    ]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('{\n"jobs": [,]}', "line 2"),
        ("[" * 100_000, "nested"),
        ('{"jobs": 3}', "list"),
        ('{"workflows": []}', "no jobs"),
    ],
    ids=["syntax", "depth", "type", "format"],
)
def test_a_bad_file(preview, text, words):
    with pytest.raises(BadInput, match=words):
        preview("openclaw", text)


def test_heartbeats(preview):
    defaults = {"heartbeat": {"every": "1h", "target": "telegram", "to": "1001"}}
    agents = [{"id": "main", "heartbeat": {"prompt": "Any news?"}}, {"id": "ops", "heartbeat": {"every": "0m"}}, {}]
    main, ops = preview.read("openclaw", {"agents": {"defaults": defaults, "list": agents}}).jobs
    assert (main.name, main.keys["schedule"], main.keys["prompt"]) == ("heartbeat-main", "every 1h", "Any news?")
    assert (main.hold_reasons, main.destination.channel) == ([], "telegram-1001")
    assert "it was disabled" in ops.hold_reasons
    [usual] = preview.read("openclaw", {"defaults": defaults}).jobs
    [listed] = preview.read("openclaw", COMMAND | {"payload": {"kind": "heartbeat"}}).jobs
    assert "HEARTBEAT.md" in usual.keys["prompt"] == listed.keys["prompt"]


@pytest.mark.parametrize(("start", "end", "statuses"), [("08:00", "22:00", [1, 0, 1]), ("22:00", "8:00", [0, 1, 0])])
def test_active_hours_are_a_precheck(preview, start, end, statuses):
    hours = {"start": start, "end": end, "timezone": "Asia/Tokyo"}
    precheck = preview.one("openclaw", COMMAND | {"activeHours": hours}).keys["precheck"]
    at = [precheck.replace("date ", f"date -d 2030-01-01T{time}+09:00 ") for time in ("07:59", "08:09", "22:00")]
    assert [subprocess.call(["sh", "-ec", each]) for each in at] == statuses
