"""A pause lasts until a person ends it for that task."""

import re
from datetime import timedelta

import pytest

from remit.control import lifecycle
from remit.control.approval.approve import GrantTerms, approve, make_offers
from tests.support.in_process import commands
from tests.support.pages import Person

JOB = {"shell": "true", "schedule": "every 1m", "permissions": {"unconfined": True}}


def approve_all(world):
    return approve(world.session, make_offers(world.session, None, GrantTerms()), enable=True)


def paused_and_changed(world):
    world.enable_all(job=JOB, other=JOB)
    lifecycle.pause(world.session, "job")
    for command in ("date", "pwd"):
        world.apply(job=JOB | {"shell": command}, other=JOB | {"shell": command})


def test_approving_all_leaves_it_paused_and_resume_goes_on(world):
    paused_and_changed(world)
    approve_all(world)
    world.minute()
    assert (world.state(), world.outcomes(), world.outcomes("other")) == (("paused", "requested"), [], ["succeeded"])
    lifecycle.resume(world.session, "job")
    world.minute()
    assert world.outcomes() == ["succeeded"]


@pytest.mark.parametrize(("enable", "state"), [(True, "enabled"), (False, "paused")])
def test_only_enabling_it_by_name_ends_the_pause(world, enable, state):
    paused_and_changed(world)
    world.approve(enable=enable)
    lifecycle.enable_ready(world.session, [world.task()["id"]])
    assert world.state()[0] == state


@pytest.mark.parametrize("ending", ["revoked", "expired"])
def test_it_outlasts_the_grant(world, ending):
    world.enabled()
    world.approve(expires=timedelta(seconds=5))
    lifecycle.pause(world.session, "job")
    lifecycle.revoke(world.session, "job") if ending == "revoked" else world.advance(seconds=10)
    approve_all(world)
    assert world.state() == ("paused", "requested") and not world.notices()


def test_a_pause_after_failures_lasts_too(world):
    failing = JOB | {"pause_after": 1, "permissions": {"unconfined": True, "secrets": ["UNSET"]}}
    world.enable_all(job=failing)
    world.minute()
    world.enable_all(job=JOB)
    assert world.state() == ("paused", "failures")


def test_approving_unseen_does_not_undo_a_revocation_even_after_an_edit(world, monkeypatch, capsys):
    monkeypatch.setenv("REMIT_HOME", str(world.home.root))
    world.enabled()
    lifecycle.revoke(world.session, "job")
    world.apply(job=JOB | {"shell": "date"}, other=JOB)
    assert "job stays a draft, since its grant was revoked" in commands(capsys)("approve --all --enable --yes")
    assert [world.state(name)[0] for name in ("job", "other")] == ["draft", "enabled"]
    assert "Its last grant was revoked." in commands(capsys)("approve job --yes")
    assert world.state()[0] == "ready"


def test_the_page_for_many_leaves_it_paused_and_says_so(world, http):
    paused_and_changed(world)
    person = Person(http)
    seen = re.findall(r'name="seen" value="([^"]+)"', person.get("/review"))
    page = person.get(person.post("/review", seen=seen, do="enable"))
    assert "job</a> was paused on request, and stays paused" in page
    assert (world.state()[0], world.state("other")[0]) == ("paused", "enabled")


def test_the_commands_say_so_and_suggest_nothing_that_ends_it(remit):
    remit.approved(enable=True, **JOB)
    remit("pause", "job")
    said = remit("apply", remit.manifest(job=JOB | {"shell": "date"})).stdout
    assert "draft (changed, paused)" in said and "remit approve job\n" in said
    done = remit("approve", "--all", "--enable", "--yes")
    assert "job stays paused: it was paused on request. To go on: remit resume job" in done.stdout + done.stderr
    assert remit.json("show", "job")["state"] == "paused"
