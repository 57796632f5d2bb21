"""What becomes of a run, and of its task, when a script has changed since it was approved."""

from datetime import UTC, datetime

import pytest

from remit.control import lifecycle
from remit.model.errors import Refused
from tests.support.receivers import Hook
from tests.support.scripts import write_script

WRITER = {"shell": "true", "permissions": {"write": ["tools"]}}
STOPPED = ("needs_attention", "script-changed")


@pytest.fixture
def hook():
    with Hook() as hook:
        yield hook


def test_a_change_that_no_task_could_have_made_runs_and_is_told_once(world):
    write_script(world.work / "job.sh", "echo one")
    world.approved(confined=True, shell="./job.sh")
    assert world.run()["script_changes"] == []
    write_script(world.work / "job.sh", "echo two")
    for _ in range(2):
        run = world.run()
        assert (run["status"], run["summary"]) == ("succeeded", "two")
        assert run["script_changes"][0]["diff"].endswith("-echo one\n+echo two")
    assert world.notices() == ["script"] and "│ -echo one\n│ +echo two" in world.messages()[0]
    world.approve()
    assert (world.notices(), world.run()["script_changes"]) == ([], [])


def test_a_change_that_a_task_could_have_made_stops_until_it_is_approved(world):
    script = write_script(world.work / "tools/job.sh", "echo one")
    world.approved("writer", confined=True, **WRITER)
    world.enabled(shell="tools/job.sh")
    write_script(script, "touch ran")
    world.minute()
    [run] = world.runs()
    assert (run["status"], world.state(), world.notices()) == ("denied", STOPPED, ["attention"])
    assert "the task writer may write there" in run["message"] and "touch" not in run["message"]
    assert "│ +touch ran" in world.messages()[0]
    lifecycle.revoke(world.session, "writer")
    for go_on in (lifecycle.resume, lifecycle.enable, lifecycle.resume):
        with pytest.raises(Refused, match="Review the change first"):
            go_on(world.session, "job")
        lifecycle.pause(world.session, "job")
    assert "an earlier change has not been reviewed" in world.run()["message"]
    assert not (world.work / "ran").exists()
    world.approve()
    assert world.state() == ("paused", "requested")
    assert world.run()["status"] == "succeeded" and (world.work / "ran").exists()


@pytest.mark.sqlite
def test_pin_stops_for_any_change_and_keeps_the_text_from_channels(world, hook):
    world.configure(f'[channels.ops]\nwebhook = "{hook.url}"')
    script = write_script(world.work / "job.sh", "echo one")
    world.enabled(shell="./job.sh", pin=True, notify="ops")
    write_script(script, "echo private")
    assert (world.run()["reason"], world.state()) == ("script-changed", STOPPED)
    [sent] = (str(request.json) for request in hook.requests)
    assert "has changed" in sent and "private" not in sent
    write_script(script, "echo one")
    assert lifecycle.resume(world.session, "job").state == "enabled"
    script.unlink()
    assert world.run()["script_changes"][0]["note"] == "It does not exist."
    world.approve()
    assert world.state() == ("enabled", None)


@pytest.mark.sqlite
def test_a_link_or_a_name_that_comes_to_lead_elsewhere_is_a_change(world, monkeypatch):
    monkeypatch.setenv("PATH", f"{world.work}/tools:{world.work}/bin:/usr/bin:/bin")
    first = write_script(world.work / "bin/mine", "echo one")
    (link := world.work / "tools/link").parent.mkdir()
    link.symlink_to(first)
    world.approved("writer", confined=True, **WRITER)
    world.enable_all(by_link={"shell": "tools/link"}, by_name={"shell": "mine"}, late={"shell": "sh tools/mine"})
    link.unlink()
    link.symlink_to(write_script(world.work / "other", "echo two"))
    write_script(world.work / "tools/mine", "echo two")
    for name in ("by_link", "by_name", "late"):
        run = world.run(name)
        assert run["reason"] == "script-changed" and "+echo two" in run["script_changes"][0]["diff"]


@pytest.mark.sqlite
def test_a_run_cannot_rewrite_its_own_verify_nor_a_writer_escape_by_being_deleted(world):
    write_script(world.work / "tools/check.sh", "exit 1")
    world.approved("other", shell="tools/check.sh")
    run = world.ran(shell="sed -i s/1/0/ tools/check.sh", verify="sh tools/check.sh", permissions={"write": ["tools"]})
    assert run["reason"] == "script-changed" and "Its `verify` was not run" in run["message"]
    lifecycle.delete(world.session, "job")
    assert "has run with the right to write there" in world.run("other")["message"]


def test_an_unconfined_task_counts_only_if_it_was_running_at_the_time(world):
    world.now = datetime.now(UTC)
    world.start_clock()
    script = write_script(world.work / "job.sh", "echo one")
    world.enable_all(job={"shell": "./job.sh"}, editor={"shell": "echo 'echo three' >> job.sh"})
    write_script(script, "echo two")
    assert world.run()["status"] == "succeeded"
    world.run("editor")
    assert "the task editor was running unconfined" in world.run()["message"]


@pytest.mark.sqlite
def test_a_changed_script_is_watched_and_a_grant_that_pins_nothing_is_as_it_was(world):
    script = write_script(world.work / "job.sh", "echo one")
    grant = world.enabled(confined=True, shell="./job.sh").grant
    world.execute(f"INSERT INTO watch_histories VALUES ('{grant.id}', true, false, '[]')")
    world.minute()
    write_script(script, "echo two")
    world.minute()
    world.execute("UPDATE grants SET authority = json_remove(authority, '$.scripts')")
    world.minute()
    assert [(run["watched"], len(run["script_changes"])) for run in world.runs()] == [(False, 0), (True, 1), (False, 0)]
