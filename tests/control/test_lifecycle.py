from dataclasses import replace
from datetime import timedelta

import pytest

from remit.control import inbox, lifecycle
from remit.control.approval.approve import GrantTerms, approve, make_offers
from remit.control.queries import inspect
from remit.control.runs import run_actions
from remit.control.tasks import propose
from remit.model.access.actor import Actor
from remit.model.errors import BadInput, NotFound, Refused
from remit.model.grants.grant import Rights


def test_a_draft_cannot_run_or_be_enabled(world):
    world.apply(job={"shell": "true", "schedule": "every 1m"})
    for action in (run_actions.start, lifecycle.enable, lifecycle.resume, lifecycle.pause, lifecycle.revoke):
        with pytest.raises(Refused):
            action(world.session, "job")
    world.advance(minutes=5)
    world.tick()
    assert (world.state(), world.runs()) == (("draft", None), [])


def test_approving_is_not_enabling(world):
    world.approved(schedule="every 1m")
    world.advance(minutes=5)
    assert world.tick().fired == 0
    assert world.run()["status"] == "succeeded"
    assert lifecycle.enable(world.session, "job").next_run_at == world.now + timedelta(seconds=30)


def test_a_change_stops_an_enabled_task_and_no_change_does_nothing(world):
    keys = {"shell": "true", "schedule": "every 1m"}
    world.apply(job=keys)
    world.approve(enable=True)
    before = world.task(), inspect.list_changes(world.session, None, 100)
    assert world.apply(job=keys)[0].change == "unchanged"
    assert (world.task(), inspect.list_changes(world.session, None, 100)) == before

    assert world.apply(job=keys | {"shell": "date"})[0].stopped
    task = world.task()
    assert (task["state"], task["revision"], task["grant"], task["next_run_at"]) == ("draft", 2, None, None)
    assert world.notices() == ["attention"]


def test_going_back_to_an_approved_text_needs_review_again(world):
    world.approved(confined=True)
    world.apply(job={"shell": "date"})
    world.apply(job={"shell": "true"})
    assert (world.task()["revision"], world.state()[0]) == (3, "draft")


def test_approval_binds_what_was_shown(world):
    world.apply(job={"shell": "true"}, other={"shell": "true"})
    shown = make_offers(world.session, ["other", "job"], GrantTerms())
    world.apply(job={"shell": "rm -r ."})
    with pytest.raises(Refused, match="revision 2, not 1"):
        approve(world.session, shown, enable=True)
    assert world.state("other")[0] == world.state("job")[0] == "draft"


def test_an_approval_shown_before_a_revocation_does_not_undo_it(world):
    world.approved()
    shown = make_offers(world.session, ["job"], GrantTerms())
    lifecycle.revoke(world.session, "job")
    with pytest.raises(Refused, match="changed during review"):
        approve(world.session, shown, enable=False)


def test_a_new_grant_widens_or_narrows_the_last_and_keeps_its_expiry(world):
    first, second = str(world.root / "user"), str(world.work)
    world.enabled(confined=True, permissions={"network": "any"})
    world.approve(allow=Rights(read=(first,)), expires=timedelta(days=1))
    task = world.approve(allow=Rights(write=(second,)), deny=Rights(network=("any",)))
    permissions = task.grant.authority.permissions
    assert (permissions.read, permissions.write, permissions.network) == ((first,), (second,), ())
    assert (task.state, task.revision.number, task.grant.expires_at) == ("enabled", 1, world.now + timedelta(days=1))
    assert world.approve(expires="never").grant.expires_at is None
    for denial, words in [(Rights(write=(f"{second}/sub",)), "stays granted"), (Rights(read=("/usr",)), "not among")]:
        with pytest.raises(BadInput, match=words):
            world.approve(deny=denial)


@pytest.mark.parametrize("scheduler_saw_it", [True, False])
@pytest.mark.parametrize("earlier", ["ready", "enabled", "paused"])
def test_expiry_needs_attention_and_resume_restores_the_earlier_state(world, earlier, scheduler_saw_it):
    world.approved(schedule="daily at 3:00")
    world.approve(expires=timedelta(hours=1), enable=earlier != "ready")
    if earlier == "paused":
        lifecycle.pause(world.session, "job")
    world.advance(hours=2)
    if scheduler_saw_it:
        world.tick()
    assert world.state() == ("needs_attention", "grant-expired")
    assert world.task()["next_run_at"] is None
    for action in (run_actions.start, lifecycle.resume, lifecycle.enable):
        with pytest.raises(Refused, match="expired"):
            action(world.session, "job")
    assert world.approve().state == "needs_attention"
    assert world.notices() == ["attention"]
    assert lifecycle.resume(world.session, "job").state == earlier
    assert world.notices() == []
    assert "needs_attention" in [each.action for each in inspect.list_changes(world.session, "job", 9)]


def test_pausing_does_not_make_resume_enable_what_never_was(world):
    world.approved(schedule="every 1m")
    for _ in range(2):
        world.approve(expires=timedelta(hours=1))
        world.advance(hours=2)
        assert lifecycle.pause(world.session, "job").state == "paused"
    world.approve()
    assert lifecycle.resume(world.session, "job").state == "paused"
    assert lifecycle.resume(world.session, "job").state == "ready"


def test_resume_never_backfills(world):
    world.enabled()
    lifecycle.pause(world.session, "job")
    world.set_clock("2030-01-07T12:00:00")
    assert lifecycle.resume(world.session, "job").next_run_at == world.now + timedelta(minutes=1)
    world.tick()
    assert world.runs() == []


def test_delete_keeps_history_and_frees_the_name(world):
    old = world.enabled()
    receipt = world.run()
    lifecycle.delete(world.session, "job")
    assert inspect.list_tasks(world.session) == []
    with pytest.raises(Refused, match="deleted"):
        run_actions.start(world.session, "job")
    new = world.apply(job={"shell": "date"})[0].task
    assert (new.id != old.id, new.revision.number, world.runs()) == (True, 1, [])
    assert world.runs(old.id) == [receipt]


def test_a_duplicate_is_a_draft(world):
    original = world.enabled()
    copies = [propose.duplicate_task(world.session, "job", None, None) for _ in range(2)]
    assert [(each.name, each.state, each.grant) for each in copies] == [
        ("job-copy", "draft", None),
        ("job-copy-2", "draft", None),
    ]
    assert copies[0].definition == original.definition
    with pytest.raises(Refused, match="already"):
        propose.duplicate_task(world.session, "job", "job-copy", None)


def test_a_stale_revision_changes_nothing(world):
    world.enabled()
    for action in (lifecycle.pause, lifecycle.revoke, lifecycle.delete):
        with pytest.raises(Refused, match="revision 1, not 2"):
            action(world.session, "job", 2)
    assert world.state()[0] == "enabled"


def test_every_change_names_its_actor(world):
    world.enabled()
    world.session.actor = Actor("second", "owner")
    for action in (lifecycle.pause, lifecycle.pause, lifecycle.resume, lifecycle.revoke, lifecycle.delete):
        action(world.session, "job")
    assert [(each.actor, each.action) for each in reversed(inspect.list_changes(world.session, "job", 100))] == [
        *(("tester", action) for action in ("created", "approved", "enabled")),
        *(("second", action) for action in ("paused", "resumed", "revoked", "deleted")),
    ]


def test_another_owner_sees_nothing(world):
    task = world.approved(shell="false")
    run = world.run()
    other = replace(world.session, actor=Actor("other", "other"))
    assert inspect.list_tasks(other) == inspect.list_runs(other, None, 9) == inspect.list_changes(other, None, 9) == []
    assert inbox.list_notices(other, 9) == []
    for action, name in [(lifecycle.delete, "job"), (lifecycle.delete, task.id), (inspect.get_receipt, run["id"])]:
        with pytest.raises(NotFound):
            action(other, name)


def test_a_name_cannot_pass_for_another_tasks_id(world):
    with pytest.raises(BadInput, match="taken for an id"):
        world.apply(**{world.approved().id: {"shell": "true"}})


def test_an_edit_does_not_make_a_grant_permanent(world):
    world.approved()
    expires_at = world.approve(expires=timedelta(days=7)).grant.expires_at
    assert world.approved(shell="date").grant.expires_at == expires_at


def test_a_grant_that_has_expired_is_renewed_for_the_term_that_was_chosen(world):
    world.approved()
    world.approve(expires=timedelta(days=7))
    world.advance(days=6)
    world.approved(shell="date")
    world.advance(days=3)
    assert world.approve().grant.expires_at == world.now + timedelta(days=7)
    world.advance(days=8)
    assert world.approve(expires="never").grant.expires_at is None


def test_taking_a_name_from_another_manifest_is_pointed_out(world):
    world.apply_text("tasks: {backup: {shell: one}}", "first.yaml")
    [applied] = world.apply_text("tasks: {backup: {shell: two}}", "second.yaml")
    assert applied.taken_from == str(world.work / "first.yaml")


def test_a_task_with_the_longest_name_can_be_duplicated(world):
    world.approved(name := "n" * 64)
    copies = [propose.duplicate_task(world.session, name, None, None).name for _ in range(2)]
    assert copies == [f"{name[:59]}-copy", f"{name[:57]}-copy-2"]


def test_many_are_approved_together_or_not_at_all(world):
    world.apply(**{name: {"shell": "true", "permissions": {"unconfined": True}} for name in ("a", "b", "c")})
    accepted = make_offers(world.session, None, GrantTerms())
    lifecycle.delete(world.session, "c")
    with pytest.raises(Refused, match="c has been deleted"):
        approve(world.session, accepted, enable=True)
    assert world.state("a") == ("draft", None)
    approve(world.session, accepted[:2], enable=True)
    assert [each.action for each in inspect.list_changes(world.session, "b", 5)] == ["enabled", "approved", "created"]
