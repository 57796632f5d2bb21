"""Who may start a trial, with which rights, and what an agent's trial is told and leaves behind."""

import json
from dataclasses import replace
from pathlib import Path

import pytest

from remit.control import halt, lifecycle
from remit.control.queries import inspect
from remit.control.runs import trials
from remit.model.access.actor import Actor, Scope
from remit.model.errors import BadInput, Forbidden, NotFound, Refused
from remit.model.grants.grant import Rights
from remit.model.outcome import Outcome, Reason
from remit.runner.job import OwnerQuestion
from remit.scheduler.settle import record_questions, settle
from tests.support.history import CHANNEL, days_pass
from tests.support.model_server import finish
from tests.support.served import member
from tests.support.trials import offer, queue_trial, tried

AGENT = {"model": "scripted:any"}


def test_an_agents_trial_sees_the_summaries_and_adds_none(world, model):
    model.play(finish("success", "The real one."), finish("failure", "A bad try."), finish())
    world.enabled(confined=True, prompt="Old words.", pause_after=1, daily_cap=3, **AGENT)
    world.run()
    keys = {"prompt": "New words.", "pause_after": 1, "parameters": {"city": "Oslo"}, **AGENT}
    trial = tried(world, given=[("city", "Rome")], **keys)
    assert (trial["reason"], world.state(), world.notices()) == ("agent-failed", ("enabled", None), ["result"])
    world.run()
    _, in_trial, after = (request.text for request in model.requests)
    assert all(words in in_trial for words in ("New words.", "city: Rome", "The real one."))
    assert "Old words." in after and "A bad try." not in after
    assert world.run()["reason"] == "daily-cap"


def test_what_a_trial_spends_counts_against_the_days_budget(world, model):
    keys = {"prompt": "Look.", "budget": {"run": 1, "day": 1.5}, **AGENT}
    world.approved(**keys)
    queue_trial(world, **keys)
    [claim] = world.claim()
    with world.store.write() as tx:
        settle(tx, {claim.attempt: replace(Outcome(), usage=replace(Outcome().usage, cost=0.75))})
    for run in (world.run(), tried(world, **keys)):
        assert run["status"] == "skipped" and "$0.75 has been spent" in run["message"]
    assert "remit why" not in run["message"] and "it again later" in run["message"]


def test_a_question_stays_in_the_inbox_and_leaves_with_the_trial(world, model):
    world.configure(CHANNEL.format(model.url()))
    run = queue_trial(world, prompt="Look.", notify="ops", **AGENT)
    [claim] = world.claim()
    with world.store.write() as tx:
        record_questions(tx, {claim.attempt: OwnerQuestion("Shall I?", 60)})
    assert world.notices() == ["question"] and world.receipt(run.id)["deliveries"] == []
    with world.store.write() as tx:
        settle(tx, {claim.attempt: Outcome(Reason.QUESTION_UNANSWERED)})
    assert world.notices() == []


def test_a_refusal_is_mended_in_the_manifest_and_not_in_the_approved_grant(world):
    (out := world.work / "out").mkdir()
    world.enabled(confined=True)
    run = tried(world, shell="date > out/now")
    assert (run["status"], run["repair"], list(out.iterdir())) == ("denied", None, [])
    assert run["message"].endswith(
        f"add `write: [{out}]` to its `permissions`, then: remit try {world.work}/tried.json job"
    )
    assert "remit approve" not in run["message"]
    assert tried(world, shell="date > out/now", permissions={"write": "out"})["status"] == "succeeded"
    assert (out / "now").exists() and world.task()["grant"]["permissions"]["write"] == []


def test_a_right_that_was_taken_away_stays_away(world):
    world.apply(job={"shell": "true", "permissions": {"network": ["a.example", "b.example"]}})
    world.approve(deny=Rights(network=("b.example",)))
    shown = offer(world, shell="date", permissions={"network": ["a.example", "b.example"]})
    assert shown.offer.authority.permissions.network == ("a.example",)
    world.approve(deny=Rights(network=("a.example",)))
    with pytest.raises(Refused, match="changed since it was shown"):
        trials.start_trial(world.session, shown)


@pytest.mark.parametrize("lacking", [Scope.APPROVE, Scope.WRITE, Scope.START])
def test_it_needs_all_that_applying_approving_and_running_do(world, lacking):
    scopes = frozenset(Scope) - {lacking, Scope.ADMIN}
    with pytest.raises(Forbidden, match=lacking):
        offer(world, session=replace(world.session, actor=Actor("token", "owner", scopes)))


def test_a_member_tries_only_what_they_could_grant(world):
    session, keys = member(world), {"shell": "true", "workspace": str(world.root / "second")}
    with pytest.raises(Forbidden, match="more than an admin has let you"):
        trials.offer_from_keys(session, "job", keys | {"permissions": {"network": "a.example"}})
    run = trials.start_trial(session, trials.offer_from_keys(session, "job", keys))
    world.tick()
    assert inspect.get_receipt(session, run.id).run.status == "succeeded"


def test_what_stops_a_task_stops_its_trial(world):
    world.enabled()
    queue_trial(world)
    with pytest.raises(Refused, match="is running"):
        queue_trial(world)
    lifecycle.revoke(world.session, "job")
    queue_trial(world)
    lifecycle.delete(world.session, "job")
    assert world.outcomes() == ["revoked", "deleted"]
    shown = offer(world, "other")
    halt.halt(world.session, None)
    with pytest.raises(Refused, match="HALTED"):
        trials.start_trial(world.session, shown)


def test_a_name_that_was_taken_during_the_review_is_not_tried(world):
    shown = offer(world)
    world.apply(job={"shell": "date"})
    with pytest.raises(Refused, match="changed since it was shown"):
        trials.start_trial(world.session, shown)


def test_choosing_the_task(world):
    def choose(name=None, **tasks):
        (path := world.work / "remit.yaml").write_text(json.dumps({"defaults": {"timezone": "UTC"}, "tasks": tasks}))
        return trials.offer_from_manifest(world.session, path, name).task.name

    same, changed = {"shell": "true"}, {"shell": "date"}
    world.apply(one=same, two=same)
    assert (choose(one=same, two=changed), choose(one=same), choose("two", one=same, two=same)) == ("two", "one", "two")
    for tasks in ({"one": same, "two": same}, {"one": changed, "two": changed}):
        with pytest.raises(BadInput, match="name the one to try: one, two"):
            choose(**tasks)
    with pytest.raises(NotFound, match="Did you mean 'one'"):
        choose("onee", one=same)
    with pytest.raises(Refused, match="runs_on"):
        choose(one=same | {"runs_on": "gpu"})


def test_a_trial_saves_no_key_and_its_task_goes_in_time(world, model, monkeypatch):
    monkeypatch.setenv("SOME_KEY", "a-dummy-key")
    world.configure(model.provider("local", key_variable="SOME_KEY"))
    shown = offer(world, prompt="Look.", model="local:any")
    assert not any("Approval keeps" in each for each in trials.review_trial(world.session, shown).review.warnings)
    trials.start_trial(world.session, shown)
    with world.store.read() as tx:
        assert tx.secrets.get_for_owner("owner") == {}
    world.advance(hours=2)
    world.tick()
    days_pass(world, 31)
    assert world.execute("SELECT id FROM tasks") == world.execute("SELECT number FROM revisions") == []


def test_a_tasks_name_in_place_of_a_manifest_gives_the_command(world, monkeypatch):
    monkeypatch.chdir(world.work)
    world.approved(shell="true")
    with pytest.raises(NotFound, match=r"job is a task, and a trial takes a manifest\. To try it: remit try /\S+ job"):
        trials.offer_from_manifest(world.session, Path("job"), None)
