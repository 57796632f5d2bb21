"""The grant for one run, watching the next run, and the proposals that come of both."""

from dataclasses import replace
from textwrap import dedent

import pytest

from remit.control import halt, lifecycle, secrets
from remit.control.learning import manifests, next_run, one_run
from remit.control.proposals import decide
from remit.control.queries import inspect
from remit.control.runs import run_actions
from remit.control.runs.decide import allow
from remit.control.session import Session
from remit.model.access.actor import Actor, Scope
from remit.model.access.permissions import CONFINED_LIMITS, Limits, Permissions
from remit.model.errors import Forbidden, Refused
from remit.model.grants.grant import Rights
from remit.model.learning import Learned
from remit.model.outcome import Outcome, Reason
from remit.model.worker import Role
from remit.scheduler.settle import settle
from tests.support.served import member

UNCONFINED = {"unconfined": True}


def start(world, name="job", **options):
    return one_run.start_one_run(world.session, one_run.offer_one_run(world.session, name), **options)


def learn(world):
    """What one real, watched run leads to."""
    with world.loop(Role.RUN) as loop:
        run = start(world, reserved_for=loop.id)
        loop.run(lambda _: None)
    return one_run.get_learning_result(world.session, run.id)


def end_next_attempt(world, outcome):
    """Claim a queued run, and settle it as if its runner had reported this. Returns its request."""
    [claim] = world.claim()
    with world.store.write() as tx:
        settle(tx, {claim.attempt: outcome})
    return claim.request


def next_slot(world, outcome):
    world.advance(minutes=1)
    world.fire_due()
    return end_next_attempt(world, outcome)


def seen(world, *names, notes=()):
    return Outcome(learned=Learned(Permissions(write=tuple(str(world.work / name) for name in names)), notes=notes))


def stored_task(world):
    return inspect.get_task(world.session, "job").task


def proposals(world):
    return decide.list_open_proposals(world.session)


def test_a_draft_is_run_once_and_stays_a_draft(world):
    (out := world.root / "out").mkdir()
    secrets.put(world.session, "KEY", "a-private-value")
    shell = f'test -n "$KEY"; echo ran >> {out}/log'
    world.apply(job={"shell": shell, "approval": "required", "permissions": UNCONFINED | {"secrets": ["KEY"]}})
    before, result = stored_task(world), learn(world)
    assert (out / "log").read_text() == "ran\n" and stored_task(world) == before
    [receipt] = world.runs()
    assert (receipt["trigger"], receipt["status"], receipt["sandbox"]) == ("learn", "succeeded", "none")
    with world.store.read() as tx:
        [entry] = [each for each in tx.audit.list_newest("owner", 9) if each.action == "granted-one-run"]
        assert (entry.actor, entry.detail["grant"]) == ("tester", receipt["grant"]["id"])
        assert tx.grants.get_latest(before.id) is None
    with pytest.raises(Refused, match="is a draft"):
        world.fire()

    assert result.permissions.secrets == ("KEY",)
    assert decide.save_proposal_as_draft(world.session, result.proposal.id).task.state == "draft"
    world.approve()
    allow(world.session, world.fire().id)
    world.tick()
    confined = world.runs()[-1]
    assert confined["status"] == "succeeded" and confined["sandbox"] != "none"
    assert (out / "log").read_text() == "ran\nran\n"


@pytest.mark.parametrize(
    "reason", [None, Reason.EXIT_CODE, Reason.WORKER_LOST, Reason.SECRET_MISSING, Reason.REQUESTED]
)
def test_however_the_run_ends_its_task_is_as_it_was(world, reason):
    keys = {"schedule": "daily at 3:00", "retries": 2, "idempotent": True, "pause_after": 1}
    world.enable_all(job=keys | {"expect_success_within": "2d"}, child={"after": {"task": "job", "on": "complete"}})
    before = stored_task(world)
    world.advance(hours=1)
    start(world)
    request = end_next_attempt(world, replace(seen(world, "out"), reason=reason))
    assert request.is_learning and stored_task(world) == before
    assert [run["finished_at"] is not None for run in world.runs()] == [True] and world.runs("child") == []
    assert world.notices() == ([] if reason else ["proposal"])


def test_the_grant_is_for_that_run_alone(world):
    world.approved(confined=True, overlap="allow", concurrency=2)
    start(world)
    world.fire()
    with pytest.raises(Refused, match="is running"):
        start(world)
    requests = [claim.request for claim in world.claim(free=2)]
    assert [(each.is_learning, each.authority.permissions.unconfined) for each in requests] == [
        (True, True),
        (False, False),
    ]


@pytest.mark.parametrize(
    "overtake",
    [
        lambda world: run_actions.cancel(world.session, "job"),
        lambda world: lifecycle.revoke(world.session, "job"),
        lambda world: world.apply(job={"shell": "echo other"}),
        lambda world: halt.halt(world.session, None),
        lambda world: world.advance(minutes=61),
        lambda world: world.execute("UPDATE owners SET is_admin = false"),
    ],
)
def test_a_run_that_is_overtaken_never_starts(world, overtake):
    world.apply(job={"shell": "true"})
    start(world)
    overtake(world)
    assert world.claim() == []
    assert [(run["started_at"], run["finished_at"] is not None) for run in world.runs()] == [(None, True)]


def test_a_task_that_changed_since_it_was_shown_is_not_run(world):
    world.apply(job={"shell": "true"})
    offer = one_run.offer_one_run(world.session, "job")
    world.apply(job={"shell": "echo other"})
    with pytest.raises(Refused, match="revision 2"):
        one_run.start_one_run(world.session, offer)


@pytest.mark.parametrize("decision", [decide.allow_proposal, decide.save_proposal_as_draft])
def test_limits_that_the_owner_wrote_are_kept(world, decision):
    text = """
        defaults: {limits: {temp: none, processes: none}}
        tasks:
          job: {shell: "true", permissions: {unconfined: true}, limits: {memory: none, processes: null}}
    """
    world.apply_text(dedent(text))
    world.approve()
    start(world)
    end_next_attempt(world, seen(world, "out"))
    assert decision(world.session, "job").task.definition.limits == Limits(processes=CONFINED_LIMITS.processes)
    manifests.write_to_manifest(world.session, "job")
    assert "limits: {memory: none, processes: null}" in (world.work / "remit.yaml").read_text()


def test_learning_and_its_approval_keep_the_path_that_the_task_had(world, monkeypatch):
    (tools := world.root / "tools").mkdir()
    (tools / "tool").write_text(f"#!/bin/sh\necho ran >> {world.work}/log\n")
    (tools / "tool").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tools}:/usr/bin:/bin")
    world.approved(shell="tool")
    monkeypatch.setenv("PATH", "/usr/bin:/bin")
    decide.save_proposal_as_draft(world.session, learn(world).proposal.id)
    world.approve()
    assert world.run()["sandbox"] != "none" and (world.work / "log").read_text() == "ran\nran\n"
    world.approve()
    assert stored_task(world).grant.authority.path == "/usr/bin:/bin"


def test_only_an_admin_learns(world):
    world.enabled()
    member(world)
    lesser = Actor("token", "owner", frozenset(Scope) - {Scope.ADMIN})
    for session in (Session(world.store, world.home, actor) for actor in (lesser, Actor("second", "second"))):
        with pytest.raises(Forbidden):
            one_run.offer_one_run(session, "job")
        with pytest.raises(Forbidden):
            next_run.watch_next_runs(session, None)


def test_the_next_run_is_watched_and_allowing_keeps_the_task_enabled(world):
    world.enabled(permissions=UNCONFINED | {"secrets": ["KEY", "OTHER"]})
    world.approve(deny=Rights(secrets=("OTHER",)))
    before = stored_task(world)
    next_run.watch_next_runs(world.session, ["job"])
    assert world.runs() == []
    assert next_slot(world, seen(world, "a\nb\x1b[2J", notes=("It reads a\nkey.",))).is_learning
    assert not next_slot(world, Outcome()).is_learning
    assert (stored_task(world).grant, world.state()) == (before.grant, ("enabled", None))
    [message] = world.messages()
    assert "a\\nb\\x1b[2J" in message and "It reads a\\nkey." in message

    examined = decide.examine_proposal(world.session, "job")
    assert examined.review.sandbox not in (None, "none") and "-  unconfined: true" in examined.diff
    task = decide.allow_proposal(world.session, examined.proposal.id, examined.basis).task
    assert (task.state, task.revision.number, task.grant.authority) == ("enabled", 2, examined.review.offer.authority)
    assert task.next_run_at and task.grant.authority.path == before.grant.authority.path
    assert task.grant.authority.permissions == Permissions(write=(f"{world.work}/a\nb\x1b[2J",), secrets=("KEY",))
    assert world.notices() == []


@pytest.mark.parametrize(
    ("outcome", "words"),
    [
        (Outcome(Reason.EXIT_CODE, exit_code=1), "did not succeed"),
        (Outcome(Reason.WORKER_LOST), "did not succeed"),
        (Outcome(learned=Learned(obstacle="It runs sudo.")), "It runs sudo."),
    ],
)
def test_a_watch_that_may_harm_the_job_is_not_repeated(world, outcome, words):
    world.enabled()
    next_run.watch_next_runs(world.session, None)
    next_slot(world, outcome)
    assert words in world.messages()[world.notices().index("learning")] and proposals(world) == []
    assert not next_slot(world, Outcome()).is_learning


def test_a_retry_is_not_watched(world):
    world.enabled(schedule="daily at 3:00", retries=1)
    next_run.watch_next_runs(world.session, None)
    world.fire()
    assert end_next_attempt(world, Outcome(Reason.EXIT_CODE, exit_code=1)).is_learning
    world.minute()
    assert world.outcomes() == ["succeeded"] and proposals(world) == []


def test_a_precheck_that_finds_nothing_leaves_the_watch(world):
    world.enabled(precheck="false")
    next_run.watch_next_runs(world.session, None)
    next_slot(world, replace(seen(world), reason=Reason.NOTHING_TO_DO))
    assert proposals(world) == [] and stored_task(world).learns_next
    next_run.stop_watching(world.session, ["job"])
    assert not next_slot(world, Outcome()).is_learning


def test_only_approved_unconfined_tasks_are_watched(world):
    world.enable_all(job={}, root={"shell": "sudo true"}, confined={"permissions": {}})
    world.apply(draft={"shell": "true", "permissions": UNCONFINED})
    decisions = {each.task.name: each for each in next_run.watch_next_runs(world.session, None)}
    assert {name: each.task.learns_next for name, each in decisions.items()} == {
        "job": True,
        "root": False,
        "draft": False,
    }
    assert "sudo" in decisions["root"].why_not and "not approved" in decisions["draft"].why_not
    assert "confined already" in next_run.watch_next_runs(world.session, ["confined"])[0].why_not


def test_a_stale_proposal_is_void(world):
    world.enabled()
    found = []
    for name in ("first", "second"):
        next_run.watch_next_runs(world.session, None)
        next_slot(world, seen(world, name))
        found += proposals(world)
    basis = decide.examine_proposal(world.session, found[1].id).basis
    world.approve(allow=Rights(secrets=("KEY",)))
    with pytest.raises(Refused, match="changed during review"):
        decide.allow_proposal(world.session, found[1].id, basis)
    world.enabled(shell="echo other")
    for proposal in found:
        with pytest.raises(Refused, match="is void"):
            decide.allow_proposal(world.session, proposal.id)


def test_a_run_of_an_earlier_revision_proposes_nothing(world):
    world.apply(job={"shell": "true"})
    run = start(world)
    [claim] = world.claim()
    world.apply(job={"shell": "echo other"})
    with world.store.write() as tx:
        settle(tx, {claim.attempt: seen(world, "out")})
    assert "has changed since" in one_run.get_learning_result(world.session, run.id).why_none


def test_allowing_does_not_undo_a_revocation(world):
    world.enabled()
    next_run.watch_next_runs(world.session, None)
    next_slot(world, seen(world, "out"))
    lifecycle.revoke(world.session, "job")
    assert decide.allow_proposal(world.session, "job").task.grant is None
