import json
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest

from remit.control import documents, inbox, lifecycle
from remit.control.approval.approve import GrantTerms, approve, make_offers
from remit.control.proposals import decide
from remit.control.queries import inspect
from remit.model.access.actor import Scope
from remit.model.errors import RemitError
from remit.model.grants.grant import Rights
from tests.mcp.driving import target, use
from tests.support.cli import Remit
from tests.support.served import member
from tests.support.terminal import at_terminal


def proposed(world, tool="update", name="job", **given):
    given = given or ({"schedule": "every 2m"} if tool == "update" else {})
    return use(world.session, tool, **target(world, name), **given).proposal_id


def code_of(use_case, *arguments, **options):
    with pytest.raises(RemitError) as raised:
        use_case(*arguments, **options)
    return raised.value.code


def holding(world, *scopes):
    return replace(world.session, actor=replace(world.session.actor, scopes=frozenset(scopes)))


def test_the_approved_revision_runs_on_and_the_next_takes_over_with_the_same_authority(world):
    world.enabled(confined=True, permissions={"network": ["a.example", "b.example"]})
    world.approve(deny=Rights(network=("b.example",)), expires=timedelta(days=3))
    before, proposal = world.task()["grant"], proposed(world)
    assert proposed(world) == proposal and world.notices() == ["proposal"]
    world.minute()
    found = decide.examine_proposal(world.session, proposal[:8])
    shown = json.loads(json.dumps(documents.examined_proposal(found)))
    assert "+schedule: every 2m" in shown["diff"] and shown["review"]["permissions"]["network"] == ["a.example"]
    assert decide.allow_proposal(world.session, proposal, found.basis).task.state == "enabled"
    after = world.task()["grant"]
    assert {key for key in after if after[key] != before[key]} == {"id", "revision", "granted_at"}
    assert world.notices() == [] and decide.list_open_proposals(world.session) == []
    world.minute()
    world.minute()
    assert [(run["revision"], run["status"]) for run in world.runs()] == [(1, "succeeded"), (2, "succeeded")]
    assert inspect.get_task(world.session, "job").task.revision.author == "tester through MCP"
    assert code_of(decide.allow_proposal, world.session, proposal) == "not-waiting"


@pytest.mark.parametrize(
    ("move", "state"),
    [
        (lambda world: lifecycle.pause(world.session, "job"), ("paused", "requested")),
        (lambda world: lifecycle.revoke(world.session, "job") and world.approve(), ("ready", None)),
        (lambda world: lifecycle.revoke(world.session, "job"), ("draft", "changed")),
        (lambda world: world.approve(expires=timedelta(seconds=1)) and world.advance(seconds=2), ("draft", "changed")),
    ],
)
def test_an_update_never_starts_what_was_not_running(world, move, state):
    world.enabled()
    proposal = proposed(world)
    move(world)
    decide.allow_proposal(world.session, proposal)
    assert (world.state(), world.task()["revision"], world.task()["next_run_at"]) == (state, 2, None)
    assert (world.task()["grant"] is None) == (state[0] == "draft")
    if state[0] == "paused":
        assert lifecycle.resume(world.session, "job").state == "enabled"


def test_a_grant_that_changed_during_review_is_not_carried_over(world):
    world.enabled()
    found = decide.examine_proposal(world.session, proposed(world))
    world.approve(expires=timedelta(days=1))
    assert code_of(decide.allow_proposal, world.session, found.proposal.id, found.basis) == "stale-grant"
    assert world.task()["revision"] == 1 and world.notices() == ["proposal"]


def test_a_member_cannot_carry_over_what_is_now_beyond_their_bounds(world):
    session = member(world, hosts=["a.example"])
    made = use(session, "create", name="job", shell="true", hosts=["a.example"])
    approve(session, make_offers(session, ["job"], GrantTerms()), enable=True)
    proposal = use(session, "update", schedule_id=made.task.id, expected_revision=1, description="new").proposal_id
    assert code_of(decide.allow_proposal, world.session, proposal) == "not-found"
    with world.store.write() as tx:  # the bounds alone, since `user set` also revokes what lies beyond them
        person = tx.owners.get_by_name("second")
        tx.owners.save(replace(person, bounds=replace(person.bounds, network=())))
    assert code_of(decide.allow_proposal, session, proposal) == "beyond-bounds"
    assert inspect.get_task(session, "job").task.revision.number == 1


def test_deciding_needs_the_scope_to_approve_and_allowing_the_actions_own(world):
    world.enabled()
    proposal = proposed(world, "cancel")
    for use_case in (decide.allow_proposal, decide.reject_proposal):
        assert code_of(use_case, holding(world, Scope.WRITE, Scope.CANCEL), proposal) == "forbidden"
    assert code_of(decide.allow_proposal, holding(world, Scope.APPROVE, Scope.WRITE), proposal) == "forbidden"
    assert decide.reject_proposal(holding(world, Scope.APPROVE), proposal).proposal.status == "rejected"
    assert world.state() == ("enabled", None) and world.notices() == []


@pytest.mark.parametrize(
    ("event", "status"),
    [
        (lambda world: world.approved(shell="echo other"), "void"),
        (lambda world: lifecycle.delete(world.session, "job"), "void"),
        (lambda world: world.advance(hours=24) or world.tick(), "expired"),
        (lambda world: world.advance(hours=24) or inbox.dismiss(world.session, None), "expired"),
    ],
)
def test_a_proposal_stays_in_the_inbox_until_it_ends(world, event, status):
    world.approved()
    proposal = proposed(world, "cancel")
    assert inbox.dismiss(world.session, None) == []
    assert code_of(inbox.dismiss, world.session, [proposal]) == "waiting"
    event(world)
    assert decide.examine_proposal(world.session, proposal).proposal.status == status and world.notices() == []
    assert code_of(decide.allow_proposal, world.session, proposal) == "not-waiting"


def test_a_yes_settles_the_proposal_that_asked_for_the_same(world):
    world.enabled()
    proposed(world, "pause")
    assert use(world.session, "pause", yes=True, **target(world)).outcome == "applied"
    assert world.notices() == []


def test_open_proposals_are_bounded(world):
    world.apply(**{f"job{n}": {"shell": "true"} for n in range(11)})
    for n in range(50):
        proposed(world, name=f"job{n // 5}", description=f"try {n}")
        if n == 4:
            assert code_of(proposed, world, name="job0", description="more") == "too-many-proposals"
    assert code_of(proposed, world, name="job10") == "too-many-proposals"
    world.advance(hours=24)
    assert proposed(world, name="job10")


def test_allowing_and_rejecting_on_the_command_line(world):
    world.now = datetime.now(UTC)
    (folder := world.root / "cli").mkdir()
    remit = Remit(folder, world.url)
    remit.env["REMIT_HOME"] = str(world.home.root)
    world.enabled()
    update, cancel = proposed(world), proposed(world, "cancel")
    assert remit.json("reject", cancel[:8])["status"] == "rejected"
    assert remit.json("allow", update[:8], expect=3)["error"]["code"] == "needs-yes"
    status, shown = at_terminal(remit, "allow", update[:8], typed="y\n")
    assert status == 0 and "+schedule: every 2m" in shown and "It may" in shown and "It stays enabled" in shown
    assert remit.json("allow", proposed(world, description="new"), "--yes")["task_revision"] == 3
    assert world.state() == ("enabled", None)
