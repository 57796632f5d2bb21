import re
from datetime import timedelta
from html import unescape

import pytest

from remit.control.tasks import propose
from remit.model.grants.grant import Rights
from tests.support.model_server import call

TYPED = {"name": "job", "kind": "shell", "shell": "echo one\r\necho two", "description": "Kept as typed"}


def beside(page, field):
    return unescape(re.search(rf'id="{re.escape(field)}-fault".*?</div>', page, re.DOTALL)[0])


def test_a_form_makes_a_draft_like_a_manifests(world, person):
    lists = {"permissions.write": f" {world.work}\r\n\r\n", "permissions.network": "B.example, a.example\r\nc.example"}
    person.post("/new", **TYPED, **lists, schedule=" Weekdays at 9AM ", retries="2", more="daily_cap: 5\r\n")
    task = world.task()
    assert (task["state"], task["grant"]) == ("draft", None)
    assert task["definition"]["shell"] == "echo one\necho two"
    assert task["definition"]["permissions"]["network"] == ["a.example", "b.example", "c.example"]
    assert (task["definition"]["retries"], task["definition"]["daily_cap"]) == (2, 5)


@pytest.mark.parametrize(
    ("wrong", "field", "words"),
    [
        ({"name": "two words"}, "name", "cannot be a task's name"),
        ({"name": "taken"}, "name", "has that name already"),
        ({"shell": " "}, "shell", "Say what it is to do"),
        ({"kind": "prompt", "prompt": "Look."}, "model", "model"),
        ({"schedule": "once at 2001-01-01 09:00"}, "schedule", "has passed"),
        ({"timezone": "Europe/Berlim"}, "timezone", "Europe/Berlin"),
        ({"timeout": "soon"}, "timeout", "soon"),
        ({"permissions.read": "/no/such/place"}, "permissions.read", "does not exist"),
        ({"permissions.network": "https://a.example/"}, "permissions.network", "not a host"),
        ({"more": "aproval: required"}, "more", "approval"),
        ({"more": "a: [1"}, "more", "Line"),
        ({"more": "timeout: 1m", "timeout": "2m"}, "more", "Keep one"),
        ({"more": "after: nobody"}, "more", "no task named"),
        ({"more": "name: other"}, "more", "not one of a task's keys"),
        ({"more": "kind: shell"}, "more", "kind"),
        ({"more": "model: a:b", "model": "hidden:one"}, "more", "only to a task with"),
        ({"after.task": "nobody", "more": "daily_cap: 5"}, "after.task", "no task named"),
        ({"setup.network": "a.example"}, "setup.shell", "the command to run"),
        ({"next_run.min": "5m", "schedule": "every 1h"}, "next_run.min", "max"),
        ({"repository.branch": "main"}, "repository.source", "source"),
        ({"permissions.github.issue": "1"}, "permissions.github.comment", "github:owner/name"),
        ({"permissions.github.issue": "many"}, "permissions.github.issue", "number"),
        ({"github.command": "/fix"}, "github.events", "one or more of"),
        ({"notify.to": "nowhere"}, "notify.to", "no channel"),
        ({"parameters.2.name": "a b"}, "parameters.2.name", "starts with a letter"),
        ({"parameters.2.default": "7"}, "parameters.2.name", "Name this parameter"),
        ({"parameters.1.name": "n", "parameters.2.name": "n"}, "parameters.2.name", "Another parameter"),
        ({"parameters.1.name": "n", "schedule": "every 1h"}, "parameters.1.name", "default"),
        (
            {"parameters.1.name": "n", "parameters.1.type": "integer", "parameters.1.default": "x"},
            "parameters.1.default",
            "whole number",
        ),
        ({"kind": "prompt", "prompt": "Look.", "skills.new": "Be brief."}, "skills.new", "four lines"),
    ],
)
def test_a_fault_is_shown_beside_its_field_and_the_rest_is_kept(world, person, wrong, field, words):
    world.apply(taken={"shell": "true"})
    page = person.post("/new", 409 if wrong.get("name") == "taken" else 400, **TYPED | wrong)
    assert words in beside(page, field)
    assert all(value in unescape(page) for value in (*wrong.values(), "Kept as typed"))


def test_the_preview_is_the_schedulers(world, person):
    preview = person.post("/preview", 200, schedule="weekdays at 9:00", timezone="Europe/Berlin", retries="3", shell="")
    world.enabled(schedule="weekdays at 9:00", timezone="Europe/Berlin")
    times = re.findall(r'datetime="([^"]+)"', preview)
    assert (len(times), times[0]) == (5, world.task()["next_run_at"])
    assert all(words in preview for words in ("Timeout", "Overlap", "Missed runs", "3, after 30s"))


def test_a_description_becomes_a_draft_for_review(world, model, person):
    assert "model" in beside(person.post("/describe", 400, wish="every weekday at 8, say hello"), "wish")
    world.configure('[agent]\nmodel = "scripted:any"')
    model.play(call("schedule_create", name="hello", shell="echo hello", schedule="weekdays at 8:00"))
    assert "/review" in person.post("/describe", wish="every weekday at 8, say hello")
    assert world.state("hello") == ("draft", None)


def test_an_edit_warns_and_stops_the_task(world, person):
    world.enabled()
    assert "needs review again" in person.get("/tasks/job/edit")
    assert "has stopped" in person.get(person.post("/tasks/job/edit", **TYPED, revision=1))
    assert world.state() == ("draft", "changed")


def test_an_edit_made_elsewhere_is_a_conflict_that_keeps_both(world, person):
    world.apply(job={"shell": "true"})
    propose.revise_task(world.session, "job", {"shell": "echo theirs"}, 1)
    page = person.post("/tasks/job/edit", 409, **TYPED, revision=1)
    assert all(
        words in page for words in ("changed elsewhere", "+shell: <mark>echo theirs</mark>", "echo one\necho two")
    )
    assert world.task()["definition"]["shell"] == "echo theirs"
    assert 'name="revision" value="2"' in page
    assert 'name="revision" value="1"' in person.post(
        "/tasks/job/edit", 400, **TYPED, revision=1, timeout="x", more="["
    )


def test_approval_is_of_the_grant_that_was_shown(world, person):
    world.apply(job={"shell": "true", "permissions": {"network": ["a.example", "b.example"]}})
    first = person.hidden("/tasks/job/review", "seen")
    terms = {"revision": 1, "right": "host:a.example", "expires": "30d", "do": "approve"}
    shown = person.post("/tasks/job/review", 409, **terms, seen=first, write=str(world.work))
    assert world.state() == ("draft", None)
    terms["right"] = ["host:a.example", f"write:{world.work}"]
    person.post("/tasks/job/review", **terms, seen=re.search(r'name="seen" value="(\w+)"', shown)[1])
    grant = world.task()["grant"]
    assert (grant["permissions"]["network"], grant["permissions"]["write"]) == (["a.example"], [str(world.work)])
    assert grant["expires_at"].startswith("2030-02-06")


def test_a_review_that_has_gone_stale_approves_nothing(world, person):
    world.approved(confined=True)
    seen = person.hidden("/tasks/job/review", "seen")
    world.approve(allow=Rights(network=("a.example",)))
    person.post("/tasks/job/review", 409, revision=1, seen=seen, do="enable")
    world.apply(job={"shell": "echo changed"})
    assert "echo changed" in person.post("/tasks/job/review", 409, revision=1, seen=seen, do="enable")
    assert world.state() == ("draft", "changed")


@pytest.mark.parametrize("wrong", [{"write": "/no/such/place"}, {"host": "a b"}, {"expires": "soon"}])
def test_a_fault_in_the_terms_is_shown_beside_its_field(world, person, wrong):
    world.apply(job={"shell": "true"})
    page = person.post("/tasks/job/review", 400, revision=1, do="approve", **wrong)
    [(field, typed)] = wrong.items()
    assert typed in beside(page, field) and f'value="{typed}"' in page


def test_many_are_approved_at_once_or_not_at_all(world, person):
    world.apply(**{name: {"shell": "true", "schedule": "every 1h"} for name in "abc"})
    seen = re.findall(r'name="seen" value="([^"]+)"', person.get("/review"))
    world.apply(c={"shell": "echo changed"})
    person.post("/review", 409, seen=seen, do="enable")
    assert world.state("a") == ("draft", None)
    person.post("/review", seen=seen[:2], do="enable")
    assert [world.state(name)[0] for name in "abc"] == ["enabled", "enabled", "draft"]


def test_approval_is_of_the_expiry_that_was_shown(world, person):
    world.approved()
    world.approve(expires=timedelta(minutes=1))
    seen = person.hidden("/tasks/job/review", "seen")
    world.advance(minutes=2)
    person.post("/tasks/job/review", 409, revision=1, seen=seen, do="approve")
    shown = person.post("/tasks/job/review", 200, revision=1, expires="1d", do="show")
    person.post(
        "/tasks/job/review", 409, revision=1, seen=re.search(r'name="seen" value="(\w+)"', shown)[1], do="approve"
    )
    assert world.state() == ("needs_attention", "grant-expired")


def test_the_changes_to_the_last_grant_are_carried_and_can_be_dropped(world, person):
    keys = {"shell": "true", "permissions": {"network": ["a.example", "b.example"]}}
    world.apply(job=keys)
    world.approve(allow=Rights(network=("c.example",)), deny=Rights(network=("a.example",)))
    world.apply(job=keys | {"description": "Edited"})
    page = person.get("/tasks/job/review")
    assert "was narrowed" in page and "--deny" not in page
    assert re.findall(r'value="host:([\w.]+)" checked', page) == ["b.example", "c.example"]
    assert 'value="host:a.example">' in page and "was narrowed, so this one leaves out host a.example" in person.get(
        "/review"
    )
    afresh = person.get(re.search(r'href="([^"]+)">Start from its request', page)[1])
    ticked, seen = (
        re.findall(r'value="(host:[\w.]+)" checked', afresh),
        re.search(r'name="seen" value="(\w+)"', afresh)[1],
    )
    person.post("/tasks/job/review", revision=2, seen=seen, right=ticked, do="approve")
    assert world.task()["grant"]["permissions"]["network"] == ["a.example", "b.example"]


@pytest.mark.parametrize("path", ["/new", "/describe"])
def test_a_broken_config_loses_nothing_that_was_typed(world, person, path):
    world.configure("this is not TOML")
    page = person.post(path, 400, **TYPED, wish="say hello")
    assert all(words in page for words in ("config.toml", "Kept as typed", "say hello"))


def test_an_error_beside_a_field_keeps_its_link(person):
    page = person.post("/new", 400, **TYPED | {"shell": "echo ghp_" + "a1B2c3D4e5" * 3 + "abcdef"})
    assert "<p>This seems to hold a GitHub token" in beside(page, "shell")
    assert '<a href="/settings#secrets" title="remit secret set NAME">' in beside(page, "shell")
