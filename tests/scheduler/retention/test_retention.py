import os
import sqlite3
from contextlib import closing
from datetime import timedelta
from pathlib import Path
from unittest.mock import Mock

import pytest

from remit.control import inbox, lifecycle
from remit.control.queries import inspect, why
from remit.control.runs import run_actions
from remit.model.errors import NotFound, Refused
from remit.model.ids import new_id
from remit.model.notices import Notice, NoticeKind
from remit.model.outcome import Outcome, Reason
from remit.model.proposal import ProposedChange
from remit.model.run import Run, Trigger
from remit.runfiles import run_dirs
from remit.runfiles.locks import folder_lock
from remit.runfiles.retention_cursor import RetentionCursor
from remit.scheduler.retention import passes, records, thread
from remit.scheduler.retention import runs as old_runs
from tests.support.cli import wait_for
from tests.support.history import (
    CHANNEL,
    aged,
    by_hand,
    days_pass,
    folders,
    ids,
    query,
    rows,
    run_retention,
    slots,
    start,
    work,
)


def keep(world, settings):
    world.configure(f"[retention]\n{settings}")


def test_a_tick_keeps_the_newest_runs_with_their_files(world):
    keep(world, "runs = 2")
    world.approved()
    world.approved("other")
    other, made = by_hand(world, "other"), [by_hand(world) for _ in range(5)]
    world.tick()
    assert ids(world) == made[3:]
    assert folders(world) == {other, *made[3:]}
    assert rows(world, "attempts") == 3
    made.append(by_hand(world))
    world.tick()
    assert ids(world) == made[4:]


def test_a_server_prunes_by_itself(world, monkeypatch):
    monkeypatch.setattr(thread, "FIRST_SECONDS", 0)
    keep(world, "runs = 1")
    world.approved()
    made = [by_hand(world) for _ in range(3)]
    with world.serving():
        wait_for(lambda: folders(world) == {made[-1]}, 20)
    assert ids(world) == made[-1:]


def test_age_spares_the_latest_run_and_the_latest_that_ran(world):
    keep(world, 'age = "3d"')
    world.approved(daily_cap=3)
    made = [by_hand(world, reason=Reason.EXIT_CODE) for _ in range(5)]
    days_pass(world, 2)
    assert ids(world) == made
    days_pass(world, 2)
    assert (ids(world), world.outcomes()) == ([made[2], made[4]], ["exit-code", "daily-cap"])
    assert len(why.explain_task(world.session, "job").last) == 2


def test_what_is_live_or_waited_on_stays(world):
    keep(world, "runs = 1\n" + CHANNEL.format("https://hooks.example/never-called"))
    world.enable_all(
        job={},
        child={"after": {"task": "job", "on": "success"}, "approval": "required"},
        told={"notify": {"to": ["ops"], "when": "always"}},
    )
    parents, told = [by_hand(world) for _ in range(3)], [by_hand(world, "told") for _ in range(3)]
    run_retention(world)
    assert ids(world) == [parents[0], parents[2]]
    assert world.outcomes("child") == ["waiting", "overlap"]
    assert ids(world, "told") == told


def test_a_key_holds_for_a_week_and_a_cap_for_its_day(world):
    keep(world, 'runs = 1\nage = "1m"')
    world.approved(daily_cap=3)
    keyed, _, _ = by_hand(world, key="once"), by_hand(world), by_hand(world)
    world.advance(hours=2)
    run_retention(world)
    assert len(ids(world)) == 2
    assert world.receipt(by_hand(world))["reason"] == "daily-cap"
    days_pass(world, 7)
    assert by_hand(world, key="once") == keyed
    days_pass(world, 30)
    assert keyed not in ids(world)
    assert rows(world, "starts") == 0


def test_an_event_stays_for_its_week_and_then_goes_with_its_row(world):
    keep(world, "runs = 1")
    task = world.approved(webhook=True, enable=True)
    with world.store.write() as tx:
        tx.runs.add([event := Run.for_task(task, Trigger.WEBHOOK, "sender", tx.now, tx.now)])
        tx.events.add(event, "webhook", 0)
    work(world)
    latest = by_hand(world)
    days_pass(world, 7)
    assert ids(world) == [event.id, latest]
    days_pass(world, 3)
    assert (ids(world), rows(world, "events")) == ([latest], 0)


def test_a_child_keeps_its_one_turn_in_an_incident(world):
    keep(world, "runs = 1")
    world.enable_all(job={"schedule": "every 1m"}, cure={"after": {"task": "job", "on": "failure"}})
    slots(world, 2, Reason.EXIT_CODE)
    [turn] = ids(world, "cure")
    later = [by_hand(world, "cure") for _ in range(2)]
    run_retention(world)
    slots(world, 2, Reason.EXIT_CODE)
    assert ids(world, "cure") == [turn, later[1]]
    slots(world, 1)
    days_pass(world, 0)
    assert ids(world, "cure") == later[1:]


def test_a_removed_slot_does_not_run_again_when_the_clock_goes_back(world):
    keep(world, "runs = 1")
    world.enabled()
    slots(world, 40)
    run_retention(world)
    world.advance(minutes=-35)
    world.tick()
    assert [(each.started, each.skipped) for each in (world.minute(), world.minute())] == [(0, 1), (0, 1)]
    assert "may have run already" in world.runs()[-1]["message"]
    world.advance(minutes=33)
    assert world.minute().succeeded == 1


def test_a_clock_that_was_far_ahead_blocks_no_slots_afterwards(world):
    keep(world, "runs = 1")
    world.enabled()
    slots(world, 20)
    world.advance(days=4000)
    slots(world, 20)
    run_retention(world)
    world.advance(days=-4000)
    world.tick()
    assert world.minute().succeeded == 1


def test_a_missed_slot_is_never_offered_twice(world):
    keep(world, "runs = 1")
    world.enabled(schedule="daily at 9:00")
    world.advance(hours=12)
    world.fire_due()
    by_hand(world, missed=True)
    by_hand(world)
    run_retention(world)
    with pytest.raises(Refused, match="has had its run"):
        run_actions.start(world.session, "job", missed=True)


@pytest.mark.parametrize("seen_before", [True, False])
def test_a_clock_that_jumps_years_ahead_removes_nothing_at_once(world, seen_before):
    world.approved()
    made = [by_hand(world) for _ in range(3)]
    if seen_before:
        run_retention(world)
    world.advance(days=4000)
    days_pass(world, 6)
    assert ids(world) == made
    days_pass(world, 30)
    assert ids(world) == made[-1:]


def test_a_clock_that_started_in_1970_does_not_stop_retention(world):
    keep(world, 'age = "3d"')
    world.approved()
    made = [by_hand(world) for _ in range(2)]
    run_retention(world)
    world.advance(days=-60 * 365)
    run_retention(world)
    world.advance(days=60 * 365)
    days_pass(world, 4)
    assert ids(world) == made[1:]


def test_the_oldest_files_go_until_the_rest_fit(world):
    keep(world, 'disk = "380KiB"')
    world.approved()
    big = {"printed": b"x" * 100_000}
    bare, keyed = by_hand(world, printed=None), by_hand(world, key="once", **big)
    made = [by_hand(world, **big) for _ in range(5)]
    run_retention(world)
    assert ids(world) == [bare, keyed, *made[2:]]
    assert folders(world) == set(made[2:])
    assert world.output(world.receipt(keyed)) == ""
    assert sum(RetentionCursor.read(world.home).sizes.values()) == sum(
        run_dirs.measure_run(world.home, each) for each in made
    )


def test_a_run_is_measured_once_it_has_finished(world):
    keep(world, 'disk = "1KiB"')
    world.approved()
    world.fire()
    run_retention(world)
    work(world)
    latest = by_hand(world)
    run_retention(world)
    assert ids(world) == [latest]


def test_a_deleted_task_is_auditable_for_thirty_days_and_then_goes_whole(world):
    keep(world, 'age = "1h"\nruns = 1')
    task = world.approved(daily_cap=10)
    world.approved("other")
    made = [by_hand(world, reason=Reason.EXIT_CODE) for _ in range(3)]
    Path(world.home.notes(task.id)).mkdir()
    lifecycle.delete(world.session, "job")
    days_pass(world, 29)
    assert ids(world) == made
    assert inspect.list_changes(world.session, "job", 1)[0].action == "deleted"
    days_pass(world, 1)
    with pytest.raises(NotFound):
        world.task()
    assert (folders(world), os.listdir(world.home.root / "notes")) == (set(), [])
    assert [rows(world, each) for each in ("runs", "starts", "notices", "revisions", "grants")] == [0, 0, 0, 1, 1]
    [last] = inspect.list_changes(world.session, None, 1)
    assert (last.action, last.detail) == ("purged", {"name": "job"})
    latest = [by_hand(world, "other") for _ in range(2)][1:]
    run_retention(world)
    assert ids(world, "other") == latest


def test_a_deleted_task_waits_for_its_live_run(world):
    world.approved()
    world.fire()
    start(world)
    lifecycle.delete(world.session, "job")
    days_pass(world, 32)
    assert world.outcomes() == ["running"]


def test_notices_the_audit_trail_and_tolerated_refusals_are_bounded(world, monkeypatch):
    monkeypatch.setattr(records, "FEWEST_MESSAGES", 4)
    monkeypatch.setattr(records, "AUDIT_AGE", timedelta(days=6))
    keep(world, 'age = "2d"\nruns = 1')
    task = world.approved()
    by_hand(world, reason=Reason.EXIT_CODE)
    by_hand(world)
    run_retention(world)
    assert [each.run_id is None for each in inbox.list_notices(world.session, 9)] == [False, True]
    with world.store.write() as tx:
        tx.grants.add_tolerated_refusals(task.grant.id, ["read /old"])
        tx.inbox.add([Notice.for_task(task, kind, "text", tx.now) for kind in [NoticeKind.ATTENTION, *["result"] * 6]])
    days_pass(world, 0)
    assert (world.notices(), rows(world, "tolerated")) == (["attention", *["result"] * 4], 1)
    world.approve()
    days_pass(world, 4)
    assert (world.notices(), rows(world, "tolerated")) == (["attention", "result"], 0)
    assert rows(world, "changes") > 3
    days_pass(world, 4)
    assert rows(world, "changes") == 1


def test_deliveries_and_proposals_go_once_they_are_over(world):
    keep(world, 'age = "1d"\n' + CHANNEL.format("https://hooks.example/never-called"))
    task = world.approved(notify={"to": ["ops"], "when": "always"})
    for _ in range(4):
        by_hand(world)
    with world.store.write() as tx:
        _, _, dead, arrived = tx.outbox.list_newest("owner", None)
        tx.outbox.save([dead.as_dead("No."), arrived.as_delivered(tx.now)])
        for status in ("rejected", "open", "open"):
            about = {"task_id": task.id, "task": "job", "revision": 1, "action": "pause", "definition": None}
            times = {"created_at": tx.now, "expires_at": tx.now}
            tx.proposals.add(ProposedChange(new_id(), **about, **times, proposer="model", status=status))
    days_pass(world, 2)
    assert query(world, "SELECT status FROM deliveries") == [("pending",)] * 2
    assert query(world, "SELECT status FROM proposals") == [("open",)] * 2


def test_files_that_a_crash_left_are_cleared_and_no_others(world, monkeypatch, caplog):
    keep(world, "runs = 1")
    task = world.approved()
    first, latest = by_hand(world), by_hand(world)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(old_runs, "remove_files", Mock(side_effect=KeyboardInterrupt))
        run_retention(world)
    assert (ids(world), folders(world)) == ([latest], {first, latest})
    live = world.fire().id
    home, fresh = world.home, Path(run_dirs.folder_of(world.home, new_id()))
    strays = [home.notes(new_id()), home.scratch(first), home.scratch(f"spare-{new_id()}")]
    wanted = [home.notes(task.id), home.scratch(live), home.notes("mine")]
    for each in (*strays, *wanted, fresh):
        Path(each).mkdir(parents=True)
    (outside := world.work / "file").touch()
    Path(strays[0], "link").symlink_to(world.work)
    for each in (*strays, *wanted, *(run_dirs.folder_of(home, run) for run in (first, latest))):
        aged(each)
    days_pass(world, 0)
    assert folders(world) == {first, latest, fresh.name}
    assert [os.path.exists(each) for each in strays] == [True, False, False]
    days_pass(world, 29)
    assert os.path.exists(strays[0])
    (late := Path(home.notes(new_id()))).mkdir()
    aged(late)
    days_pass(world, 1)
    assert (folders(world), late.exists()) == ({latest}, True)
    assert f"Removed {strays[0]}," in caplog.text
    assert [os.path.exists(each) for each in (*strays, *wanted, outside)] == [False] * 3 + [True] * 4


def test_a_pass_that_is_cut_short_goes_on_and_the_store_stops_growing(world, monkeypatch):
    monkeypatch.setattr(old_runs, "BATCH", 20)
    monkeypatch.setattr(passes, "PASS_SECONDS", 0)
    keep(world, "runs = 5")
    task, sizes = world.enabled(), []
    for _ in range(4):
        with world.store.write() as tx:
            due = [tx.now + timedelta(seconds=each) for each in range(100)]
            fired = [Run.for_task(task, Trigger.SCHEDULE, "scheduler", each, tx.now) for each in due]
            tx.runs.add([run.as_finished(Outcome(Reason.OVERLAP), tx.now) for run in fired])
        world.advance(seconds=100)
        assert not run_retention(world)
        assert 5 < rows(world, "runs") < 100
        assert any(run_retention(world) for _ in range(300))
        sizes.append(query(world, "PRAGMA page_count")[0][0])
    assert rows(world, "runs") == 5
    assert sizes[-1] <= sizes[1] + 2


def test_an_idle_pass_needs_no_write_and_none_runs_beside_a_backup(world):
    keep(world, "runs = 1")
    world.approved()
    made = [by_hand(world) for _ in range(2)]
    with folder_lock(world.home.root / "runs"):
        run_retention(world)
    assert ids(world) == made
    run_retention(world)
    (world.home.root / "retention.json").write_text('{"believed": "soon"}')
    run_retention(world)
    with closing(sqlite3.connect(world.home.database)) as other:
        other.execute("BEGIN IMMEDIATE")
        assert run_retention(world)
    assert ids(world) == made[1:]
