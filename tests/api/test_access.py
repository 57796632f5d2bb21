"""Every route against every scope, no token and another owner."""

import re
import socket
import sqlite3
from contextlib import closing

import pytest

from remit.control import channels, secrets
from remit.control.accounts import tokens
from remit.control.webhooks import webhook_secrets
from remit.model.access.actor import Scope
from tests.api.routes import fault, routes
from tests.api.sample_data import furnish
from tests.support.served import MEMBER_SCOPES, member

NEEDS = {
    "schedule.read": """
        GET /tasks, GET /tasks/{task}, GET /tasks/{task}/why, GET /tasks/{task}/tree, GET /tasks/{task}/review,
        GET /tasks/{task}/revisions, GET /tasks/{task}/revisions/{number}, GET /tasks/{task}/grants,
        GET /tasks/{task}/webhook, GET /runs, GET /runs/{run}, GET /runs/{run}/receipt, GET /runs/{run}/tree,
        GET /runs/{run}/undo, GET /runs/{run}/transcript, GET /runs/{run}/artifacts, GET /runs/{run}/artifacts/{name},
        GET /inbox, GET /deliveries, GET /audit, GET /proposals, GET /proposals/{proposal}, GET /events, GET /secrets,
        GET /channels, GET /pairings,
        GET /preview, GET /workers, GET /runs/{run}/learned, GET /tasks/{task}/notes, GET /tasks/{task}/notes/{name}""",
    "schedule.write": """
        POST /tasks, PUT /tasks/{task}, POST /tasks/{task}/pause, POST /tasks/{task}/resume,
        POST /tasks/{task}/duplicate, POST /inbox/dismiss, POST /inbox/{notice}/dismiss,
        POST /deliveries/{delivery}/resend""",
    "schedule.cancel": """
        DELETE /tasks/{task}, POST /runs/{run}/cancel, DELETE /tasks/{task}/notes, DELETE /pairings/{channel}""",
    "run.start": "POST /tasks/{task}/runs",
    "grant.approve": """
        POST /tasks/{task}/grants, POST /tasks/{task}/enable, POST /tasks/{task}/revoke, POST /tasks/{task}/webhook,
        POST /runs/{run}/allow, POST /runs/{run}/reject, POST /runs/{run}/answer, POST /runs/{run}/undo,
        POST /runs/{run}/reply, POST /channels, DELETE /channels/{channel}, POST /channels/{channel}/test,
        PUT /default-channel,
        POST /proposals/{proposal}/allow, POST /proposals/{proposal}/reject, PUT /secrets/{secret},
        DELETE /secrets/{secret}, POST /tasks/{task}/rename, POST /trials, POST /trials/review""",
    "sweep": "POST /sweep",
    "admin": """
        POST /halt, DELETE /halt, GET /tokens, POST /tokens, DELETE /tokens/{token}, GET /people, POST /people,
        PATCH /people/{person}, POST /people/{person}/disable, POST /people/{person}/enable,
        GET /tasks/{task}/learn, POST /tasks/{task}/learn, POST /learn/next, POST /learn/stop,
        POST /proposals/{proposal}/save, POST /tasks/{task}/manifest, POST /pairings""",
    None: "GET /me, GET /halt",
}
SCOPES = {route.strip(): scope for scope, listed in NEEDS.items() for route in listed.split(",")}
OPEN = {"GET /openapi.json", "GET /docs"}
SIGNED = {"POST /hooks/{task}", "POST /hooks/{task}/github"}
BODIES = {
    "PUT /tasks/{task}": {"definition": {"shell": "true"}, "expected_revision": 1},
    "POST /tasks/{task}/grants": {"expected_revision": 1},
    "POST /tasks/{task}/rename": {"name": "other"},
    "POST /runs/{run}/answer": {"text": "yes"},
    "POST /runs/{run}/reply": {"text": "yes"},
}


def probe(client, route, **options):
    """With an unknown parameter, so that one who is let in gets a 400 and changes nothing."""
    method, path = re.sub(r"\{\w+\}", "1", route).split()
    return client.request(method, path, params={"probe": 1}, **options)


def test_the_table_names_every_route_and_scope():
    assert set(routes()) == {*SCOPES, *OPEN, *SIGNED}
    assert set(NEEDS) == {*Scope, None} - {Scope.RUN_READ}  # which opens only a model's tools


def test_each_scope_opens_its_own_routes_and_no_others(api):
    for held in Scope:
        client = api(held)
        expected = {
            route: 400 if needed in (held, None) or held == "admin" else 403 for route, needed in SCOPES.items()
        }
        assert {route: probe(client, route).status_code for route in SCOPES} == expected, held


def test_openapi_gives_each_routes_scope(stranger):
    paths = stranger.get("/openapi.json").json()["paths"]
    for route, scope in SCOPES.items():
        method, path = route.split()
        assert paths[f"/api/v1{path}"][method.lower()]["security"] == [{"bearer": [scope] if scope else []}]


def test_without_a_good_token_nothing_opens_and_nothing_is_written(world, http, stranger):
    expired = http.token()
    world.advance(days=91)
    revoked = tokens.create(world.session, "gone", ["admin"]).text
    tokens.revoke(world.session, "gone")
    with closing(sqlite3.connect(world.home.database)) as store:
        version = store.execute("PRAGMA data_version").fetchone()
        for shown in (None, "Basic YTpi", "Bearer remit_wrong", f"Bearer {expired}", f"Bearer {revoked}"):
            headers = {"Idempotency-Key": "k"} | ({"Authorization": shown} if shown else {})
            for route in SCOPES:
                response = probe(stranger, route, headers=headers)
                assert fault(response) == (401, "unauthenticated"), (route, shown)
                assert response.headers["www-authenticate"] == "Bearer"
        assert store.execute("PRAGMA data_version").fetchone() == version


def test_a_token_is_no_key_to_the_hooks(world, admin):
    task = world.approved(enable=True, webhook=True, github=["push"])
    webhook_secrets.rotate(world.session, "job")
    for route in SIGNED:
        assert admin.post(route.split()[1].format(task=task.id), json={}).status_code in (401, 404)
    assert world.runs() == []


@pytest.mark.parametrize(("scope", "status"), [(None, b"401"), ("schedule.read", b"403")])
def test_the_body_is_not_asked_for_until_token_and_scope_are_good(api, http, scope, status):
    token = f"Authorization: Bearer {http.token(scope)}\r\n" if scope else ""
    head = f"POST /api/v1/tasks HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9\r\nExpect: 100-continue\r\n{token}\r\n"
    with socket.create_connection(("127.0.0.1", int(http.url.rpartition(":")[2])), timeout=30) as connection:
        connection.sendall(head.encode())
        assert connection.recv(12) == b"HTTP/1.1 " + status


def test_another_owners_things_are_not_there(world, api, admin):
    ids = furnish(world) | {"number": 1, "name": "report.txt", "secret": "THEIRS", "channel": "theirs"}
    channels.add(world.session, "theirs", "https://hooks.example/theirs", test=False)
    secrets.put(world.session, "THEIRS", "a-private-value")
    member(world)
    other = api(*MEMBER_SCOPES, owner="second")
    audit = admin.get("/audit").json()
    for route in (each for each, scope in SCOPES.items() if "{" in each and scope != "admin"):
        if route != "PUT /secrets/{secret}":  # which sets their own
            method, path = route.format(**ids).split()
            assert fault(other.request(method, path, json=BODIES.get(route))) == (404, "not-found"), route
    for path in ("/runs", "/audit"):
        assert other.get(path, params={"task": ids["task"]}).status_code == 404
    for path in ("/tasks", "/runs", "/inbox", "/deliveries", "/proposals", "/secrets"):
        assert admin.get(path).json()["items"] and not other.get(path).json()["items"], path
    assert {each["owner"] for each in other.get("/audit").json()["items"]} == {"second"}
    assert admin.get("/audit").json() == audit


def test_an_admin_does_not_see_a_members_task_either(world, api, admin):
    member(world)
    made = api(*MEMBER_SCOPES, owner="second").post("/tasks", json={"name": "job", "definition": {"shell": "true"}})
    assert made.json()["definition"]["workspace"] == str(world.root / "second")
    assert admin.get(f"/tasks/{made.json()['id']}").status_code == 404


def test_other_hosts_and_origins_are_refused(http, admin):
    assert fault(admin.get("/me", headers={"Host": "other.example"})) == (403, "host")
    assert fault(admin.post("/halt", headers={"Origin": "https://other.example"})) == (403, "origin")
    assert admin.get("/me", headers={"Origin": http.url}).json()["halted"] is False


def test_a_token_that_cannot_read_is_not_given_output(world, api):
    world.approved(shell="echo private")
    world.run(key="known")
    repeated = api("run.start").post("/tasks/job/runs", headers={"Idempotency-Key": "known"})
    copied = api("schedule.write").put("/tasks/job", json={"definition": {"shell": "true"}, "expected_revision": 1})
    assert (repeated.json()["status"], copied.json()["revision"]) == ("succeeded", 2)
    assert "private" not in repeated.text + copied.text
