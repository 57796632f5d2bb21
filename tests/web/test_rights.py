"""Sockets, ports, processes and ignored targets, in the pages."""

import re
from html import unescape

import pytest

from remit.model.outcome import Refusal, WatchReport
from tests.support.outcomes import exited_0_after

REVIEW = "/tasks/job/review"


def form_of(page):
    """What a browser would send of the review's form."""
    fields = {name: re.search(rf'name="{name}" value="([^"]*)"', page)[1] for name in ("revision", "seen")}
    for name in ("right", "ignored"):
        fields[name] = [unescape(each) for each in re.findall(rf'name="{name}" value="([^"]*)" checked', page)]
    return fields


def link(page, words):
    return re.search(rf'href="([^"]*)">{words}<', page)[1]


def test_the_task_form_requests_them_and_gives_them_back(world, person):
    asked = {"permissions.sockets": "a, b.sock\r\n@bus", "permissions.listen": "8080, 0", "permissions.processes": "on"}
    person.post("/new", name="job", kind="shell", shell="true", **asked)
    found = world.task()["definition"]["permissions"]
    assert found["sockets"] == [f"{world.work}/a, b.sock", "@bus"]
    assert (found["listen"], found["processes"]) == (["0", "8080"], True)
    page = person.get("/tasks/job/edit")
    assert "0\n8080</textarea>" in page and "@bus</textarea>" in page and 'name="permissions.processes" checked' in page
    page = person.post("/new", 400, name="other", kind="shell", shell="true", **{"permissions.listen": "http"})
    assert re.search(r'id="permissions.listen-fault".*not a port', page)


def test_the_forms_take_credentials_and_request_rules(world, person):
    asked = {
        "permissions.network": "a.test, b.test c.test\r\nget, POST shop.test/a,b/*, * d.test/x",
        "permissions.credentials": "SHOP_TOKEN: shop.test\r\nKEY=a.test:8443",
    }
    person.post("/new", name="job", kind="shell", shell="true", **asked)
    found = world.task()["definition"]["permissions"]
    rules = ["* d.test/x", "GET shop.test/a,b/*", "POST shop.test/a,b/*"]
    assert found["network"] == ["a.test", "b.test", "c.test", *rules]
    assert found["credentials"] == {"KEY": "a.test:8443", "SHOP_TOKEN": "shop.test"}
    page = person.get("/tasks/job/edit")
    assert "SHOP_TOKEN=shop.test</textarea>" in page and "POST shop.test/a,b/*</textarea>" in page

    page = person.get(REVIEW)
    assert "SHOP_TOKEN, sent only to shop.test" in page and "only for GET /a,b/*" in page
    form = form_of(page) | {"credential": "OTHER=e.test", "host": "PUT shop.test/c"}
    person.post(REVIEW, **form_of(person.post(REVIEW, 200, **form, do="show")), do="approve")
    held = world.task()["grant"]["permissions"]
    assert held["credentials"]["OTHER"] == "e.test" and {"e.test", "PUT shop.test/c"} < set(held["network"])


def test_the_review_form_adds_them_and_takes_them_away(world, person):
    world.approved(confined=True, permissions={"listen": [81]})
    form = form_of(person.get(REVIEW)) | {
        "right": ["processes:"],
        "socket": "@bus",
        "listen": "0",
        "ignore": "a.example",
    }
    assert "not a port" in person.post(REVIEW, 400, **form | {"listen": "x"}, do="show")
    person.post(REVIEW, **form_of(person.post(REVIEW, 200, **form, do="show")), do="approve")
    grant = world.task()["grant"]
    held = grant["permissions"]
    assert (held["sockets"], held["listen"], held["processes"]) == (["@bus"], ["0"], True)
    assert grant["ignored"] == ["a.example"]


def test_only_a_grave_warning_is_red(world, person):
    world.apply(job={"shell": "true", "permissions": {"sockets": ["docker.sock"], "network": "any"}})
    page = person.get(REVIEW)
    assert '"note failed"><p>ALL YOUR RIGHTS' in page and '"note draft"><p>It may reach any host' in page


def test_the_repair_adds_the_rights_that_a_run_lacked(world, person):
    world.approved(confined=True)
    refusals = Refusal("socket", "@bus", "@bus"), Refusal("listen", "127.0.0.1:0", "0")
    run = exited_0_after(world, *refusals, Refusal("processes", "processes", "processes"), watching=WatchReport(False))
    page = person.get(f"/runs/{run['id']}")
    assert "bubblewrap, unwatched" in page
    person.post(REVIEW, **form_of(person.get(link(page, "Repair the grant"))), do="approve")
    grant = world.task()["grant"]
    held = grant["permissions"]
    assert (held["sockets"], held["listen"], held["processes"], grant["ignored"]) == (["@bus"], ["0"], True, [])


@pytest.mark.parametrize("place", ["/runs/{id}", "/tasks/job", "/inbox"])
def test_a_denied_run_offers_to_ignore_its_refusal_and_review_can_drop_that(world, person, place):
    world.approved(confined=True)
    refusal = Refusal("write", f'{world.work}/<b> "a".log')
    run = exited_0_after(world, refusal)
    page = person.get(place.format(**run))
    assert "Repair the grant" not in page and "<b>" not in page
    review = person.get(link(page, "Ignore the refusal"))
    assert "This adds no right" in review and "<b>" not in review
    person.post(REVIEW, **form_of(review), do="approve")
    assert "Ignore the refusal" not in person.get(place.format(**run))
    assert exited_0_after(world, refusal)["status"] == "succeeded"
    assert refusal.target in unescape(re.search(r'id="ignored">.*', person.get("/tasks/job"))[0])

    world.apply(job={"shell": "date"})
    form = form_of(person.get(REVIEW))
    assert form["ignored"] == [refusal.target]
    person.post(REVIEW, **form_of(person.post(REVIEW, 409, **form | {"ignored": []}, do="approve")), do="approve")
    assert world.task()["grant"]["ignored"] == []
