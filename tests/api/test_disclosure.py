"""A token that may change things, but not read them, learns nothing of a task or a run by changing it."""

import anyio
import pytest

from remit.api.routing import GuardedRoute
from remit.control import secrets
from remit.control.accounts import people
from tests.api.routes import fault, routes
from tests.api.sample_data import furnish
from tests.mcp.driving import Person, called, over_http, target
from tests.support.receivers import Hook
from tests.support.served import member

BLIND = ("schedule.write", "schedule.cancel", "run.start", "grant.approve")
PRIVATE = "hush"


@pytest.fixture
def job(world):
    (folder := world.root / PRIVATE).mkdir()
    keys = {"description": PRIVATE, "workspace": str(folder), "permissions": {"network": [f"{PRIVATE}.example"]}}
    world.enabled(confined=True, shell=f"echo {PRIVATE}; cat ../unread-{PRIVATE}", **keys)
    (world.root / f"unread-{PRIVATE}").touch()


def test_every_change_is_answered_briefly_or_with_nothing_that_takes_reading():
    changing = [
        each
        for each in routes().values()
        if isinstance(each.original_route, GuardedRoute) and "GET" not in each.methods
    ]
    whole = (
        each
        for each in changing
        if not each.original_route.policy.brief_kind and each.original_route.policy.scope != "admin"
    )
    names = {each.response_model.__name__ for each in whole}
    names -= {"TrialReview"}  # its route requires reading too
    of_channels = {"AddedChannel", "Channel", "ChannelTest", "DefaultChannel", "Unpaired"}
    assert names == {"Dismissed", "DecidedProposal", "Webhook", "Counts", *of_channels}


def test_a_changed_channel_names_no_task(api, job):
    with Hook() as hook:
        new = {"name": "ops", "url": hook.url, "default": True, "test": False}
        assert api(*BLIND).post("/channels", json=new).json()["channel"]["tasks"] == []
        assert api("schedule.read").get("/channels").json()["items"][0]["tasks"] == ["job"]
        assert api(*BLIND).delete("/channels/ops").json()["tasks"] == []


def test_a_changed_task_is_brief_and_so_is_a_replay(api, job):
    blind = api(*BLIND)
    for verb in ("pause", "resume", "enable", "duplicate", "revoke", "grants"):
        for replayed in (None, "true"):
            answer = blind.post(f"/tasks/job/{verb}", json={"expected_revision": 1}, headers={"Idempotency-Key": verb})
            assert list(answer.json()) == ["id", "name", "state", "revision"], answer.text
            assert answer.headers.get("Idempotency-Replayed") == replayed
    revised = blind.put("/tasks/job", json={"expected_revision": 1, "definition": {"shell": "true"}})
    assert PRIVATE not in revised.text and blind.delete("/tasks/job").json()["state"] == "deleted"
    assert (
        api("schedule.cancel", "schedule.read").delete("/tasks/job-copy").json()["definition"]["description"] == PRIVATE
    )


def test_a_runs_key_and_the_errors_give_nothing_away(world, api, job):
    run, blind = world.run(key="nightly"), api(*BLIND)
    assert PRIVATE in run["message"]
    again = blind.post("/tasks/job/runs", headers={"Idempotency-Key": "nightly"})
    assert (again.status_code, list(again.json())) == (200, ["id", "task", "task_id", "status", "reason"])
    changed = {"shell": "true", "permissions": {"read": ["missing"]}}
    for answer in (
        blind.post(f"/runs/{run['id']}/allow"),
        blind.post("/tasks/job/grants", json={"expected_revision": 1, "deny": {"network": ["other.example"]}}),
        blind.post("/tasks/job/grants", json={"expected_revision": 1, "allow": {"read": ["missing"]}}),
        blind.put("/tasks/job", json={"expected_revision": 1, "definition": changed}),
    ):
        assert answer.is_client_error and PRIVATE not in answer.text
    assert "job" not in blind.post("/tasks/jobb/pause").json()["error"]["message"].replace("jobb", "")
    assert fault(blind.post("/tasks/job/grants", json={"expected_revision": 2})) == (409, "stale-revision")


def test_deliveries_and_secrets_are_brief(world, api):
    ids, blind = furnish(world), api(*BLIND)
    secrets.put(world.session, "TOKEN", "a-value")
    assert blind.post(f"/deliveries/{ids['delivery']}/resend").json() == {"id": ids["delivery"], "status": "pending"}
    assert blind.put("/secrets/TOKEN", json={"value": "another"}).json() == {"name": "TOKEN"}


def test_a_replay_goes_by_what_the_token_holds_now(world, api):
    member(world)
    people.change(world.session, "second", admin=True)
    client, new = api("admin", "schedule.write", owner="second"), {"name": "job", "definition": {"shell": PRIVATE}}
    assert PRIVATE in client.post("/tasks", json=new, headers={"Idempotency-Key": "k"}).text
    people.change(world.session, "second", admin=False)
    again = client.post("/tasks", json=new, headers={"Idempotency-Key": "k"})
    assert again.status_code == 201 and PRIVATE not in again.text


def test_mcp_tells_it_no_more_in_a_result_or_a_question(world, http, job):
    async def changes():
        async with over_http(http, http.token("schedule.write"), person=person) as client:
            return [
                await called(client, "update", schedule="every 2h", **target(world)),
                await called(client, "pause", **target(world)),
            ]

    person = Person()
    results = anyio.run(changes)
    assert [each["outcome"] for each in results] == ["proposed", "applied"] and len(person.asked) == 2
    assert not any(word in str([results, person.asked]) for word in (PRIVATE, "every"))
