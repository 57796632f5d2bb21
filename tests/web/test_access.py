import re

import pytest

from remit.control.accounts import people, signing_in, tokens
from remit.control.approval.approve import GrantTerms, approve, make_offers
from remit.control.runs import run_actions
from remit.control.tasks import propose
from remit.web.app import ROUTERS
from tests.support.pages import Person
from tests.support.served import member

ROUTES = [(method, route.path) for router in ROUTERS for route in router.routes for method in route.methods - {"HEAD"}]


def at(path, target):
    return path.format(target=target, number=1)


def test_a_link_works_once_and_only_for_a_while(world, http):
    link, late = (signing_in.create_link(world.session, url=http.url) for _ in range(2))
    assert "set-cookie" not in http.anonymous().head(link).headers
    cookie = http.anonymous().get(link).headers["set-cookie"].lower()
    assert "httponly" in cookie and "samesite=lax" in cookie
    assert http.anonymous().get(link).status_code == 401
    world.advance(minutes=15)
    assert "has been used, or has expired" in http.anonymous().get(late).text


def test_a_second_link_spoils_no_open_form(world, http, person):
    assert person.client.get(signing_in.create_link(world.session, url=http.url)).status_code == 303
    person.post("/new", name="job", shell="true")


def test_links_cookies_and_tokens_do_not_stand_in_for_each_other(world, http, person):
    [(name, cookie)] = person.client.cookies.items()
    link = signing_in.create_link(world.session, url=http.url).partition("link=")[2]
    for text in (cookie, link):
        assert http.anonymous(Authorization=f"Bearer {text}").get("/api/v1/tasks").status_code == 401
    assert person.client.get(f"{http.url}/api/v1/tasks").status_code == 401
    for text in (http.token(), link):
        assert http.anonymous(Cookie=f"{name}={text}").get(f"{person.key}/").status_code == 401
    assert http.anonymous().get("/sign-in", params={"link": http.token()}).status_code == 401


def test_every_page_needs_a_sign_in_and_every_form_its_token(world, http, person):
    world.enabled()
    stranger, other_browser = http.anonymous(), Person(http)
    assert len(ROUTES) > 40
    for method, path in ROUTES:
        path = at(path, "job")
        assert stranger.request(method, path).status_code == 401, path
        if method == "POST":
            for csrf in ("", other_browser.csrf, "é"):
                person.post(path, 403, csrf=csrf, revision=1)
            forged = person.client.post(path, data={"csrf": person.csrf}, headers={"Origin": "http://localhost:1"})
            assert forged.status_code == 403, path
    assert world.state() == ("enabled", None)


def test_no_form_however_empty_or_odd_is_a_fault_of_remits(world, person):
    world.approved()
    world.run()
    names = "name kind shell more revision seen right read expires answer secret value token scope channel notice task"
    for junk in (None, "\0", "1", "é:\u2028" * 50):
        fields = dict.fromkeys(names.split(), junk) if junk else {}
        for method, path in (each for each in ROUTES if each[1] not in ("/sign-out", "/tasks/{target}/delete")):
            query = dict.fromkeys(
                ("cursor", "page", "q", "state", "task", "repair", "name", "done", "path", "self"), junk or ""
            )
            form = {"csrf": person.csrf} | fields if method == "POST" else None
            answer = person.client.request(method, at(path, "job"), params=query, data=form)
            assert answer.status_code < 500, (path, junk)


def test_another_owners_task_and_run_are_not_found(world, http):
    task, run = world.approved(), world.run()
    member(world)
    second = Person(http, "second")
    for method, path in (each for each in ROUTES if re.match(r"/(tasks|runs)/\{", each[1])):
        target = task.id if path.startswith("/tasks") else run["id"]
        form = {"csrf": second.csrf, "revision": 1, "answer": "yes", "reply": "yes"} if method == "POST" else None
        # Learning is refused to a member before any task is looked for.
        status = 403 if path.endswith(("/learn", "/watch", "/unwatch")) else 404
        assert second.client.request(method, at(path, target), data=form).status_code == status, path
    for path in ("/", "/runs", "/inbox", "/audit", "/spend", "/review"):
        assert task.id not in second.get(path)


def test_a_member_has_no_halt_switch_and_no_admins_scopes(world, http):
    theirs = member(world)
    second = Person(http, "second")
    assert "Halt everything" not in second.get("/settings")
    second.post("/settings/halt", 403)
    second.post("/settings/tokens", 403, token="wide", scope="admin")
    second.post(f"/settings/tokens/{tokens.create(world.session, 'ci', ['admin']).token.id}/revoke", 404)
    propose.add_task(theirs, "job", {"shell": "true", "permissions": {"unconfined": True}})
    seen = second.hidden("/tasks/job/review", "seen")
    assert "running unconfined" in second.post("/tasks/job/review", 403, revision=1, seen=seen, do="approve")
    propose.revise_task(theirs, "job", {"shell": "true"}, 1)
    approve(theirs, make_offers(theirs, ["job"], GrantTerms()), enable=False)
    assert run_actions.start(theirs, "job")[0].id in second.get("/")
    people.disable(world.session, "second")
    second.get("/", 401)


def test_signing_out_ends_the_cookie_wherever_it_is(http, person):
    copy = http.anonymous(Cookie="=".join(*person.client.cookies.items()))
    assert copy.get(f"{person.key}/").status_code == 200
    person.post("/sign-out")
    assert copy.get(f"{person.key}/").status_code == 401


@pytest.mark.parametrize("path", ["/", "/nothing", "/sign-in"])
def test_the_content_policy_allows_only_remits_own_files(person, path):
    headers = person.client.get(path).headers
    sources = {word for rule in headers["content-security-policy"].split(";") for word in rule.split()[1:]}
    assert sources == {"'self'", "'none'"}
    assert "frame-ancestors 'none'" in headers["content-security-policy"]
    assert headers["cache-control"] == "no-store"
